// What lies under the pointer.
import { firstAtLeast } from "../data/scene";
import { bytes, counted, duration, instant, real, shortName } from "../format";
import type { Tip } from "../ui/tip";
import { type Frame, headOf, timeAt } from "./frame";
import type { Leg } from "./job";
import { LANE, PATH_KINDS, type Row, RULER, stripKey, type StripRow, TITLE } from "./rows";
import { type Span, spansOf } from "./spans";

export interface Hit {
  /** The row that a click there folds or unfolds. */
  toggles?: Row;
  leg?: Leg;
  /** With a count above 1 it is a fold of short spans. */
  span?: Span & { count: number };
  tip?: Tip;
}

function spanAt(frame: Frame, row: StripRow, depth: number, time: number): Hit {
  const scene = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene;
  const lane = depth < row.laneCount ? scene?.strips[row.strip.index]?.at(depth) : undefined;
  if (!scene || !lane) return {};
  const reach = timeAt(frame, row.strip.kind === "markers" ? 5 : 2) - timeAt(frame, 0);
  const next = firstAtLeast(lane.ends, time);
  const i =
    lane.starts[next] <= time || !(time - lane.ends[next - 1] < Math.min(reach, lane.starts[next] - time || reach))
      ? next
      : next - 1;
  if (!(lane.starts[i] - reach <= time)) return {};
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
  return { toggles: row, tip };
}

function legAt(frame: Frame, x: number): Hit {
  const [from, to] = [timeAt(frame, x - 1), timeAt(frame, x + 1)];
  const inside = (leg: Leg) => Math.min(leg.to, to) - Math.max(leg.from, from);
  const leg = frame.job.legs
    .filter((each) => inside(each) > 0)
    .sort((a, b) => inside(b) - inside(a))
    .at(0);
  if (!leg) return {};
  const rows: Tip["rows"] = [["Duration", duration(leg.to - leg.from)]];
  if (leg.step) rows.push(["Step", leg.step]);
  if (leg.name) rows.push([shortName(leg.name), duration(leg.nameTime)]);
  return { leg, tip: { title: `The job waits for ${leg.worker}`, rows, hint: "Click to go there" } };
}

export function hitAt(frame: Frame, x: number, y: number): Hit | undefined {
  if (y < headOf(frame)) return y < RULER ? undefined : legAt(frame, x);
  const down = y - headOf(frame) + frame.scroll;
  const row = [...frame.rows.values()].find(({ top, height }) => down >= top && down < top + height);
  if (!row) return undefined;
  if (row.kind === "worker" || down < row.top + TITLE) return { toggles: row };
  const time = timeAt(frame, x) - row.worker.offset;
  if (row.kind === "strip") {
    const depth = Math.floor((down - row.top - TITLE) / LANE);
    return row.foldedCount && depth === row.laneCount ? foldedAt(frame, row, time) : spanAt(frame, row, depth, time);
  }
  const levels = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene.counters[row.index];
  const value = levels?.values[firstAtLeast(levels.times, time) - 1];
  const format = row.worker.tracks.layout.counters[row.index].isBytes ? bytes : real;
  return { tip: value === undefined ? undefined : { title: row.title, rows: [["Value", format(value)]] } };
}
