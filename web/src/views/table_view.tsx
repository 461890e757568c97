// A table with the chart that fits it.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { keysOf } from "../charts/labels";
import { figuresOf } from "../charts/ranking";
import type { Table } from "../data/table";
import { counted, heading } from "../format";
import { adjust, select } from "../route";
import { useArrangement } from "../ui/arrangement";
import { ArrangedGrid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, CutBanner, Segments } from "../ui/parts";
import { Steady } from "../ui/steady";
import type { ViewProps } from "./context";
import { type ChartProps, needsEach, TableChart } from "./table_chart";
import { type Chart, CHARTS } from "./topics";

/** Whether it opens with each worker's rows: as it does if merging would leave its chart without them. */
const opensSplit = (table: Table, { kind }: Chart) =>
  ["workers", "notices", "steps", "memory_at_peak"].includes(table.about.name) ||
  kind === "stack" ||
  (kind === "ranking" && !keysOf(table).length);

interface BodyProps extends ViewProps, Pick<ChartProps, "chart" | "combined" | "each"> {
  /** The one of the two that the grid has. */
  table: Table;
  tools: ComponentChildren;
}

function aboutRows({ table, run }: BodyProps): string {
  const workers = counted(run.workerNames.length, "worker");
  if (table.isMerged) return `${workers} merged, as each heading says.`;
  if (table.workerColumn || run.workerNames.length < 2) return "";
  return `Of all ${workers}.`;
}

function Body(props: BodyProps) {
  const { chart, table, route, tools } = props;
  const preferred = "figures" in chart ? chart.figures : undefined;
  const figures = useMemo(() => figuresOf(table, preferred), [table]);
  const named = (name = "") => figures.find((column) => column.name === name);
  const chosen = named(route.get("by")) ?? figures.at(0);
  const isRanking = chart.kind === "ranking";
  const opensRanked = isRanking && Boolean(preferred ?? (table.about.largestFirst || route.get("by")));
  const own = useArrangement(table, "", opensRanked ? chosen?.name : undefined);
  const figure = named(own.sortedBy?.name) ?? chosen;
  // Sorting by a name keeps the bars' figure.
  const setSort = (sort: string) => adjust({ sort, by: (named(sort.replace(/^-/, "")) ?? figure)?.name });
  const arrangement = isRanking ? { ...own, setSort } : own;
  return (
    <>
      {chart.kind === "none" || !figure ? (
        <Card title={heading(table.about.name)} about={table.about.help} class="bare" />
      ) : (
        <Steady arrangement={arrangement}>
          <TableChart {...props} arrangement={arrangement} figures={figures} figure={figure} />
        </Steady>
      )}
      <ArrangedGrid
        arrangement={arrangement}
        about={aboutRows(props)}
        tools={tools}
        mostRows={chart.kind === "none" ? 22 : 14}
      />
    </>
  );
}

export function TableView(props: ViewProps & { name: string }) {
  const { run, worker, route, name } = props;
  const listing = run.listing(name);
  const asked = route.get("rows");
  const loaded = useLoaded(async () => {
    const chart: Chart = CHARTS.get(name) ?? { kind: "ranking" };
    const combined = await run.combined(name, worker);
    const canSplit = combined.isMerged && listing?.hasRows === true;
    const isSplit = canSplit && (asked ? asked === "each" : opensSplit(combined, chart));
    // A table that is worked out from all workers is never merged.
    const wantsEach = isSplit || combined.isOfSeveral || (canSplit && needsEach(chart, combined));
    const each = wantsEach ? await run.rows(name) : undefined;
    return { chart, combined, each, table: (isSplit ? each : undefined) ?? combined, canSplit };
  }, [run, name, worker, asked]);
  return (
    <Await loaded={loaded}>
      {({ canSplit, ...tables }) => (
        <>
          {listing?.hasRows === false && (
            <p class="banner">This report had room only for the merged rows of this table.</p>
          )}
          <CutBanner cut={tables.combined.about.cut} />
          <Body
            key={tables.combined.about.name}
            {...props}
            {...tables}
            tools={
              canSplit && (
                <Segments
                  label="Rows"
                  value={tables.table.isMerged ? "merged" : "each"}
                  options={[
                    ["merged", "Merged"],
                    ["each", "Each worker"],
                  ]}
                  onChange={(rows) => select({ rows })}
                />
              )
            }
          />
        </>
      )}
    </Await>
  );
}
