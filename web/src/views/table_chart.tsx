// The chart above a table. It has the table's rows, in their order, and says whose its figures are.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { ComponentsChart } from "../charts/components";
import { Curves } from "../charts/curves";
import { keysOf, labelOf } from "../charts/labels";
import { formatFor, Ranking, RankingByWorker, TOP_ROWS } from "../charts/ranking";
import { GroupedChart, StackChart } from "../charts/stacks";
import { matching } from "../data/filter";
import { blankName, blankNotes, extentOf, scopeOf } from "../data/meaning";
import { type Column, isFigure, type Table } from "../data/table";
import { FlameGraph } from "../flame/graph";
import { Tree } from "../flame/tree";
import { bytes, counted, formatOf, heading } from "../format";
import { adjust, select } from "../route";
import type { Arrangement } from "../ui/arrangement";
import { Card, Picker } from "../ui/parts";
import { seriesColour } from "../ui/theme";
import type { ViewProps } from "./context";
import type { Chart } from "./topics";

const MOST_CURVES = 10;

export interface ChartProps extends ViewProps {
  chart: Chart;
  /** Of the grid below. */
  arrangement: Arrangement;
  /** Those that the chart could show, the preferred ones first, and the one that it does. */
  figures: Column[];
  figure: Column;
  /** The picked worker's rows, or the merged ones. */
  combined: Table;
  /** Every worker's own, where the chart or the reader wants those. */
  each?: Table;
}

type PropsOf<Kind> = ChartProps & { chart: Extract<Chart, { kind: Kind }> };

/** What a figure is summed or averaged over. */
const scopeIn = ({ run }: ViewProps, table: Table, figure: Column) =>
  [
    extentOf(table, figure),
    run.workerNames.length > 1 && scopeOf(table, figure, counted(run.workerNames.length, "worker")),
  ]
    .filter(Boolean)
    .join(" ");

/** The rows of a table that pass the grid's filter, in the table's own order. */
const useFiltered = (table: Table, { filter }: Arrangement) =>
  useMemo(() => (filter ? table.pick(matching(table, table.rows(), filter)) : table), [table, filter]);

