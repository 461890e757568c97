// What a compiler's traces tell: the costliest files, headers, templates and functions.
import { FigureTable, type Line } from "../../charts/figure_table";
import { rowOfGreatest, sumOf, sumsBy } from "../../data/sums";
import type { Table } from "../../data/table";
import { count, counted, duration, share, shortName } from "../../format";
import { Card, Legend } from "../../ui/parts";
import { NEUTRAL, SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { namesOfPath } from "./build_log";
import type { CardProps } from "./tables";
import { known, type Tile, tile } from "./wording";

const PARTS = [
  { name: "Headers", colour: SERIES[0], column: "headers_ns" },
  { name: "Templates outside headers", colour: SERIES[1], column: "templates_ns" },
  { name: "Back end", colour: SERIES[2], column: "backend_ns" },
];
const REST = { name: "Other", colour: NEUTRAL };

/** All but the first are of the whole build, whichever file is picked. */
export const COMPILER_TABLES = ["compilations", "headers", "include_chains", "template_families", "compiled_functions"];

type ListProps = CardProps & { isBrief: boolean };

const mostOf = (isBrief: boolean) => (isBrief ? 5 : 10);

export function compilerTiles({ tables: { compilations } }: CardProps): Tile[] {
  return tile(
    "Compiler",
    sumOf(compilations, "total_ns"),
    duration,
    `for ${counted(sumOf(compilations, "files"), "file")}`,
  );
}

function fileLine(table: Table, rows: number[], whole: number): Pick<Line, "bar" | "figures"> {
  const total = sumOf(table, "total_ns", rows);
  const times = PARTS.map(({ column }) => sumOf(table, column, rows));
  const rest = times.reduce((left, time) => left - (time || 0), total);
  return {
    bar: [...times.map((time, i): [number, string] => [time, PARTS[i].colour]), [rest, REST.colour]],
    figures: [duration(total), known(total / whole, share), ...times.map((time) => known(time, duration))],
  };
}

export function Files({
  route,
  worker,
  tables: { compilations: own },
  each: { compilations: all },
  isBrief,
}: ListProps) {
  if (!own) return null;
  const whole = sumOf(own, "total_ns");
  const files = all && !worker && all.rowCount > 1 ? sumsBy(all, "worker", "total_ns").slice(0, mostOf(isBrief)) : [];
  const lines: Line[] = [
    { label: worker || "All files", ...fileLine(own, own.rows(), whole) },
    ...files.flatMap(({ key, rows }) =>
      all
        ? [{ ...namesOfPath(key), ...fileLine(all, rows, whole), href: route.with({ worker: key }), isPart: true }]
        : [],
    ),
  ];
  const shares = PARTS.map((part) => ({
    ...part,
    name: `${part.name} ${known(sumOf(own, part.column) / whole, share)}`,
  }));
  return (
    <Card
      title="Compiler time"
      about={files.length ? "Of all files, and of the costliest." : undefined}
      tools={
        isBrief ? (
          <a href={route.to("build")}>The whole build</a>
        ) : (
          <a href={tableAddress(route, "compilations")}>All</a>
        )
      }
    >
      <FigureTable heads={["Total", "Share", "Headers", "Templates", "Back end"]} lines={lines} />
      <Legend items={[...shares, REST]} />
    </Card>
  );
}

/** As an #include has it, if it is in a folder of that name; or else with its last folder. */
function headerName(path: string): string {
  const included = /.*\/include\/(?:c\+\+\/[^/]+\/|[^/]*-linux-[^/]*\/)*(.+)/.exec(path)?.[1];
  return included ? `<${included}>` : path.split("/").slice(-2).join("/");
}

/** The headers through which most time reaches this one. */
function chainTo(chains: Table | undefined, header: string): string {
  const paths = chains?.column("path")?.cells ?? [];
  const rows = chains?.rows((row) => paths[row] > 0 && chains.leafName(paths[row]) === header);
  if (!chains || !rows?.length) return "";
  const above = chains.pathNames(paths[rowOfGreatest(chains, "self_ns", rows)]).slice(0, -1);
  return above.length ? `through ${above.map(headerName).join(" › ")}` : "";
}

const LISTS = {
  headers: {
    title: "Costly headers",
    figure: "charged_ns",
    colour: PARTS[0].colour,
    about: "A library header counts with all that it includes.",
  },
  template_families: {
    title: "Costly templates",
    figure: "total_ns",
    colour: PARTS[1].colour,
    about: "Summed over their arguments.",
  },
  compiled_functions: {
    title: "Costly functions",
    figure: "total_ns",
    colour: PARTS[2].colour,
    about: "In the back end.",
  },
};

export function Costly({ name, route, worker, tables, each, isBrief }: ListProps & { name: keyof typeof LISTS }) {
  const { title, figure, colour, about } = LISTS[name];
  const table = tables[name];
  if (!table) return null;
  const whole = sumOf(worker ? each.compilations : tables.compilations, "total_ns");
  const lines = sumsBy(table, "name", figure)
    .slice(0, mostOf(isBrief))
    .map(({ key, rows, sum }): Line => ({
      ...(name === "headers"
        ? { label: headerName(key), title: key, note: chainTo(tables.include_chains, key) }
        : { label: shortName(key), title: key }),
      href: tableAddress(route, name, { filter: key.slice(0, 300) }),
      bar: [[sum, colour]],
      figures: [duration(sum), known(sum / whole, share), count(sumOf(table, "files", rows))],
    }));
  return lines.length ? (
    <Card
      title={title}
      about={`${about} Shares are of the compiler's time for all files.`}
      tools={<a href={tableAddress(route, name, { sort: `-${figure}`, by: figure })}>All</a>}
    >
      <FigureTable heads={["Time", "Share", "Files"]} lines={lines} />
    </Card>
  ) : null;
}
