// How much of each collective is hidden behind computation, and how much the step waits for.
import { FigureTable, type Line } from "../../charts/figure_table";
import { GroupedChart } from "../../charts/stacks";
import { meanOf, sumOf, sumsBy } from "../../data/sums";
import type { Table } from "../../data/table";
import { bytes, duration, share, shortName } from "../../format";
import { Card, Legend, Tiles } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { type CardProps, Nothing, type Wanted } from "./tables";
import { firstOf, joined, known, rate, STEP_TABLES, stepScope, type Tile, tile } from "./wording";

const [EXPOSED, HIDDEN] = [
  { name: "Exposed", colour: SERIES[1] },
  { name: "Hidden", colour: SERIES[4] },
];

export const OVERLAP_TABLES: Wanted = {
  tables: [...STEP_TABLES, "step_collectives", "groups", "distributed"],
  each: ["step_means", "step_collectives"],
};

/** What each process group is for. Ranks have many groups of one purpose, and these are shown as one. */
function purposesOf(groups: Table | undefined): Map<string, string> {
  const purposeOf = (table: Table, row: number) =>
    table.text("parallelism", row)
      ? `${table.text("parallelism", row)} parallel`
      : known(table.number("group_size", row), (size) => `among ${size} ranks`);
  const purposes = new Map(groups?.rows().map((row) => [groups.text("process_group", row), purposeOf(groups, row)]));
  purposes.delete("");
  return purposes;
}

const lettersOf = (name: string) => name.toLowerCase().replace(/[^a-z]/g, "");

export function hiddenTile({ tables: { step_gpu: gpu } }: CardProps): Tile[] {
  const all = meanOf(gpu, "communication_ns");
  return tile("Overlap", meanOf(gpu, "hidden_ns") / all, share, `of ${duration(all)} of communication is hidden`);
}

export function Collectives({ isBrief, ...props }: CardProps & { isBrief?: boolean }) {
  const { route, tables } = props;
  const table = tables.step_collectives;
  if (!table) return null;
  const purposes = purposesOf(tables.groups);
  const purposeOf = (row: number) => {
    const [name, type] = [table.text("name", row), table.text("type", row)];
    const isNamed = lettersOf(name).includes(lettersOf(type));
    return joined(!isNamed && type, purposes.get(table.text("process_group", row)));
  };
  const { workers, steps, words } = stepScope(props);
  const all = sumsBy(table, (row) => `${table.text("name", row)}\n${purposeOf(row)}`, "step_ns")
    .map((each) => ({ ...each, exposed: sumOf(table, "exposed_ns", each.rows) }))
    .sort((a, b) => b.exposed - a.exposed);
  const lines = all.slice(0, isBrief ? 4 : 30).map(({ rows, sum, exposed }): Line => {
    const [name, calls] = [table.text("name", rows[0]), sumOf(table, "calls", rows)];
    return {
      label: shortName(name),
      title: name,
      note: purposeOf(rows[0]),
      bar: [
        [exposed, EXPOSED.colour],
        [sum - exposed, HIDDEN.colour],
      ],
      figures: [
        duration(exposed / workers),
        duration((sum - exposed) / workers),
        share(1 - exposed / sum),
        rate(calls / workers / steps),
        known(sumOf(table, "bytes", rows) / calls, (size) => bytes(Math.round(size))),
      ],
    };
  });
  return (
    <Card
      title="Overlap by collective"
      about={`Their time ${words(workers)}. It is hidden while the worker computes, and exposed otherwise.${firstOf(lines.length, all.length)}`}
      tools={
        isBrief ? (
          <a href={route.to("distributed")}>By step and worker</a>
        ) : (
          <a href={tableAddress(route, "step_collectives")}>Table</a>
        )
      }
    >
      <FigureTable heads={["Exposed", "Hidden", "Hidden %", "Calls", "Size"]} lines={lines} />
      <Legend items={[EXPOSED, HIDDEN]} />
    </Card>
  );
}

export function Overlap(props: CardProps) {
  const { run, route, worker, tables, each } = props;
  if (!tables.step_collectives) return <Nothing worker={worker} what="collectives in its counted steps" />;
  const { workers, words, isMarked } = stepScope(props);
  const [all, hidden, step] = ["communication_ns", "hidden_ns", "total_ns"].map((name) =>
    meanOf(tables.step_gpu, name),
  );
  const isMany = !worker && run.workerNames.length > 1;
  return (
    <>
      {all > 0 && (
        <Tiles
          tiles={[
            ...tile("Communication", all, duration, words(workers)),
            ...tile(
              "Exposed",
              all - hidden,
              duration,
              `${share((all - hidden) / step)} of the ${isMarked ? "step" : "trace"}`,
            ),
            ...tile("Hidden", hidden, duration, `${share(hidden / all)} of the communication`),
          ]}
        />
      )}
      <Collectives {...props} />
      <div class="cards">
        {tables.distributed && tables.distributed.rowCount > 1 && (
          <Card
            title="By step"
            about={`Every step, counted or not.${isMany ? " The mean of the workers." : ""}`}
            tools={<a href={tableAddress(route, "distributed")}>Table</a>}
          >
            <GroupedChart
              table={tables.distributed}
              parts={["compute_ns", "overlap_ns", "communication_ns", "other_ns"]}
              by="step"
            />
          </Card>
        )}
        {isMany && each.step_collectives && (
          <Card
            title="By worker"
            about="All of its collectives. The rank with the least is often the one that the others wait for."
            tools={run.has("stragglers") && <a href={tableAddress(route, "stragglers")}>Stragglers</a>}
          >
            <GroupedChart table={each.step_collectives} parts={["exposed_ns", "hidden_ns"]} by="worker" />
          </Card>
        )}
      </div>
    </>
  );
}
