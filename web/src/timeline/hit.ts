// What lies under the pointer.
import { firstAtLeast } from "../data/scene";
import { bytes, counted, duration, instant, real } from "../format";
import type { Tip } from "../ui/tip";
import { type Frame, timeAt } from "./frame";
import { LANE, PATH_KINDS, type Row, RULER, stripKey, type StripRow, TITLE } from "./rows";
import { type Span, spansOf } from "./spans";

export interface Hit {
  row: Row;
  /** A click there folds or unfolds the row. */
  onTitle?: boolean;
  /** With a count above 1 it is a fold of short spans. */
  span?: Span & { count: number };
  tip?: Tip;
}

function spanAt(frame: Frame, row: StripRow, depth: number, time: number): Hit {
  const scene = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene;
  const lane = depth < row.laneCount ? scene?.strips[row.strip.index]?.at(depth) : undefined;
  if (!scene || !lane) return { row };
  const reach = timeAt(frame, row.strip.kind === "markers" ? 5 : 2) - timeAt(frame, 0);
  const next = firstAtLeast(lane.ends, time);
  const i =
    lane.starts[next] <= time || !(time - lane.ends[next - 1] < Math.min(reach, lane.starts[next] - time || reach))
      ? next
      : next - 1;
  if (!(lane.starts[i] - reach <= time)) return { row };
  const [start, length, count, name] = [
    lane.starts[i],
    lane.ends[i] - lane.starts[i],
    lane.counts[i],
    scene.names[lane.names[i]],
  ];
  const rows: Tip["rows"] = [["Start", instant(start + row.worker.offset, reach)]];
  if (length) rows.unshift(["Duration", duration(length)]);
  if (row.strip.kind === "path") rows.unshift(["On the path as", ...PATH_KINDS[lane.roles[i]]]);
  return {
    row,
    span: {
      worker: row.worker.name,
      strip: row.strip.index,
      lane: depth,
      index: lane.indexes[i],
      start,
      length,
      name,
      count,
    },
    tip:
      count > 1
        ? { title: `${counted(count, "short span")}, such as ${name}`, rows, hint: "Click to zoom in" }
        : { title: name, rows },
  };
}

/** The lane that stands for the folded ones has only the spans of the selection. */
function foldedAt(frame: Frame, row: StripRow, time: number): Hit {
  const reach = timeAt(frame, 2) - timeAt(frame, 0);
  const span = spansOf(frame.selection).find(
    ({ worker, strip, lane, start, length }) =>
      stripKey(worker, strip) === row.key &&
      lane >= row.laneCount &&
      start - reach <= time &&
      time <= start + length + reach,
  );
  const tip: Tip | undefined = span && {
    title: span.name,
    rows: [["Duration", duration(span.length)]],
    hint: "Click to show its level",
  };
  return { row, onTitle: true, tip };
}

export function hitAt(frame: Frame, x: number, y: number): Hit | undefined {
  const down = y - RULER + frame.scroll;
  const row =
    y < RULER ? undefined : [...frame.rows.values()].find(({ top, height }) => down >= top && down < top + height);
  if (!row) return undefined;
  if (row.kind === "worker" || down < row.top + TITLE) return { row, onTitle: true };
  const time = timeAt(frame, x) - row.worker.offset;
  if (row.kind === "strip") {
    const depth = Math.floor((down - row.top - TITLE) / LANE);
    return row.foldedCount && depth === row.laneCount ? foldedAt(frame, row, time) : spanAt(frame, row, depth, time);
  }
  const levels = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene.counters[row.index];
  const value = levels?.values[firstAtLeast(levels.times, time) - 1];
  const format = row.worker.tracks.layout.counters[row.index].isBytes ? bytes : real;
  return { row, tip: value === undefined ? undefined : { title: row.title, rows: [["Value", format(value)]] } };
}
