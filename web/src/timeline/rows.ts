// What the timeline shows from top to bottom.
import type { Strip } from "../data/scene";
import type { Layer, Tracks } from "../data/tracks";
import { count, counted } from "../format";
import { NEUTRAL, SERIES } from "../ui/theme";

export const RULER = 34;
export const TITLE = 20;
export const LANE = 18;
const WORKER = 28;
const COUNTER = 40;
const GAP = 5;
/** Until its title is clicked, a strip shows no more than this. */
const FIRST_LANES = { spans: 8, async: 4, markers: 1, samples: 40, path: 1 };

/** What the roles of a critical path's spans stand for, with the colours that the other charts give them. */
export const PATH_KINDS: [name: string, colour: string][] = [
  ["Host", SERIES[2]],
  ["Compute", SERIES[0]],
  ["Communication", SERIES[1]],
  ["Copy", SERIES[4]],
  ["Launch delay", SERIES[3]],
  ["Gap", NEUTRAL],
];

export interface Shown {
  name: string;
  tracks: Tracks;
  /** Add it to the worker's times to get the axis's. */
  offset: number;
  /** What was last fetched, and for which viewport. */
  layers: Layer[];
  fetched: string;
  isFetching: boolean;
}

interface Place {
  worker: Shown;
  /** For what the reader has folded or unfolded. */
  key: string;
  title: string;
  top: number;
  height: number;
}

export type Row = Place &
  ({ kind: "worker" } | { kind: "strip"; strip: Strip; laneCount: number } | { kind: "counter"; index: number });

function titleOf(strip: Strip, manyProcesses: boolean): string {
  if (strip.kind === "path") return "Critical path";
  const process = strip.process || (strip.pid && `process ${strip.pid}`);
  if (strip.kind === "async") return `${process} · async`;
  const thread = strip.thread.trim() || (/^\d+$/.test(strip.tid) ? `thread ${strip.tid}` : strip.tid || "thread");
  const title = manyProcesses && process ? `${process} · ${thread}` : thread;
  return strip.kind === "markers" ? `${title} · markers` : title;
}

/** The lanes that a strip shows: at first the upper ones, then by clicks all, and none. */
export function lanesShown(strip: Strip, clicks: number): number {
  const first = Math.min(strip.laneCount, FIRST_LANES[strip.kind]);
  const states = first < strip.laneCount ? [first, strip.laneCount, 0] : [first, 0];
  return states[clicks % states.length];
}

export const stripKey = (worker: Shown, strip: number): string => `${strip} ${worker.name}`;

const placeOf = ({ kind, track }: Strip) => (kind === "path" ? -1 : track);

export function layRows(workers: Shown[], clicks: Map<string, number>): Row[] {
  const rows: Row[] = [];
  let top = 0;
  const place = (worker: Shown, key: string, title: string, height: number) => ({
    worker,
    key,
    title,
    height,
    top: (top += height) - height,
  });
  const isFolded = (key: string) => (clicks.get(key) ?? 0) % 2 === 1;
  for (const worker of workers) {
    const { strips, counters } = worker.tracks.layout;
    rows.push({ kind: "worker", ...place(worker, `w ${worker.name}`, worker.name, WORKER) });
    if (isFolded(`w ${worker.name}`)) continue;
    const manyProcesses = new Set(strips.map((strip) => strip.pid)).size > 1;
    for (const strip of strips.filter((each) => each.laneCount).sort((a, b) => placeOf(a) - placeOf(b))) {
      const key = stripKey(worker, strip.index);
      const laneCount = lanesShown(strip, clicks.get(key) ?? 0);
      const more =
        laneCount && laneCount < strip.laneCount
          ? `  (${counted(strip.laneCount - laneCount, "more level")}: click to show)`
          : "";
      const hidden = !more && strip.hiddenCount ? `  (${count(strip.hiddenCount)} spans lie too deep to draw)` : "";
      rows.push({
        kind: "strip",
        strip,
        laneCount,
        ...place(
          worker,
          key,
          titleOf(strip, manyProcesses) + more + hidden,
          TITLE + laneCount * LANE + (laneCount && GAP),
        ),
      });
    }
    counters.forEach(({ name }, index) => {
      const key = `c ${index} ${worker.name}`;
      rows.push({ kind: "counter", index, ...place(worker, key, name, TITLE + (isFolded(key) ? 0 : COUNTER + GAP)) });
    });
  }
  return rows;
}
