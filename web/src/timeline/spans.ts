// Single spans of the workers that are shown: by their place, by an arrow from another, and by name.
import { type Anchor, firstAtLeast, type Level, type Scene, type Stretch } from "../data/scene";
import type { SpanKey } from "./address";
import type { Shown } from "./rows";

export interface Span extends SpanKey {
  length: number;
  name: string;
}

/** The spans at the other ends of one kind of arrow. */
export interface Link {
  label: string;
  spans: Span[];
  /** The spans around a launch, from the inside out. */
  around: Span[];
  moreCount: number;
}

export interface Selection {
  span: Span;
  arrows: [Anchor, Anchor][];
  links: Link[];
}

const MOST_LINKED = 3;
const MOST_AROUND = 2;

export const spansOf = (selection?: Selection): Span[] =>
  selection ? [selection.span, ...selection.links.flatMap(({ spans }) => spans)] : [];

/** What a strip has at an instant, with the arrows of the spans that start then. */
async function scenesAt({ tracks }: Shown, strip: number, time: number): Promise<Scene[]> {
  const layers = await tracks.layers({ from: time, to: time, grain: 0, firstStrip: strip, stripCount: 1 });
  return layers.map(({ scene }) => scene);
}

/** The spans of a lane that hold the instant. */
function spansIn(scenes: Scene[], worker: Shown, { strip, lane }: Level, time: number): Span[] {
  return scenes.flatMap((scene) => {
    const pieces = scene.strips[strip]?.at(lane);
    if (!pieces) return [];
    const { starts, ends, names, indexes, counts } = pieces;
    const spans: Span[] = [];
    for (let i = firstAtLeast(ends, time); starts[i] <= time; i++) {
      const [index, start, length, name] = [indexes[i], starts[i], ends[i] - starts[i], scene.names[names[i]]];
      if (counts[i] === 1) spans.push({ worker: worker.name, strip, lane, index, start, length, name });
    }
    return spans;
  });
}

type Place = Level & { start: number; index?: number };

const spanAmong = (scenes: Scene[], worker: Shown, place: Place) =>
  spansIn(scenes, worker, place, place.start).find(
    ({ start, index }) => start === place.start && index === (place.index ?? index),
  );

/** Undefined if it is no longer there, or a report left it out. */
export const spanAt = async (worker: Shown, place: Place): Promise<Span | undefined> =>
  spanAmong(await scenesAt(worker, place.strip, place.start), worker, place);

async function spansAround(worker: Shown, span: Span): Promise<Span[]> {
  const scenes = await scenesAt(worker, span.strip, span.start);
  return Array.from({ length: Math.min(span.lane, MOST_AROUND) }, (_, i) => span.lane - 1 - i).flatMap((lane) =>
    spansIn(scenes, worker, { strip: span.strip, lane }, span.start)
      .filter(({ start, length }) => start + length >= span.start + span.length)
      .slice(0, 1),
  );
}

export async function selectionAt(worker: Shown, key: SpanKey): Promise<Selection | undefined> {
  const scenes = await scenesAt(worker, key.strip, key.start);
  const span = spanAmong(scenes, worker, key);
  if (!span) return undefined;
  const isOwn = ({ strip, index }: Anchor) => strip === span.strip && index === span.index;
  const own = scenes.flatMap(({ arrows }) => arrows.filter((ends) => ends.some(isOwn)));
  // Where two parts of a file meet, both have the arrow.
  const arrows = [...new Map(own.map((ends) => [JSON.stringify(ends), ends])).values()];
  const { strips } = worker.tracks.layout;
  const others = new Map<string, Anchor[]>();
  for (const [from, to] of arrows) {
    const labels =
      strips[to.strip].isDevice && !strips[from.strip].isDevice ? ["Launched by", "Launches"] : ["Follows", "Leads to"];
    const [label, other] = isOwn(to) ? [labels[0], from] : [labels[1], to];
    if (!others.get(label)?.push(other)) others.set(label, [other]);
  }
  const links = [...others].map(async ([label, anchors]) => {
    const found = await Promise.all(anchors.slice(0, MOST_LINKED).map((anchor) => spanAt(worker, anchor)));
    const spans = found.filter((each) => each !== undefined);
    const around = label === "Launched by" && spans.length === 1 ? await spansAround(worker, spans[0]) : [];
    return { label, spans, around, moreCount: anchors.length - spans.length };
  });
  return { span, arrows, links: (await Promise.all(links)).filter(({ spans }) => spans.length) };
}

/** The longest span of that name in the first of the workers that has one. The window is in the times of tables. */
export async function longestIn(workers: Shown[], name: string, window?: Stretch): Promise<SpanKey | undefined> {
  for (const { name: worker, tracks, start } of workers) {
    const found = await tracks.longest(
      name,
      window ? { from: window.from - start, to: window.to - start } : tracks.layout,
    );
    if (found) return { ...found, worker };
  }
  return undefined;
}

export interface Found {
  span?: SpanKey;
  /** That of the span among the matches, from 1. */
  number: number;
  count: number;
}

/**
 * The next match after a span or an instant of the axis, going round at the end. Spans of several workers that start
 * together follow in the workers' order.
 */
export async function findNext(
  workers: Shown[],
  text: string,
  from: SpanKey | number,
  backwards: boolean,
): Promise<Found> {
  const own = typeof from === "number" ? -1 : workers.findIndex(({ name }) => name === from.worker);
  const time = typeof from === "number" ? from : from.start + workers[own].offset;
  const matches = await Promise.all(
    workers.map(({ tracks, offset }, i) => {
      const place = { start: Math.round(time - offset), strip: i < own ? Infinity : -1, index: 0 };
      return tracks.find(text, i === own && typeof from !== "number" ? from : place, backwards);
    }),
  );
  const count = matches.reduce((sum, match) => sum + match.count, 0);
  const aheadCount = matches.reduce((sum, match) => sum + match.aheadCount, 0);
  if (count && !aheadCount && Number.isFinite(time))
    return findNext(workers, text, backwards ? Infinity : -Infinity, backwards);
  const nearest = matches
    .flatMap(({ nearest }, i) =>
      nearest ? [{ span: { ...nearest, worker: workers[i].name }, at: nearest.start + workers[i].offset }] : [],
    )
    .sort((a, b) => a.at - b.at)
    .at(backwards ? -1 : 0);
  return { span: nearest?.span, number: backwards ? aheadCount : count - aheadCount + 1, count };
}
