// Reads what src/output/page/scene.c writes. Times are ns from the worker's start.
import type { Pack } from "./pack";

const KINDS = ["spans", "async", "markers", "samples", "path"] as const;

export interface Strip {
  index: number;
  kind: (typeof KINDS)[number];
  track: number;
  pid: string;
  process: string;
  tid: string;
  thread: string;
  laneCount: number;
  spanCount: number;
  hiddenCount: number;
  isDevice: boolean;
}

export interface Counter {
  name: string;
  isBytes: boolean;
  least: number;
  most: number;
}

export interface Stretch {
  from: number;
  to: number;
}

export interface Level {
  strip: number;
  lane: number;
}

export interface Layout extends Stretch {
  strips: Strip[];
  counters: Counter[];
  /** Where each of the worker's collectives and messages lies, by its number in `dependencies`. */
  calls: Level[];
}

export function readLayout(pack: Pack): Layout {
  return {
    from: pack.integer(),
    to: pack.integer(),
    strips: pack.list((index) => ({
      index,
      kind: KINDS[pack.count()],
      track: pack.count(),
      pid: pack.text(),
      process: pack.text(),
      tid: pack.text(),
      thread: pack.text(),
      laneCount: pack.count(),
      spanCount: pack.count(),
      hiddenCount: pack.count(),
      isDevice: pack.flag(),
    })),
    counters: pack.list(() => ({ name: pack.text(), isBytes: pack.flag(), least: pack.real(), most: pack.real() })),
    calls: pack.list(() => ({ strip: pack.count(), lane: pack.count() })),
  };
}

/** Pieces in time order. One with a count above 1 stands for that many short spans. */
export interface Lane {
  starts: Float64Array;
  ends: Float64Array;
  names: Uint32Array;
  counts: Uint32Array;
  roles: Uint8Array;
  indexes: Uint32Array;
}

export interface Readings {
  times: Float64Array;
  values: Float64Array;
  peaks: Float64Array;
}

/** Enough to find a span again. */
export interface Anchor extends Level {
  index: number;
  start: number;
}

export interface Scene extends Stretch {
  grain: number;
  names: string[];
  /** By strip; those that were not asked for are missing. */
  strips: (Lane[] | undefined)[];
  counters: Readings[];
  arrows: [Anchor, Anchor][];
}

function readLane(pack: Pack, glossary: string[]): Lane {
  const count = pack.count();
  const [starts, ends] = [new Float64Array(count), new Float64Array(count)];
  const [names, counts, indexes] = [new Uint32Array(count), new Uint32Array(count), new Uint32Array(count)];
  const roles = new Uint8Array(count);
  for (let i = 0, end = 0; i < count; i++) {
    starts[i] = end + pack.integer();
    ends[i] = end = starts[i] + pack.count();
  }
  for (let i = 0, index = 0; i < count; i++) {
    names[i] = pack.term(glossary);
    const countAndRole = pack.count();
    counts[i] = Math.floor(countAndRole / 32) + 1;
    roles[i] = countAndRole % 32;
    indexes[i] = index += pack.count();
  }
  return { starts, ends, names, counts, roles, indexes };
}

function readReadings(pack: Pack): Readings {
  const count = pack.count();
  const [times, values, peaks] = [new Float64Array(count), new Float64Array(count), new Float64Array(count)];
  for (let i = 0, time = 0; i < count; i++) {
    times[i] = time += pack.integer();
    values[i] = pack.real();
    peaks[i] = pack.real();
  }
  return { times, values, peaks };
}

export function readAnchor(pack: Pack, last = { index: 0, start: 0 }): Anchor {
  return {
    strip: pack.count(),
    lane: pack.count(),
    index: last.index + pack.integer(),
    start: last.start + pack.integer(),
  };
}

export function readScene(pack: Pack): Scene {
  const [from, to, grain, firstStrip] = [pack.integer(), pack.integer(), pack.integer(), pack.count()];
  const names: string[] = [];
  const strips: Scene["strips"] = [];
  pack.list((index) => (strips[firstStrip + index] = pack.list(() => readLane(pack, names))));
  const counters = pack.list(() => readReadings(pack));
  let last: [Anchor, Anchor] | undefined;
  const arrows = pack.list((): [Anchor, Anchor] => (last = [readAnchor(pack, last?.[0]), readAnchor(pack, last?.[1])]));
  return { from, to, grain, names, strips, counters, arrows };
}

export interface Details {
  category: string;
  /** JSON, of the span's event and of its end event. Either may be empty. */
  args: [string, string];
}

export function findDetails(pack: Pack, wanted: Anchor): Details | undefined {
  const categories: string[] = [];
  for (let count = pack.count(), index = 0; count > 0; count--) {
    const strip = pack.count();
    index += pack.integer();
    const category = pack.term(categories);
    const args: Details["args"] = [pack.text(), pack.text()];
    if (strip === wanted.strip && index === wanted.index) return { category: categories[category], args };
  }
  return undefined;
}

/** The first place at or after `low` whose value is at least `value`. */
export function firstAtLeast(values: ArrayLike<number>, value: number, low = 0): number {
  for (let high = values.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
