// What a build tool's log tells: the jobs over time, the chain that set the build's length, and the costliest steps.
import { useMemo } from "preact/hooks";
import { Curves } from "../../charts/curves";
import { FigureTable, type Line } from "../../charts/figure_table";
import { MARKED, ORDINARY, Schedule } from "../../charts/schedule";
import { rowOfGreatest, sumOf } from "../../data/sums";
import type { Table } from "../../data/table";
import { count, counted, duration, formatOf, real, share } from "../../format";
import { go } from "../../route";
import { Card, Legend } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import type { CardProps } from "./tables";
import { firstOf, known, stretchOnTimeline, type Tile, tile } from "./wording";

const [TOP_STEPS, MOST_OF_CHAIN] = [8, 12];

export const LOG_TABLES = ["build", "build_steps", "build_curve"];

/** The picked worker's rows, if it is a log; or else those of the longest log. */
function logOf({ worker, each }: CardProps, name: string): Table | undefined {
  const { build } = each;
  if (!build) return undefined;
  const isLog = build.where("worker", worker).rowCount > 0;
  return each[name]?.where("worker", isLog ? worker : build.text("worker", rowOfGreatest(build, "length_ns")));
}

const useLog = (props: CardProps, name: string) => useMemo(() => logOf(props, name), [props.each, props.worker]);

export function logTiles(props: CardProps): Tile[] {
  const build = logOf(props, "build");
  const [length, steps, mean, most, alone] = ["length_ns", "steps", "mean_jobs", "max_jobs", "alone_ns"].map((name) =>
    sumOf(build, name),
  );
  const logs = props.each.build?.rowCount ?? 0;
  return [
    ...tile(
      "Build",
      length,
      duration,
      `for ${counted(steps, "step")}${logs > 1 ? `, in ${build?.text("worker", 0) ?? ""} of ${logs} logs` : ""}`,
    ),
    ...tile("Jobs at a time", mean, (jobs) => jobs.toFixed(1), `at most ${count(most)}`),
    ...tile("One runs alone", alone / length, share, "of the build's length"),
  ];
}

/** The step on the timeline, if the page has that. */
function addressOf({ run, route }: CardProps, steps: Table, row: number): string | undefined {
  const [worker, show] = [steps.text("worker", row), steps.text("name", row)];
  return run.drawn.some(({ name }) => name === worker)
    ? stretchOnTimeline(route, steps.number("start_ns", row), steps.number("total_ns", row), { worker, show })
    : undefined;
}

/** The file goes first, as its folders are much alike. */
export function namesOfPath(path: string): Pick<Line, "label" | "title" | "note"> {
  const at = path.lastIndexOf("/", path.length - 2);
  return { label: path.slice(at + 1), title: path, note: path.slice(0, Math.max(at, 0)) };
}

export function JobsOverTime({ isBrief, ...props }: CardProps & { isBrief?: boolean }) {
  const steps = useLog(props, "build_steps");
  const jobs = useMemo(
    () =>
      steps
        ?.rows((row) => steps.number("total_ns", row) > 0)
        .map((row) => ({
          row,
          name: namesOfPath(steps.text("name", row)).label,
          start: steps.number("start_ns", row),
          length: steps.number("total_ns", row),
          isMarked: steps.number("chain", row) > 0,
        })),
    [steps],
  );
  if (!steps || !jobs?.length) return null;
  const hasChain = jobs.some(({ isMarked }) => isMarked);
  return (
    <Card
      title="Jobs over time"
      about="Each step of the build, from its start to its end."
      tools={isBrief && <a href={props.route.to("build")}>Longest chain</a>}
    >
      <Schedule
        jobs={jobs}
        label={`The ${counted(jobs.length, "step")} of the build over time`}
        tipOf={({ row, start, length }) => ({
          title: steps.text("name", row),
          rows: [
            ["Started", formatOf("time")(start)],
            ["Took", duration(length)],
            ["Alone", duration(steps.number("alone_ns", row))],
          ],
          hint: addressOf(props, steps, row) && "Click for the timeline",
        })}
        onPick={({ row }) => {
          const address = addressOf(props, steps, row);
          if (address) go(address);
        }}
      />
      {hasChain && (
        <Legend
          items={[
            { name: "Longest chain", colour: MARKED },
            { name: "Other steps", colour: ORDINARY },
          ]}
        />
      )}
    </Card>
  );
}

