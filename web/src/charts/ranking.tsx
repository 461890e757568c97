// The first rows of a table as bars of one figure, and the same rows worker by worker.
import { useMemo } from "preact/hooks";
import { sorted } from "../data/order";
import { type Column, isFigure, type Table } from "../data/table";
import { type Format, formatOf, formatOfUnit, heading } from "../format";
import { select } from "../route";
import { SERIES } from "../ui/theme";
import { Bars } from "./bars";
import { HeatMap } from "./heatmap";
import { keysOf, labelsOf } from "./labels";

export const TOP_ROWS = 12;
/** In the hundredths of a percentage. */
const WHOLE = 10_000;

/** The figures that say anything, the preferred ones first. */
export function figuresOf(table: Table, preferred: string[] = []): Column[] {
  const order = [...preferred, table.about.largestFirst];
  const place = ({ name, type }: Column) =>
    order.includes(name) ? order.indexOf(name) : order.length + (type === "count" ? 1 : 0);
  return table.columns
    .filter((column) => isFigure(column) && !column.isKey && column.cells.some((cell) => cell > 0))
    .sort((a, b) => place(a) - place(b));
}

/** A count beside a column `unit` is a weight in that unit. */
export const formatFor = (table: Table, { type }: Column): Format =>
  type === "count" ? formatOfUnit(table.text("unit", 0)) : formatOf(type);

interface Props {
  table: Table;
  figure: Column;
  label?: string[];
  /** Those to choose from, in order. Without them the largest come first. */
  rows?: number[];
}

function orderOf({ table, figure, rows }: Props): number[] {
  const largest = () => table.rows((row) => figure.cells[row] > 0);
  return rows ?? sorted(table, largest(), figure, true);
}

export function Ranking(props: Props & { most?: number; hrefOf?: (row: number) => string }) {
  const { table, figure, label, most = TOP_ROWS, hrefOf } = props;
  const rows = useMemo(() => orderOf(props).slice(0, most), [table, figure, props.rows]);
  const own = label ?? keysOf(table);
  const names = (table.isOfSeveral && !own.includes("worker")) || !own.length ? ["worker", ...own] : own;
  const bars = labelsOf(table, names, rows).map((name, i) => ({
    label: name || (table.isMerged && !own.length ? "All workers" : ""),
    values: [figure.cells[rows[i]]],
    href: hrefOf?.(rows[i]),
  }));
  return (
    <Bars
      bars={bars}
      series={[{ name: heading(figure.name), colour: SERIES[0] }]}
      format={formatFor(table, figure)}
      whole={figure.type === "percent" ? WHOLE : undefined}
    />
  );
}

/** `table` has every worker's rows. Those that differ only in their worker are one line of the map. */
export function RankingByWorker(props: Props & { workers: string[] }) {
  const { table, figure, label, workers } = props;
  const lines = useMemo(() => {
    const keys = table.columns.filter(({ isKey }) => isKey);
    const places = new Map(workers.map((name, place) => [name, place]));
    const found: { first: number; values: Float64Array }[] = [];
    const isLike = (a: number, b: number) => keys.every(({ cells }) => Object.is(cells[a], cells[b]));
    for (const row of orderOf(props)) {
      let line = found.find(({ first }) => isLike(first, row));
      if (!line && found.length < TOP_ROWS)
        found.push((line = { first: row, values: new Float64Array(workers.length).fill(NaN) }));
      if (line) line.values[places.get(table.text("worker", row)) ?? -1] = figure.cells[row];
    }
    const firsts = found.map(({ first }) => first);
    const names = labelsOf(table, label ?? keysOf(table), firsts);
    return found.map(({ values }, i) => ({ name: names[i] || heading(figure.name), values }));
  }, [table, figure, props.rows]);
  return (
    <HeatMap workers={workers} rows={lines} format={formatFor(table, figure)} onPick={(worker) => select({ worker })} />
  );
}
