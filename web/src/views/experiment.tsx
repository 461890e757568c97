// An experiment: its verdicts, and for one metric each subject's distribution, the comparisons and the drift.
import { useMemo } from "preact/hooks";
import { Curves } from "../charts/curves";
import type { Run } from "../data/run";
import { type Column, Table } from "../data/table";
import { counted, duration, type Format, greatest, least, real, ticks, tickText } from "../format";
import { select } from "../route";
import { Grid } from "../ui/grid";
import { useLoaded, useSize } from "../ui/hooks";
import { Await, Card, Picker } from "../ui/parts";
import { seriesColour } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";
import { ChangeBars } from "./change_bars";
import type { ViewProps } from "./context";
import { formatIn, isCounted, Scope, VerdictChip, Verdicts } from "./verdicts";

const MEASURE = ["profiler", "metric"];
const SUBJECT = ["worker", "device", "subject", "browser"];
const ROW = 58;

interface Subject {
  name: string;
  colour: string;
  /** Its row of `metrics`. */
  row: number;
  points: { position: number; value: number; isOutlier: boolean }[];
}

const ofMeasure = (table: Table, measure: string) => table.pick(table.groups(MEASURE).get(measure) ?? []);

/** Such a run has nothing for the overview of traces. */
export const isOnlyExperiment = (run: Run): boolean =>
  run.has("runs") &&
  [...run.workers.groups(["format"]).keys()].every((format) => ["experiment", "android-runner"].includes(format));

/** The columns of `metrics` that are in the metric's unit. */
const IN_UNIT = /^(median|mean.*|stddev|min|max|q\d+|mad)$/;

/** The rows of one metric, whose values can then be shown as times or sizes. */
function withUnits(metrics: Table): Table {
  const unit = metrics.text("unit", 0);
  const type = unit === "ns" ? "duration" : unit === "bytes" ? "bytes" : "real";
  const columns = metrics.columns.map((column): Column => (IN_UNIT.test(column.name) ? { ...column, type } : column));
  return new Table(metrics.about, metrics.rowCount, columns, metrics.texts);
}

function subjectsOf(metrics: Table, runs: Table): Subject[] {
  const varying = SUBJECT.filter((name) => metrics.groups([name]).size > 1);
  const rowsOf = runs.groups(SUBJECT);
  return [...metrics.groups(SUBJECT)].map(([key, [row]], i) => ({
    name: (varying.length ? varying : ["subject"]).map((name) => metrics.text(name, row)).join(" · "),
    colour: seriesColour(i),
    row,
    points: (rowsOf.get(key) ?? [])
      .filter((each) => isCounted(runs, each))
      .filter((each) => !Number.isNaN(runs.number("value", each)))
      .map((each, place) => ({
        position: runs.number("position", each) || place + 1,
        value: runs.number("value", each),
        isOutlier: runs.number("outlier", each) === 1,
      })),
  }));
}

function Distributions({ subjects, metrics, format }: { subjects: Subject[]; metrics: Table; format: Format }) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const values = subjects.flatMap(({ points, row }) => [
    ...points.map(({ value }) => value),
    metrics.number("mean_low", row),
    metrics.number("mean_high", row),
  ]);
  const margin = (greatest(values) - least(values)) * 0.04 || Math.abs(greatest(values)) * 0.1 || 1;
  const [low, high, height] = [least(values) - margin, greatest(values) + margin, subjects.length * ROW];
  const x = (value: number) => 20 + ((value - low) / (high - low)) * Math.max(width - 40, 0);
  return (
    <div ref={box} class="plot">
      <svg
        class="distributions"
        width={width}
        height={height + 24}
        role="img"
        aria-label="The distribution of each subject. The table has the same figures."
      >
        {ticks(low, high, width / 110).map((mark) => (
          <g class="tick">
            <line x1={x(mark)} x2={x(mark)} y2={height} />
            <text x={x(mark)} y={height + 16}>
              {tickText(format, mark)}
            </text>
          </g>
        ))}
        {subjects.map(({ name, colour, row, points }, i) => {
          const [q25, median, q75, from, mean, to] = ["q25", "median", "q75", "mean_low", "mean", "mean_high"].map(
            (column) => metrics.number(column, row),
          );
          const rows: [string, string][] = [
            ["Median", format(median)],
            ["Quartiles", `${format(q25)} to ${format(q75)}`],
            ["Mean", format(mean)],
          ];
          const failed = metrics.number("failed", row);
          const figures = points.length
            ? `median ${format(median)} · ${counted(points.length, "run")}${failed ? `, and ${failed} failed` : ""}`
            : "no run succeeded";
          if (from <= to) rows.push(["Its 95% interval", `${format(from)} to ${format(to)}`]);
          return (
            <g
              class="subject"
              transform={`translate(0 ${i * ROW})`}
              onPointerLeave={hideTip}
              onPointerMove={(event) => showTip(event, points.length ? { title: name, rows } : undefined)}
            >
              <rect width={width} height={ROW} fill="transparent" />
              <text y={13}>
                {name} <tspan>{figures}</tspan>
              </text>
              {q25 <= q75 && (
                <rect x={x(q25)} y={20} width={x(q75) - x(q25)} height={24} rx={3} fill={colour} opacity={0.2} />
              )}
              {points.map(({ value, isOutlier }, place) => (
                <circle
                  cx={x(value)}
                  cy={24 + ((place * 0.618) % 1) * 16}
                  r={3}
                  stroke={colour}
                  fill={isOutlier ? "none" : colour}
                  fill-opacity={0.6}
                />
              ))}
              {q25 <= q75 && <path d={`M${x(median)} 19v26`} />}
              {from <= to && <path class="interval" d={`M${x(from)} 47v6m0 -3H${x(to)}m0 -3v6M${x(mean)} 48v4`} />}
            </g>
          );
        })}
      </svg>
    </div>
  );
}

