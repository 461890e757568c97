// The largest rows of a table by one figure, and the same rows worker by worker.
import { useMemo } from "preact/hooks";
import { sorted } from "../data/order";
import { type Column, isFigure, type Table } from "../data/table";
import { type Format, formatOf, formatOfUnit, heading, shortName } from "../format";
import { select } from "../route";
import { SERIES } from "../ui/theme";
import { Bars } from "./bars";
import { HeatMap } from "./heatmap";
import { keysOf, labelOf } from "./stacks";

const TOP_ROWS = 12;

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

const topRows = (table: Table, figure: Column) =>
  sorted(
    table,
    table.rows((row) => figure.cells[row] > 0),
    figure,
    true,
  ).slice(0, TOP_ROWS);

interface Props {
  table: Table;
  figure: Column;
  label?: string[];
}

function nameOf({ table, label }: Props, row: number): string {
  const names = label ?? keysOf(table);
  return names.length === 1
    ? labelOf(table, names, row)
    : names
        .map((name) => shortName(labelOf(table, [name], row)))
        .filter(Boolean)
        .join(" · ") || table.text("worker", row);
}

export function Ranking(props: Props & { most?: number; hrefOf?: (row: number) => string }) {
  const { table, figure, most, hrefOf } = props;
  const rows = useMemo(() => topRows(table, figure).slice(0, most), [table, figure]);
  const bars = rows.map((row) => ({ label: nameOf(props, row), values: [figure.cells[row]], href: hrefOf?.(row) }));
  return (
    <Bars bars={bars} series={[{ name: heading(figure.name), colour: SERIES[0] }]} format={formatFor(table, figure)} />
  );
}

/** `table` is the merged one, which picks the rows, and `each` has every worker's. */
export function RankingByWorker(props: Props & { each: Table; workers: string[] }) {
  const { table, figure, each, workers } = props;
  const rows = useMemo(() => {
    const keys = keysOf(table).filter((name) => name !== "worker");
    const groups = each.groups(keys);
    const places = new Map(workers.map((name, place) => [name, place]));
    const cells = each.column(figure.name)?.cells ?? [];
    return topRows(table, figure).map((top) => {
      const values = new Float64Array(workers.length).fill(NaN);
      const [key] = table.pick([top]).groups(keys).keys();
      for (const row of groups.get(key) ?? []) values[places.get(each.text("worker", row)) ?? -1] = cells[row];
      return { name: nameOf(props, top), values };
    });
  }, [table, figure, each]);
  return (
    <HeatMap workers={workers} rows={rows} format={formatFor(table, figure)} onPick={(worker) => select({ worker })} />
  );
}
