// Charts of figures that are parts of a whole: by worker, by row and by step.
import { useMemo } from "preact/hooks";
import type { Table } from "../data/table";
import { cellText, formatOf, heading } from "../format";
import { adjust, select, useRoute } from "../route";
import { Legend, type LegendItem } from "../ui/parts";
import { NEUTRAL, SERIES, seriesColour } from "../ui/theme";
import { Bars } from "./bars";
import { Columns, type Zoom } from "./columns";
import { HeatMap } from "./heatmap";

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

export function labelOf(table: Table, names: string[], row: number): string {
  const texts = table.columns
    .filter(({ name }) => names.includes(name))
    .sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
  return texts
    .filter(({ cells }) => !Number.isNaN(cells[row]))
    .map((column) => {
      if (column.type === "path") return table.pathNames(column.cells[row], 2).join(" › ");
      return column.type === "label" || column.type === "number"
        ? `${column.name} ${table.exact(column, row)}`
        : cellText(table, column, row);
    })
    .join(" · ");
}

export const keysOf = (table: Table): string[] =>
  table.columns.filter(({ name, isKey }) => isKey && !["run", "cycle", "unit"].includes(name)).map(({ name }) => name);

const sumAt = (cells: Float64Array, rows: number[]) => rows.reduce((sum, row) => sum + (cells[row] || 0), 0);
const durations = formatOf("duration");

/** A bar for each row; or, of many workers, a heat map of their parts. */
export function StackChart({ table, parts, label }: { table: Table; parts: string[]; label?: string[] }) {
  const route = useRoute();
  const series = useMemo(() => partsOf(table, parts), [table]);
  const workers = useMemo(() => table.groups(["worker"]), [table]);
  const heat = useMemo(
    () => ({
      workers: [...workers.keys()],
      rows: series.map(({ name, cells }) => ({
        name,
        values: Float64Array.from(workers.values(), (rows) => sumAt(cells, rows)),
      })),
    }),
    [table],
  );
  if (workers.size > 1 && table.rowCount > MOST_BARS)
    return <HeatMap {...heat} format={durations} onPick={(worker) => select({ worker })} />;
  const own = label ?? keysOf(table);
  const names = workers.size > 1 || !own.length ? ["worker", ...own] : own;
  const bars = table
    .rows((row) => row < MOST_BARS)
    .map((row) => ({
      label: labelOf(table, names, row) || "All workers",
      values: series.map(({ cells }) => cells[row]),
      href: workers.size > 1 ? route.with({ worker: table.text("worker", row) }) : undefined,
    }));
  return (
    <>
      <Bars bars={bars} series={series} format={durations} />
      <Legend items={series} />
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

/** A column for each step, or for each worker, of the rows that it has. */
export function GroupedChart({ table, parts, by, onPick, hint }: GroupedProps) {
  const route = useRoute();
  const groups = useMemo(() => table.groups([by]), [table]);
  const stacks = useMemo(() => {
    const series = partsOf(table, parts).map((part) => ({
      ...part,
      values: Float64Array.from(groups.values(), (rows) => sumAt(part.cells, rows)),
    }));
    return { labels: [...groups.keys()], series, format: durations, noun: heading(by) };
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
        onPick={(column) => onPick?.([...groups.values()][column][0])}
        hint={() => hint}
      />
      <Legend items={stacks.series} />
    </>
  );
}