/** No more digits than runs can give, and enough to tell it from 1. */
const rough = (ratio: number) => real(Number(ratio.toPrecision(Math.abs(ratio - 1) < 0.1 ? 4 : 3)));

function Comparisons({ table }: { table: Table }) {
  const direction = { higher: " Higher is better.", lower: " Lower is better." }[table.text("better", 0)] ?? "";
  return (
    <Card
      title="Comparisons"
      about={`Of ${table.text("metric", 0)}. A ratio is of the medians, with its 95% interval; p allows for the number of comparisons.${direction}`}
    >
      <ul class="notices">
        {table.rows().map((row) => {
          const [ratio, low, high, p] = ["ratio", "ratio_low", "ratio_high", "p_adjusted"].map((name) =>
            table.number(name, row),
          );
          const figures = [
            ratio > 0 && `${rough(ratio)}×`,
            low <= high && `(${rough(low)} to ${rough(high)})`,
            p >= 0 && `p = ${p.toPrecision(2)}`,
          ];
          return (
            <li>
              <VerdictChip table={table} row={row} />
              <span>
                <b>
                  {SUBJECT.filter((name) => name === table.text("varies", row) || table.groups([name]).size > 1)
                    .map((name) => table.text(name, row))
                    .join(" · ")}
                </b>{" "}
                {table.text("outcome", row) ? `is ${table.text("outcome", row)} than` : "against"}{" "}
                {table.text("baseline", row)} <span class="muted">{figures.filter(Boolean).join(" ")}</span>
              </span>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Causes({ table }: { table: Table }) {
  return (
    <>
      {[...table.groups(["worker", "subject", "baseline", "profiler"]).values()].map((rows) => {
        const [subject, baseline, profiler] = ["subject", "baseline", "profiler"].map((name) =>
          table.text(name, rows[0]),
        );
        const isMixed = rows.some((row) => table.text("kind", row) !== table.text("kind", rows[0]));
        const changes = rows.map((row) => {
          const [before, after, change, noise] = ["baseline_ns", "subject_ns", "change_ns", "noise_ns"].map((name) =>
            table.number(name, row),
          );
          const kind = isMixed ? table.text("kind", row) : undefined;
          return { name: table.text("name", row), kind, before, after, change, noise };
        });
        return (
          <Card
            title={`Where the time differs: ${subject} against ${baseline}`}
            about={
              profiler === "stacks"
                ? "Each function's own time in a run, from the sampled stacks."
                : "Self time in a run or, where the traces mark steps, in a step."
            }
          >
            <ChangeBars changes={changes} format={duration} sides={[baseline, subject]} />
          </Card>
        );
      })}
    </>
  );
}

type Tables = Partial<Record<string, Table>> & { runs: Table };

function Measure({ tables, route }: ViewProps & { tables: Tables & { metrics: Table } }) {
  const measures = [...tables.metrics.groups(MEASURE).keys()];
  const measure = measures.find((each) => each === route.get("metric")) ?? measures[0];
  const { metrics, subjects, curves } = useMemo(() => {
    const metrics = withUnits(ofMeasure(tables.metrics, measure));
    const subjects = subjectsOf(metrics, ofMeasure(tables.runs, measure));
    return {
      metrics,
      subjects,
      curves: subjects.map(({ points, ...subject }) => ({
        ...subject,
        points: points.map(({ position, value }): [number, number] => [position, value]),
      })),
    };
  }, [tables, measure]);
  const format = formatIn(metrics.text("unit", 0));
  const comparisons = tables.comparisons && ofMeasure(tables.comparisons, measure);
  const picker = (
    <Picker
      label="Metric"
      value={measure}
      options={measures.map((each) => [each, each])}
      onChange={(metric) => select({ metric })}
    />
  );
  return (
    <>
      {route.get("metric") && route.get("metric") !== measure && (
        <p class="banner">This experiment has no metric {route.get("metric")}, so the first is shown.</p>
      )}
      <Card
        title="Distributions"
        about="A point for each run, hollow for an outlier. The box spans the quartiles around the median; the bracket is the mean's 95% interval."
        tools={picker}
      >
        <Distributions subjects={subjects} metrics={metrics} format={format} />
      </Card>
      {comparisons?.rowCount ? <Comparisons table={comparisons} /> : null}
      <Card
        title="Drift"
        about="Each value in the order in which the runs were made. A trend means that something else changed meanwhile."
      >
        <Curves
          curves={curves}
          formatX={(position) => (Number.isInteger(position) ? `run ${position}` : "")}
          formatY={format}
        />
      </Card>
      <Grid table={metrics} title="Statistics" mostRows={10} />
    </>
  );
}

export function Experiment(props: ViewProps) {
  const { run, worker } = props;
  const loaded = useLoaded(async () => {
    const [metrics, comparisons, causes, verdicts] = await Promise.all(
      ["metrics", "comparisons", "causes", "verdicts"].map(async (name) =>
        run.has(name) ? run.rows(name, worker) : undefined,
      ),
    );
    const tables = { runs: await run.rows("runs", worker), comparisons, causes, verdicts };
    return { ...tables, measured: metrics?.rowCount ? { ...tables, metrics } : undefined };
  }, [run, worker]);
  return (
    <Await loaded={loaded}>
      {({ runs, causes, verdicts, measured }) => (
        <>
          <Verdicts table={verdicts} hasCauses={Boolean(causes)} />
          <Scope runs={runs} />
          {causes && <Causes table={causes} />}
          {measured && <Measure {...props} tables={measured} />}
        </>
      )}
    </Await>
  );
}
