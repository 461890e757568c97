// Charts of figures that are parts of a whole: by worker, by row and by step.
import { useMemo } from "preact/hooks";
import { sorted } from "../data/order";
import type { Table } from "../data/table";
import { count, formatOf, heading } from "../format";
import { adjust, select, useRoute } from "../route";
import { Legend, type LegendItem } from "../ui/parts";
import { NEUTRAL, SERIES, seriesColour } from "../ui/theme";
import { Bars } from "./bars";
import { Columns, type Zoom } from "./columns";
import { HeatMap } from "./heatmap";
import { keysOf, labelOf, labelsOf } from "./labels";

/** More workers than this are a heat map. */
const MOST_BARS = 24;

/** A kind of time has one colour wherever it appears. */
const COLOURS = new Map<string, string>(
  Object.entries({
    "kernel compute busy work transfer": SERIES[0],
    "communication non_compute wait waiting caused exposed": SERIES[1],
    "cpu host host_wait": SERIES[2],
    "runtime launch_delay kernel_wait": SERIES[3],
    "memcpy copy overlap hidden": SERIES[4],
    dataloader: SERIES[5],
    memset: SERIES[6],
    "other idle gap unmatched": NEUTRAL,
  }).flatMap(([names, colour]) => names.split(" ").map((name) => [`${name}_ns`, colour] as const)),
);

/** Those of the parts that the table has any of. */
export function partsOf(table: Table, parts: string[]): (LegendItem & { cells: Float64Array })[] {
  return parts.flatMap((part, i) => {
    const cells = table.column(part)?.cells;
    return cells?.some((cell) => cell > 0)
      ? [{ name: heading(part), colour: COLOURS.get(part) ?? seriesColour(i), cells }]
      : [];
  });
}

const durations = formatOf("duration");

interface StackProps {
  table: Table;
  parts: string[];
  label?: string[];
  /** Those to show, in order. */
  rows?: number[];
  /** The order matters more than that every worker is in sight. */
  isRanked?: boolean;
}

/** A column for each row, as devices and streams run side by side and their times cannot be added. */
function StackMap({ table, parts, rows }: StackProps & { rows: number[] }) {
  const keys = keysOf(table);
  const hasStreams = keys.includes("stream");
  const map = useMemo(() => {
    const series = partsOf(table, parts);
    const busiest = new Map<string, number>();
    for (const row of rows) {
      const key = hasStreams ? labelOf(table, ["worker", "device"], row) : String(row);
      if (!(table.number(parts[0], busiest.get(key) ?? -1) >= table.number(parts[0], row))) busiest.set(key, row);
    }
    const picked = [...busiest.values()];
    const shown = hasStreams && table.workerColumn ? sorted(table, picked, table.workerColumn, false) : picked;
    return {
      shown,
      workers: labelsOf(table, ["worker"], shown),
      rows: series.map(({ name, cells }) => ({ name, values: Float64Array.from(shown, (row) => cells[row]) })),
    };
  }, [rows]);
  return (
    <>
      <HeatMap
        workers={map.workers}
        rows={map.rows}
        format={durations}
        noun={keys.includes("device") ? "device" : "worker"}
        onPick={(_, place) => select({ worker: table.text("worker", map.shown[place]) })}
      />
      {hasStreams && <p class="caption">Each column is the busiest stream of one device.</p>}
    </>
  );
}

