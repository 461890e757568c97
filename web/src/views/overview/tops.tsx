// The largest rows of the whole trace: spans, functions, regions and the like.
import { useMemo } from "preact/hooks";
import { FigureTable, type Line } from "../../charts/figure_table";
import { keysOf, labelsOf } from "../../charts/labels";
import { figuresOf, formatFor } from "../../charts/ranking";
import { sorted } from "../../data/order";
import type { Run } from "../../data/run";
import { sumOf } from "../../data/sums";
import type { Table } from "../../data/table";
import { count, heading, share, shortName } from "../../format";
import { Card } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import type { CardProps } from "../subjects/tables";
import { known } from "../subjects/wording";
import { CHARTS } from "../topics";

const TOP_ROWS = 8;

const TITLES: Record<string, string> = {
  kernels: "Top kernels",
  operators: "Top operators",
  functions: "Top functions",
  library_calls: "Library calls",
  threads: "Threads",
  run_regions: "Top regions of the run phase",
  spans: "Top spans",
  balance: "Top regions",
};

/** Those whose rows add up to a whole. */
const ADD_UP = ["kernels", "operators", "functions", "threads", "spans"];

const OF_SAMPLES = ["functions", "library_calls", "threads"];

/** With those of a step there are two lists or more. A build and a snapshot have cards of their own instead. */
export function topTablesOf(run: Run): string[] {
  if (run.has("build", "compilations", "segments")) return [];
  const ofStep = ["step_kernels", "step_operators"].filter((name) => run.has(name));
  const names = Object.keys(TITLES).filter((name) => run.has(name) && !ofStep.includes(`step_${name}`));
  const isAlways = (name: string) => OF_SAMPLES.includes(name) || name === "spans";
  return names.filter((name, place) => place + ofStep.length < 2 || (isAlways(name) && !run.has("kernels")));
}

export function Top({ table, run, route, worker }: CardProps & { table: Table }) {
  const { name } = table.about;
  const chart = CHARTS.get(name);
  const figure = useMemo(() => figuresOf(table, chart?.kind === "ranking" ? chart.figures : []).at(0), [table]);
  const rows = useMemo(
    () =>
      figure &&
      sorted(
        table,
        table.rows((row) => figure.cells[row] > 0),
        figure,
        true,
      ).slice(0, TOP_ROWS),
    [table],
  );
  if (!figure || !rows || (name === "threads" && table.rowCount < 2)) return null;
  const format = formatFor(table, figure);
  const whole = ADD_UP.includes(name) ? sumOf(table, figure.name) : NaN;
  const naming = ["name", "callee"].find((each) => table.column(each));
  const labels = labelsOf(table, naming ? [naming] : keysOf(table), rows);
  const nameOf = (row: number) => table.text(naming ?? "name", row);
  const lines = rows.map((row, place): Line => ({
    label: naming === "callee" ? shortName(nameOf(row)) : labels[place],
    title: nameOf(row) || table.text("path", row) || undefined,
    note: table.text("caller", row) && `called by ${table.text("caller", row)}`,
    href: tableAddress(route, name, { filter: nameOf(row).slice(0, 300) }),
    bar: [[figure.cells[row], SERIES[0]]],
    figures: [
      format(figure.cells[row]),
      known(naming === "callee" ? table.number("total_pct", row) / 1e4 : figure.cells[row] / whole, share),
      figure.name === "self_ns" ? known(table.number("total_ns", row), format) : "",
      figure.name === "self" ? known(table.number("total_pct", row) / 1e4, share) : "",
      known(table.number("calls", row), count),
    ],
  }));
  const isSum = !worker && run.listing(name)?.hasMerged;
  return (
    <Card
      title={TITLES[name]}
      about={`By ${heading(figure.name).toLowerCase()} ${figure.type === "duration" ? "time" : "weight"}${run.has("step_means") ? " in the whole trace" : ""}${isSum ? ", summed over the workers" : ""}.`}
      tools={<a href={tableAddress(route, name)}>All</a>}
    >
      <FigureTable heads={[heading(figure.name), "Share", "Total", "With callees", "Calls"]} lines={lines} />
    </Card>
  );
}
