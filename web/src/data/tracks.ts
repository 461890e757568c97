// One worker's timeline. A server answers each question; a file has an outline and some parts in full to answer from.
import type { Worker } from "./run";
import {
  type Anchor,
  type Details,
  findDetails,
  firstAtLeast,
  type Lane,
  type Layout,
  readAnchor,
  readLayout,
  readScene,
  type Scene,
  type Stretch,
} from "./scene";
import { getPack, isServed, Recent } from "./source";

/** A scene, and the stretch of time for which it is the best there is. */
export interface Layer extends Stretch {
  scene: Scene;
}

export interface Viewport extends Stretch {
  grain: number;
  firstStrip: number;
  stripCount: number;
}

/** A place in the order of a search: by start, and among spans that start together by strip and index. */
export type Place = Omit<Anchor, "lane">;

const comparePlaces = (a: Place, b: Place) => a.start - b.start || a.strip - b.strip || a.index - b.index;

export interface Match {
  count: number;
  nearest?: Anchor;
  /** How many lie in the direction of the search. */
  aheadCount: number;
}

export type Totals = Map<string, { calls: number; total: number }>;

export interface Tracks {
  layout: Layout;
  /** Where it has every span. */
  whole: Stretch[];
  layers(viewport: Viewport): Promise<Layer[]>;
  details(span: Anchor): Promise<Details | undefined>;
  /** By name, the time that spans have inside the stretch. */
  totals(stretch: Stretch): Promise<Totals>;
  find(text: string, from: Place, backwards: boolean): Promise<Match>;
  /** The span of just this name that has the most time in the stretch. */
  longest(name: string, stretch: Stretch): Promise<Anchor | undefined>;
}

/** The test by which a search picks names: in any ASCII case, as the server's. */
export function nameTest(text: string): (name: string) => boolean {
  const lower = (words: string) => words.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const wanted = lower(text);
  return (name) => lower(name).includes(wanted);
}

class ServedTracks implements Tracks {
  readonly whole: Stretch[];

  constructor(
    private readonly id: string,
    readonly layout: Layout,
  ) {
    this.whole = [layout];
  }

  private ask(verb: string, numbers: number[], body?: string) {
    const words = numbers.map((number) => Math.round(Math.max(-1e18, Math.min(number, 1e18))));
    return getPack(`${this.id}/${verb}/${words.join("/")}`, body);
  }

  async layers({ from, to, grain, firstStrip, stripCount }: Viewport) {
    const scene = readScene(await this.ask("scene", [Math.floor(from), Math.ceil(to), grain, firstStrip, stripCount]));
    return [{ scene, from: -Infinity, to: Infinity }];
  }

  async details(span: Anchor) {
    return findDetails(await this.ask("span", [span.strip, span.index]), span);
  }

  async totals({ from, to }: Stretch) {
    const pack = await this.ask("totals", [from, to]);
    return new Map(pack.list(() => [pack.text(), { calls: pack.integer(), total: pack.integer() }] as const));
  }

  async find(text: string, { start, strip, index }: Place, backwards: boolean) {
    const pack = await this.ask("find", [start, strip, index, +backwards], text);
    return { count: pack.count(), nearest: pack.flag() ? readAnchor(pack) : undefined, aheadCount: pack.count() };
  }

  async longest(name: string, { from, to }: Stretch) {
    const pack = await this.ask("longest", [from, to], name);
    return pack.flag() ? readAnchor(pack) : undefined;
  }
}

interface Part extends Stretch {
  number: number;
  spanCount: number;
}

/** Gets a lane, and the place of the first of its spans that it has not had yet. */
type Visitor = (scene: Scene, strip: number, depth: number, lane: Lane, first: number) => void;

/** Up to this many spans are decoded even where the outline would do. */
const CHEAP_SPANS = 150_000;
const scenes = new Recent<Scene>(160);

class StoredTracks implements Tracks {
  readonly whole: Stretch[];

  constructor(
    private readonly id: string,
    readonly layout: Layout,
    private readonly outline: Scene,
    /** In time order, each starting where the one before ends. */
    private readonly parts: Part[],
  ) {
    this.whole = parts.length ? [{ from: parts[0].from, to: parts[parts.length - 1].to }] : [];
  }

  private partsIn({ from, to }: Stretch): Part[] {
    return this.parts.filter((part) => part.from <= to && part.to >= from);
  }

  private scene(part: Part): Promise<Scene> {
    const name = `${this.id}/scene/${part.number}`;
    return scenes.get(name, async () => readScene(await getPack(name)));
  }