interface FrameProps {
  arrangement: Arrangement;
  title?: string;
  /** Sentences about what is drawn. */
  says: (string | false)[];
  isEmpty?: boolean;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

function Frame({
  arrangement: { table, rows, filter },
  title,
  says,
  isEmpty = !rows.length,
  tools,
  children,
}: FrameProps) {
  const { name, help } = table.about;
  const sentences = [...says, filter && `${isEmpty ? "No row has" : "Only the rows with"} “${filter}”.`];
  return (
    <Card title={title ?? heading(name)} about={title ? undefined : help} tools={tools}>
      {!isEmpty && children}
      <p class="caption">{sentences.filter(Boolean).join(" ")}</p>
    </Card>
  );
}

function RankingCard(props: PropsOf<"ranking">) {
  const { chart, arrangement, figures, figure, each, run } = props;
  const { table, rows, sort } = arrangement;
  const options = figures.map((column) => [column.name, heading(column.name)] as const);
  const shown = useMemo(() => {
    const first = rows.slice(0, TOP_ROWS);
    // Where the largest are first, those with nothing are not worth a line.
    const some = first.filter((row) => figure.cells[row]);
    return sort === `-${figure.name}` && some.length ? some : first;
  }, [rows, figure]);
  const isMap = table === each && !table.workerColumn?.isKey && keysOf(table).length > 0;
  const says = [
    isMap
      ? `Each worker's “${heading(figure.name)}”, for the rows that come first in the table.`
      : shown.length < rows.length && `The first ${shown.length} of ${counted(rows.length, "row")}.`,
    scopeIn(props, table, figure),
    !isMap && figure.type === "percent" && "A full bar is 100%.",
    ...blankNotes(table, shown),
  ];
  const picker = (
    <Picker
      label="Largest by"
      value={figure.name}
      options={options}
      onChange={(by) => adjust({ by, sort: `-${by}` })}
    />
  );
  return (
    <Frame arrangement={arrangement} says={says} tools={options.length > 1 && picker}>
      {isMap ? (
        <RankingByWorker table={table} rows={rows} workers={run.workerNames} figure={figure} label={chart.label} />
      ) : (
        <Ranking table={table} rows={shown} figure={figure} label={chart.label} />
      )}
    </Frame>
  );
}

function StackCard(props: PropsOf<"stack">) {
  const { chart, arrangement, figure } = props;
  const { table, rows, sortedBy } = arrangement;
  // Streams come busiest first, which is no ranking of workers.
  const isRanked = sortedBy && isFigure(sortedBy) && (props.route.get("sort") !== "" || !table.column("stream"));
  return (
    <Frame arrangement={arrangement} says={[scopeIn(props, table, table.column(chart.parts[0]) ?? figure)]}>
      <StackChart table={table} rows={rows} parts={chart.parts} label={chart.label} isRanked={isRanked} />
    </Frame>
  );
}

function StepsCards(props: PropsOf<"steps">) {
  const { chart, arrangement, combined, each, figure } = props;
  const part = combined.column(chart.parts[0]) ?? figure;
  const isSummed = part.merge === "sum";
  const own = useFiltered(each ?? combined, arrangement);
  // Merged means are the table's own figures. Merged sums would make a step as long as all workers' together.
  const steps = each && combined.isMerged && !isSummed && !arrangement.filter ? combined : own;
  const overlap = isSummed && "Calls that run side by side all count.";
  const scope = each ? "Each step is the mean over the workers that have it." : scopeIn(props, combined, part);
  const isEmpty = !own.rowCount;
  return (
    <div class={each ? "pair" : "contents"}>
      <Frame arrangement={arrangement} says={[scope, overlap, ...blankNotes(own, own.rows())]} isEmpty={isEmpty}>
        <GroupedChart table={steps} parts={chart.parts} by="step" />
      </Frame>
      {each && (
        <Frame
          arrangement={arrangement}
          title="By worker"
          says={[`Each worker's mean over its ${each.column("counted") ? "counted " : ""}steps.`]}
          isEmpty={isEmpty}
        >
          <GroupedChart table={own} parts={chart.parts} by="worker" />
        </Frame>
      )}
    </div>
  );
}

function CurvesCard({ chart, arrangement, figures, run, worker }: PropsOf<"curves">) {
  const all = useFiltered(arrangement.table, arrangement);
  const columns = figures.filter(({ name }) => chart.figures.includes(name));
  const first = all.rowCount ? all.text("worker", 0) : "";
  const { curves, groupCount } = useMemo(() => {
    const table = all.where("worker", first);
    const keys = keysOf(table).filter((name) => name !== "worker" && name !== "time_ns");
    const groups = [...table.groups(keys).values()];
    const curves = groups
      .slice(0, MOST_CURVES)
      .flatMap((rows, group) =>
        columns
          .filter(({ name }) => rows.some((row) => table.number(name, row) > 0))
          .map(({ name }, i) => ({
            name: `${labelOf(table, keys, rows[0])} ${heading(name.replace(/_bytes$/, "")).toLowerCase()}`,
            colour: seriesColour(group),
            dashed: i > 0,
            points: rows.map((row): [number, number] => [table.number("time_ns", row), table.number(name, row)]),
          })),
      );
    return { curves, groupCount: groups.length };
  }, [all]);
  const says = [
    !worker && first !== "" && run.workerNames.length > 1 && `Of ${first} alone; pick a worker for another.`,
    groupCount > MOST_CURVES && `The first ${MOST_CURVES} of ${groupCount}; filter the rows for others.`,
  ];
  return (
    <Frame arrangement={arrangement} says={says}>
      {columns.length > 0 && (
        <Curves curves={curves} levels formatX={formatOf("time")} formatY={formatOf(columns[0].type)} />
      )}
    </Frame>
  );
}

function TreeChart({ table, figure, route }: Pick<ChartProps, "figure" | "route"> & { table: Table }) {
  const tree = useMemo(() => {
    const made = new Tree("all");
    made.add(table, figure.name, made.self);
    // Rows without a path would be an unexplained gap.
    const path = table.column("path");
    const blank = path && blankName(table, path);
    if (blank && made.self[0]) [made.self[made.child(0, blank)], made.self[0]] = [made.self[0], 0];
    return made.sum();
  }, [table, figure]);
  return (
    <div class="scrolls">
      <FlameGraph
        label={table.about.help}
        tree={tree}
        format={formatFor(table, figure)}
        zoomed={tree.find(route.all("at"))}
        onZoom={(node) => select({ at: tree.pathTo(node) })}
      />
    </div>
  );
}

function TreeCard(props: PropsOf<"tree">) {
  const { arrangement, combined, figures, route } = props;
  const table = useFiltered(combined, arrangement);
  return (
    <Frame arrangement={arrangement} says={[scopeIn(props, combined, figures[0])]} isEmpty={!table.rowCount}>
      <TreeChart table={table} figure={figures[0]} route={route} />
    </Frame>
  );
}

/** Each device of each worker has a peak of its own, at a time of its own, so one is drawn at a time. */
function PeakCard(props: PropsOf<"tree">) {
  const { arrangement, combined, each, figures, route, run } = props;
  const [all, { name }] = [each ?? combined, figures[0]];
  const peaks = useMemo(() => {
    const highest = new Map<string, { rows: number[]; size: number }>();
    for (const rows of all.groups(["worker", "device"]).values()) {
      const size = rows.reduce((sum, row) => sum + (all.number(name, row) || 0), 0);
      const device = all.text("device", rows[0]);
      if (size > (highest.get(device)?.size ?? -Infinity)) highest.set(device, { rows, size });
    }
    return [...highest].sort(([, a], [, b]) => b.size - a.size);
  }, [all]);
  const [device, peak] = peaks.find(([each]) => each === route.get("device")) ?? peaks.at(0) ?? ["", undefined];
  const own = useMemo(() => all.pick(peak?.rows ?? []), [peak]);
  const table = useFiltered(own, arrangement);
  const owner = own.text("worker", 0);
  const says = [
    `The peak of ${device}${owner && run.workerNames.length > 1 ? ` on ${owner}` : ""}, ${bytes(peak?.size ?? 0)}.`,
    each ? "No other worker's is higher; pick a worker for its own." : scopeIn(props, all, figures[0]),
  ];
  const picker = (
    <Picker
      label="Device"
      value={device}
      options={peaks.map(([each, { size }]) => [each, `${each} · ${bytes(size)}`])}
      onChange={(picked) => select({ device: picked, at: undefined })}
    />
  );
  return (
    <Frame arrangement={arrangement} says={says} isEmpty={!table.rowCount} tools={peaks.length > 1 && picker}>
      <TreeChart table={table} figure={figures[0]} route={route} />
    </Frame>
  );
}

function ComponentsCard(props: ChartProps) {
  const { arrangement, figure } = props;
  const { table, rows } = arrangement;
  const hasGroups = !Number.isNaN(table.number("group", 0));
  // A group's bar is whole if any of its components passes the filter.
  const groups = useMemo(() => {
    const keyOf = (row: number) => table.text(hasGroups ? "group" : "component", row);
    const members = table.groups([hasGroups ? "group" : "component"]);
    return table.pick([...new Set(rows.map(keyOf))].flatMap((key) => members.get(key) ?? []));
  }, [rows]);
  return (
    <Frame arrangement={arrangement} says={[hasGroups && scopeIn(props, table, figure)]}>
      <ComponentsChart table={groups} />
    </Frame>
  );
}

/** Whether the chart is drawn from every worker's own rows, whichever the grid has. */
export const needsEach = (chart: Chart, table: Table): boolean => chart.kind === "steps" || isOfPeaks(chart, table);

const isOfPeaks = (chart: Chart, table: Table) => chart.kind === "tree" && table.column("device") !== undefined;

export function TableChart({ chart, ...props }: ChartProps) {
  switch (chart.kind) {
    case "ranking":
      return <RankingCard {...props} chart={chart} />;
    case "stack":
      return <StackCard {...props} chart={chart} />;
    case "steps":
      return <StepsCards {...props} chart={chart} />;
    case "curves":
      return <CurvesCard {...props} chart={chart} />;
    case "tree":
      return isOfPeaks(chart, props.combined) ? (
        <PeakCard {...props} chart={chart} />
      ) : (
        <TreeCard {...props} chart={chart} />
      );
    case "components":
      return <ComponentsCard {...props} chart={chart} />;
    case "none":
      return null;
  }
}