export function Parallelism(props: CardProps) {
  const curve = useLog(props, "build_curve");
  const curves = useMemo(() => {
    const points = curve
      ?.rows()
      .map((row): [number, number] => [curve.number("time_ns", row), curve.number("mean_jobs", row)]);
    return points ? [{ name: "Steps running", colour: SERIES[0], points }] : [];
  }, [curve]);
  return curve?.rowCount ? (
    <Card title="Jobs at a time" about="Where it falls, the build has nothing else to start.">
      <Curves curves={curves} levels formatX={formatOf("time")} formatY={real} />
    </Card>
  ) : null;
}

const largest = (steps: Table, rows: number[], name: string, most: number) => {
  const cells = steps.column(name)?.cells ?? [];
  return [...rows].sort((a, b) => cells[b] - cells[a]).slice(0, most);
};

export function Chain(props: CardProps) {
  const steps = useLog(props, "build_steps");
  const chain = steps?.rows((row) => steps.number("chain", row) > 0);
  if (!steps || !chain?.length) return null;
  const length = sumOf(logOf(props, "build"), "length_ns");
  const rows = largest(steps, chain, "total_ns", MOST_OF_CHAIN).sort(
    (a, b) => steps.number("chain", a) - steps.number("chain", b),
  );
  const lines = rows.map((row): Line => {
    const [start, took] = [steps.number("start_ns", row), steps.number("total_ns", row)];
    return {
      ...namesOfPath(steps.text("name", row)),
      href: addressOf(props, steps, row),
      bar: [
        [start, "transparent"],
        [took, MARKED],
      ],
      figures: [duration(start), duration(took), share(took / length)],
    };
  });
  const shown = rows.length < chain.length ? `, of which these are the longest ${rows.length}` : "";
  return (
    <Card
      title="Longest chain"
      about={`${counted(chain.length, "step")} of ${duration(sumOf(steps, "total_ns", chain))} in all${shown}.`}
    >
      <FigureTable heads={["Started", "Took", "Share"]} lines={lines} full={length} />
      <p class="caption">
        Each step of the chain started when the one before it ended. The log does not say whether it waited for that
        one's output or only for a free job.
      </p>
    </Card>
  );
}

export function CostlySteps(props: CardProps) {
  const steps = useLog(props, "build_steps");
  const rows = useMemo(() => steps && largest(steps, steps.rows(), "weighted_ns", TOP_STEPS), [steps]);
  if (!steps || !rows?.length) return null;
  const length = sumOf(logOf(props, "build"), "length_ns");
  const lines = rows.map((row): Line => {
    const [weighted, alone, took] = ["weighted_ns", "alone_ns", "total_ns"].map((name) => steps.number(name, row));
    return {
      ...namesOfPath(steps.text("name", row)),
      href: addressOf(props, steps, row),
      bar: [[weighted, SERIES[0]]],
      figures: [duration(weighted), known(weighted / length, share), known(alone || NaN, duration), duration(took)],
    };
  });
  return (
    <Card
      title="Costly steps"
      about={`By their part of the build's length: each instant is divided among the steps that run.${firstOf(rows.length, steps.rowCount)}`}
      tools={<a href={tableAddress(props.route, "build_steps")}>All</a>}
    >
      <FigureTable heads={["Weighted", "Share", "Alone", "Took"]} lines={lines} />
    </Card>
  );
}