  async layers(viewport: Viewport) {
    const parts = this.partsIn(viewport);
    const spanCount = parts.reduce((sum, part) => sum + part.spanCount, 0);
    if (!parts.length || (spanCount > CHEAP_SPANS && viewport.grain >= this.outline.grain))
      return [{ scene: this.outline, from: -Infinity, to: Infinity }];
    const layers = await Promise.all(
      parts.map(async (part) => ({ from: part.from, to: part.to, scene: await this.scene(part) })),
    );
    const [first, last] = [layers[0], layers[layers.length - 1]];
    if (first.from > this.layout.from) layers.push({ scene: this.outline, from: -Infinity, to: first.from });
    else first.from = -Infinity;
    if (last.to < this.layout.to) layers.push({ scene: this.outline, from: last.to, to: Infinity });
    else last.to = Infinity;
    return layers;
  }

  async details(span: Anchor & { length?: number }) {
    const part = this.partsIn({ from: span.start, to: span.start + (span.length ?? 0) }).at(0);
    return part && findDetails(await getPack(`${this.id}/details/${part.number}`), span);
  }

  private visitScene(scene: Scene, seenUntil: number, each: Visitor) {
    scene.strips.forEach((lanes, strip) => {
      if (this.layout.strips[strip].kind !== "path")
        lanes?.forEach((lane, depth) => each(scene, strip, depth, lane, firstAtLeast(lane.starts, seenUntil + 1)));
    });
  }

  // A span that reaches into several parts is in the scene of each, and is visited with the first.
  private async visit(stretch: Stretch, each: Visitor) {
    let seenUntil = -Infinity;
    for (const part of this.partsIn(stretch)) {
      this.visitScene(await this.scene(part), seenUntil, each);
      seenUntil = part.to;
    }
  }

  async totals(stretch: Stretch) {
    const totals: Totals = new Map();
    await this.visit(stretch, (scene, _strip, _depth, lane, first) => {
      for (let i = first; i < lane.starts.length; i++) {
        const inside = Math.min(lane.ends[i], stretch.to) - Math.max(lane.starts[i], stretch.from);
        if (inside <= 0) continue;
        const { calls, total } = totals.get(scene.names[lane.names[i]]) ?? { calls: 0, total: 0 };
        totals.set(scene.names[lane.names[i]], { calls: calls + 1, total: total + inside });
      }
    });
    return totals;
  }

  async find(text: string, from: Place, backwards: boolean) {
    const test = nameTest(text);
    const tested = new Map<Scene, boolean[]>();
    const match: Match = { count: 0, aheadCount: 0 };
    const direction = backwards ? -1 : 1;
    await this.visit(this.layout, (scene, strip, depth, lane, first) => {
      const matches = tested.get(scene) ?? scene.names.map(test);
      tested.set(scene, matches);
      for (let i = first; i < lane.starts.length; i++) {
        if (!matches[lane.names[i]]) continue;
        match.count++;
        const span = { strip, lane: depth, index: lane.indexes[i], start: lane.starts[i] };
        if (comparePlaces(span, from) * direction <= 0) continue;
        match.aheadCount++;
        if (!match.nearest || comparePlaces(span, match.nearest) * direction < 0) match.nearest = span;
      }
    });
    return match;
  }

  async longest(name: string, stretch: Stretch) {
    let longest: Anchor | undefined;
    let most = -1;
    const consider: Visitor = (scene, strip, depth, { starts, ends, names, counts, indexes }, first) => {
      for (let i = first; i < starts.length; i++) {
        const inside = Math.min(ends[i], stretch.to) - Math.max(starts[i], stretch.from);
        if (inside <= most || (!inside && ends[i] > starts[i])) continue;
        if (counts[i] === 1 && scene.names[names[i]] === name)
          [most, longest] = [inside, { strip, lane: depth, index: indexes[i], start: starts[i] }];
      }
    };
    await this.visit(stretch, consider);
    // Where the report kept no more, the outline still has the long spans.
    this.visitScene(this.outline, -Infinity, consider);
    return longest;
  }
}

export async function loadTracks({ id, timeline }: Worker): Promise<Tracks> {
  const pack = await getPack(`${id}/layout`);
  const layout = readLayout(pack);
  if (isServed) return new ServedTracks(id, layout);
  const list = timeline === "outline" ? undefined : await getPack(`${id}/parts`);
  const parts =
    list?.list((number) => ({ number, from: list.integer(), to: list.integer(), spanCount: list.count() })) ?? [];
  parts.sort((a, b) => a.from - b.from);
  return new StoredTracks(id, layout, readScene(pack), parts);
}
