// What the timeline shows from top to bottom.
import type { Level, Strip } from "../data/scene";
import type { Layer, Tracks } from "../data/tracks";
import { count } from "../format";
import { NEUTRAL, SERIES } from "../ui/theme";
import type { Titled } from "./titles";

export const RULER = 34;
export const PATH_BAND = 41;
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
  /** What to call it in short, and above its rows. */
  label: string;
  title: string;
  tracks: Tracks;
  strips: Titled[];
  /** It shows only the top of the strips that matter between ranks. */
  isCompact: boolean;
  /** Add it to the worker's times to get those of tables. */
  start: number;
  /** Add it to the worker's times to get the axis's. */
  offset: number;
  /** The part of that which aligns its clock. */
  shift: number;
  /** What was last fetched. */
  layers: Layer[];
}

/** By the key of a row, where the reader has changed how much it shows. */
export type Folds = Map<string, "folded" | "unfolded">;

interface Place {
  worker: Shown;
  key: string;
  title: string;
  isOpen: boolean;
  top: number;
  height: number;
}

/** A strip that shows only its upper lanes has one more, which stands for the `foldedCount` others. */
export type StripRow = Place & { kind: "strip"; strip: Strip; laneCount: number; foldedCount: number };
export type Row = StripRow | (Place & ({ kind: "worker" } | { kind: "counter"; index: number }));

export const workerKey = (worker: string): string => `w_${worker}`;
export const stripKey = (worker: string, strip: number): string => `${strip}_${worker}`;

/** The lanes that a strip shows unless the reader has chosen. A lane that stood for a single other would save nothing. */
export function firstLanes({ isCompact }: Shown, { strip: { kind, laneCount }, compactLanes }: Titled): number {
  const most = Math.min(isCompact ? compactLanes : Infinity, FIRST_LANES[kind]);
  return most && laneCount <= most + 1 ? laneCount : most;
}

export function layRows(workers: Shown[], folds: Folds): Row[] {
  const rows: Row[] = [];
  let top = 0;
  const place = (worker: Shown, key: string, title: string, height: number, body: number) => {
    const isOpen = folds.get(key) !== "folded";
    const whole = height + (isOpen ? body : 0);
    return { worker, key, title, isOpen, height: whole, top: (top += whole) - whole };
  };
  for (const worker of workers) {
    const head = place(worker, workerKey(worker.name), worker.title, WORKER, 0);
    rows.push({ kind: "worker", ...head });
    if (!head.isOpen) continue;
    for (const titled of worker.strips) {
      const { strip, title } = titled;
      const [key, first] = [stripKey(worker.name, strip.index), firstLanes(worker, titled)];
      if (!first && !folds.has(key)) continue;
      const laneCount = { folded: 0, unfolded: strip.laneCount, first }[folds.get(key) ?? "first"];
      const foldedCount = laneCount && strip.laneCount - laneCount;
      const hidden = strip.hiddenCount ? `  (${count(strip.hiddenCount)} spans lie too deep to draw)` : "";
      const body = (laneCount + Math.sign(foldedCount)) * LANE + GAP;
      rows.push({ kind: "strip", strip, laneCount, foldedCount, ...place(worker, key, title + hidden, TITLE, body) });
    }
    if (worker.isCompact) continue;
    worker.tracks.layout.counters.forEach(({ name }, index) =>
      rows.push({ kind: "counter", index, ...place(worker, `c${index}_${worker.name}`, name, TITLE, COUNTER + GAP) }),
    );
  }
  return rows;
}

/**
 * How far down the rows a lane's top is. What is folded lies on what stands for it: the strip's last lane, its title,
 * or the worker's.
 */
export function laneTop(rows: Map<string, Row>, worker: string, { strip, lane }: Level): number {
  const row = rows.get(stripKey(worker, strip)) ?? rows.get(workerKey(worker));
  if (!row) return NaN;
  if (row.kind === "strip" && row.isOpen) return row.top + TITLE + Math.min(lane, row.laneCount) * LANE;
  return row.top + (row.height - LANE) / 2;
}

/** Whether the lane is drawn in its own place. */
export function isUnfolded(rows: Map<string, Row>, worker: string, { strip, lane }: Level): boolean {
  const row = rows.get(stripKey(worker, strip));
  return row?.kind === "strip" && lane < row.laneCount;
}
