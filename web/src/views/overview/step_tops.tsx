// The largest kernels, operators and kinds of op of a typical step, on one worker or device.
import { FigureTable, type Line } from "../../charts/figure_table";
import { sumOf, sumsBy, totalOf } from "../../data/sums";
import { duration, share, shortName } from "../../format";
import { Card } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { launcherOf } from "../subjects/classes";
import type { CardProps, Tables } from "../subjects/tables";
import { joined, known, rate, stepScope } from "../subjects/wording";

const TOP_ROWS = 8;

interface List {
  title: string;
  name: string;
  key: string;
  /** The first of these that has any time gives the order. */
  figures: string[];
  noteOf?: (tables: Tables, text: string) => string;
}

const LISTS: List[] = [
  {
    title: "Top operators",
    name: "step_operators",
    key: "name",
    figures: ["device_self_ns", "host_self_ns"],
    noteOf: originOf,
  },
  { title: "Top kinds of op", name: "step_categories", key: "category", figures: ["self_ns"] },
  {
    title: "Top kernels",
    name: "step_kernels",
    key: "name",
    figures: ["step_ns"],
    noteOf: (tables, kernel) => launcherOf(tables.kernel_details, kernel),
  },
];

export const STEP_TOP_TABLES = [...LISTS.map(({ name }) => name), "hlo_ops", "scopes", "kernel_details"];

/** What a compiled op such as `fusion.123` is, and where in the program it comes from. */
function originOf({ hlo_ops: ops }: Tables, name: string): string {
  const op = ops?.where("name", name);
  if (!op?.rowCount) return "";
  const category = op.text("category", 0);
  return joined(
    op.text("source", 0).replace(/.*\//, ""),
    op.text("scope", 0) || (!name.includes(category) && category),
  );
}

/** On a TPU the kernels are the ops again, without the module in their names. */
function repeatsOperators({
  tables: { step_kernels: kernels, step_operators: operators, step_categories: kinds },
}: CardProps) {
  if (!kernels || !operators || !kinds) return false;
  const ops = new Set(operators.rows().map((row) => operators.text("name", row).replace(/.*\//, "")));
  return sumsBy(kernels, "name", "step_ns")
    .slice(0, TOP_ROWS)
    .every(({ key }) => ops.has(key));
}

function Top({ list: { title, name, key, figures, noteOf }, ...props }: CardProps & { list: List }) {
  const { route, tables } = props;
  const table = tables[name];
  const figure = figures.find((each) => sumOf(table, each) > 0);
  if (!table || !figure) return null;
  const { workers, devices, steps, words } = stepScope(props);
  const isHost = figure === "host_self_ns";
  const sharers = isHost ? workers : devices;
  const sums = sumsBy(table, key, figure);
  const whole = totalOf(sums);
  const lines = sums.slice(0, TOP_ROWS).map(({ key: text, rows, sum }): Line => {
    const calls = sumOf(table, "calls", rows);
    return {
      label: shortName(text),
      title: text,
      note: noteOf?.(tables, text),
      href: tableAddress(route, name, { filter: text.slice(0, 300) }),
      bar: [[sum, SERIES[isHost ? 2 : 0]]],
      figures: [
        duration(Math.floor(sum / sharers)),
        share(sum / whole),
        isHost ? "" : known(Math.floor(sumOf(table, "host_self_ns", rows) / workers) || NaN, duration),
        known(Math.floor(sumOf(table, "total_ns", rows) / calls), duration),
        known(calls / steps / sharers, rate),
      ],
    };
  });
  return (
    <Card
      title={title}
      about={`By ${isHost ? "host" : "device"} time ${words(sharers)}.`}
      tools={<a href={tableAddress(route, name, isHost ? { sort: `-${figure}` } : {})}>All</a>}
    >
      <FigureTable heads={[isHost ? "Self" : "Device", "Share", "Host", "Each", "Calls"]} lines={lines} />
    </Card>
  );
}

/** Where in the program the devices' time goes, if it names more than one scope. */
function Scopes({ route, tables: { scopes }, ...props }: CardProps) {
  const sums = scopes ? sumsBy(scopes, "path", "self_ns") : [];
  if (!scopes || sums.length < 2) return null;
  const whole = totalOf(sums);
  const lines = sums.slice(0, TOP_ROWS).map(({ rows, sum }): Line => {
    const names = scopes.pathNames(scopes.number("path", rows[0]));
    return {
      label: names.slice(-2).join("/"),
      title: names.join("/"),
      note: names.slice(0, -2).join("/"),
      href: tableAddress(route, "scopes", { filter: names.join(";").slice(0, 300) }),
      bar: [[sum, SERIES[0]]],
      figures: [duration(sum), share(sum / whole)],
    };
  });
  const isSum = !props.worker && props.run.workerNames.length > 1;
  return (
    <Card
      title="Top scopes"
      about={`By device time in the whole trace, summed over ${isSum ? "all workers'" : "the"} devices.`}
      tools={<a href={tableAddress(route, "scopes")}>All</a>}
    >
      <FigureTable heads={["Self", "Share"]} lines={lines} />
    </Card>
  );
}

export function StepTops(props: CardProps) {
  const lists = repeatsOperators(props) ? LISTS.filter(({ name }) => name !== "step_kernels") : LISTS;
  return (
    <>
      {lists.map((list) => (
        <Top {...props} list={list} />
      ))}
      <Scopes {...props} />
    </>
  );
}