/** A bar for each row; or, of many workers, a heat map of their parts. */
export function StackChart(props: StackProps) {
  const { table, parts, label, isRanked } = props;
  const route = useRoute();
  const series = useMemo(() => partsOf(table, parts), [table]);
  const rows = useMemo(() => props.rows ?? table.rows(), [table, props.rows]);
  const isMixed = useMemo(() => table.isOfSeveral, [table]);
  if (isMixed && rows.length > MOST_BARS && !isRanked) return <StackMap {...props} rows={rows} />;
  const own = label ?? keysOf(table);
  const shown = rows.length > MOST_BARS ? rows.slice(0, MOST_BARS / 2) : rows;
  const bars = labelsOf(table, isMixed || !own.length ? ["worker", ...own] : own, shown).map((name, i) => ({
    label: name || "All workers",
    values: series.map(({ cells }) => cells[shown[i]]),
    href: isMixed ? route.with({ worker: table.text("worker", shown[i]) }) : undefined,
  }));
  return (
    <>
      <Bars bars={bars} series={series} format={durations} />
      <Legend items={series} />
      {rows.length > shown.length && (
        <p class="caption">
          The first {shown.length} of {count(rows.length)} rows.
        </p>
      )}
    </>
  );
}

export function zoomIn(text: string): Zoom | undefined {
  const [first, end] = text.split("_").map(Number);
  return Number.isInteger(first) && Number.isInteger(end) ? [first, end] : undefined;
}

interface GroupedProps {
  table: Table;
  parts: string[];
  by: "step" | "worker";
  onPick?: (row: number) => void;
  hint?: string;
}

/** The rows of steps that count, where the table has any such. */
function countedRows(table: Table): number[] {
  const [step, counted] = [table.column("step"), table.column("counted")];
  const rows = table.rows((row) => !Number.isNaN(step?.cells[row]) && counted?.cells[row] !== 0);
  return rows.length ? rows : table.rows();
}

/** The rows of each step, or of each worker in its steps that count. */
function groupsOf(table: Table, by: GroupedProps["by"]): number[][] {
  const cells = table.column(by)?.cells ?? [];
  const groups = new Map<number, number[]>();
  for (const row of by === "worker" ? countedRows(table) : table.rows())
    (groups.get(cells[row]) ?? groups.set(cells[row], []).get(cells[row]))?.push(row);
  // A worker may lack the first steps. A step whose number comes again is a text, and then only the rows tell its place.
  const isNumbered = by === "step" && ![...groups.keys()].some((step) => step < 0);
  const place = (step: number) => (Number.isNaN(step) ? Infinity : step);
  return [...groups].sort(([a], [b]) => (isNumbered ? place(a) - place(b) : 0)).map(([, rows]) => rows);
}

/** A column for each step, of its mean worker; or a bar for each worker, of its mean step. */
export function GroupedChart({ table, parts, by, onPick, hint }: GroupedProps) {
  const route = useRoute();
  const groups = useMemo(() => groupsOf(table, by), [table]);
  const stacks = useMemo(() => {
    const across = table.column(by === "step" ? "worker" : "step")?.cells;
    const sharers = groups.map((rows) => new Set(rows.map((row) => across?.[row])).size);
    const series = partsOf(table, parts).map((part) => ({
      ...part,
      values: Float64Array.from(groups, (rows, i) =>
        Math.floor(rows.reduce((sum, row) => sum + (part.cells[row] || 0), 0) / sharers[i]),
      ),
    }));
    const labels = groups.map(([row]) => table.text(by, row) || labelOf(table, [by], row));
    return { labels, series, format: durations, noun: heading(by) };
  }, [table]);
  if (by === "worker") {
    const bars = stacks.labels.map((label, i) => ({
      label,
      values: stacks.series.map(({ values }) => values[i]),
      href: route.with({ worker: label }),
    }));
    if (bars.length > MOST_BARS)
      return (
        <HeatMap
          workers={stacks.labels}
          rows={stacks.series}
          format={durations}
          onPick={(worker) => select({ worker })}
        />
      );
    return (
      <>
        <Bars bars={bars} series={stacks.series} format={durations} />
        <Legend items={stacks.series} />
      </>
    );
  }
  return (
    <>
      <Columns
        stacks={stacks}
        height={220}
        zoom={zoomIn(route.get("zoom"))}
        onZoom={(zoom) => adjust({ zoom: zoom?.join("_") })}
        onPick={(column) => onPick?.(groups[column][0])}
        hint={() => hint}
      />
      <Legend items={stacks.series} />
    </>
  );
}
