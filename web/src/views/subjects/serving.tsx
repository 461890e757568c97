// An inference server: its rates, its steps one by one, and how long a step takes at each size of batch.
import { useMemo } from "preact/hooks";
import { Columns } from "../../charts/columns";
import { FigureTable, type Line } from "../../charts/figure_table";
import { zoomIn } from "../../charts/stacks";
import type { Table } from "../../data/table";
import { count, counted, duration, heading, share } from "../../format";
import { adjust, go } from "../../route";
import { Card, Legend, Tiles } from "../../ui/parts";
import { NEUTRAL, SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import type { CardProps, Wanted } from "./tables";
import { joined, known, rate, stretchOnTimeline, type Tile, tile } from "./wording";

const PHASES = new Map([
  ["prefill", SERIES[1]],
  ["decode", SERIES[0]],
  ["mixed", SERIES[2]],
]);
/** On the overview, those of a phase's sizes of batch that take most time. */
const TOP_SIZES = 3;

export const SERVING_TABLES: Wanted = { tables: ["serving", "serving_phases", "serving_batches", "serving_steps"] };

const phaseName = (phase: string) => (phase ? heading(phase) : "Phase not stated");
const phaseColour = (phase: string) => PHASES.get(phase) ?? SERIES[6];
const percent = (hundredths: number) => share(hundredths / 1e4);

export function servingTiles({ tables: { serving } }: CardProps): Tile[] {
  if (!serving) return [];
  const note = `tokens a second${serving.number("workers", 0) > 1 ? " on each worker" : ""}`;
  return [
    ...tile("Generated", serving.number("decode_tokens_per_s", 0) || NaN, rate, note),
    ...tile("Read from prompts", serving.number("prefill_tokens_per_s", 0) || NaN, rate, note),
  ];
}

function pooled({ tables: { serving } }: CardProps): string {
  const workers = serving?.number("workers", 0) ?? 1;
  return workers > 1 ? ` The steps of all ${count(workers)} workers are taken together.` : "";
}

function batchOf(table: Table, row: number): string {
  const [least, most] = [table.number("min_requests", row), table.number("max_requests", row)];
  return most > least ? `${least}–${most}` : known(least, String);
}

/** For a row of `serving_phases` or of `serving_batches`. */
const HEADS = ["Steps", "Share", "p50", "p99", "Tokens/s"];
const figuresOf = (table: Table, row: number) => [
  count(table.number("steps", row)),
  known(table.number("share_pct", row), percent),
  known(table.number("p50_ns", row), duration),
  known(table.number("p99_ns", row), duration),
  known(table.number("tokens_per_s", row), rate),
];

function requestsOf(table: Table, row: number): string {
  const batch = batchOf(table, row);
  return batch && `${batch} ${batch === "1" ? "request" : "requests"}`;
}

/** Nothing, if the phase has only one size. */
function topSizes(batches: Table, phase: string): number[] {
  const rows = batches.rows((row) => batches.text("phase", row) === phase);
  rows.sort((a, b) => batches.number("total_ns", b) - batches.number("total_ns", a));
  return rows.length > 1 ? rows.slice(0, TOP_SIZES).sort((a, b) => a - b) : [];
}

export function Phases({ isBrief, ...props }: CardProps & { isBrief?: boolean }) {
  const { serving, serving_phases: phases, serving_batches: batches } = props.tables;
  if (!serving || !phases) return null;
  const lineOf = (table: Table, row: number, label: string): Line => ({
    label,
    bar: [[table.number("share_pct", row), phaseColour(table.text("phase", row))]],
    figures: figuresOf(table, row),
    isPart: table === batches,
  });
  const lines = phases.rows().flatMap((row) => {
    const phase = phases.text("phase", row);
    const sizes =
      isBrief && batches
        ? topSizes(batches, phase).map((size) => lineOf(batches, size, requestsOf(batches, size)))
        : [];
    return [lineOf(phases, row, joined(phaseName(phase), requestsOf(phases, row))), ...sizes];
  });
  const [gaps, part, p50, p99] = ["gaps", "gap_pct", "gap_p50_ns", "gap_p99_ns"].map((name) => serving.number(name, 0));
  if (gaps > 0)
    lines.push({
      label: "Between steps",
      bar: [[part, NEUTRAL]],
      figures: [count(gaps), percent(part), duration(p50), duration(p99), ""],
    });
  return (
    <Card
      title={isBrief ? "Serving" : "By phase"}
      about={`Where the server's time goes, and how long one step takes.${pooled(props)}`}
      tools={isBrief && <a href={props.route.to("serving")}>Step by step</a>}
    >
      <FigureTable heads={HEADS} lines={lines} full={1e4} />
    </Card>
  );
}

const batchWords = (steps: Table, row: number) =>
  joined(
    known(steps.number("requests", row), (requests) => counted(requests, "request")),
    known(steps.number("prefill_tokens", row) || NaN, (tokens) => counted(tokens, "prompt token")),
  );

function StepByStep({ steps, run, route, worker }: CardProps & { steps: Table }) {
  const stacks = useMemo(() => {
    const valuesOf = (name: string, rows = steps.rows()) => {
      const values = new Float64Array(steps.rowCount).fill(NaN);
      for (const row of rows) values[row] = steps.number(name, row);
      return values;
    };
    const isCounted = (row: number) => steps.number("counted", row) !== 0;
    const series = [
      { name: "Gap before it", colour: NEUTRAL, values: valuesOf("gap_ns") },
      ...[...steps.groups(["phase"])].map(([phase, rows]) => ({
        name: phaseName(phase),
        colour: phaseColour(phase),
        values: valuesOf("total_ns", rows.filter(isCounted)),
      })),
      {
        name: "Not counted",
        colour: SERIES[7],
        values: valuesOf(
          "total_ns",
          steps.rows((row) => !isCounted(row)),
        ),
      },
    ].filter(({ values }) => values.some((value) => value > 0));
    return { labels: steps.rows().map((row) => steps.text("step", row)), series, format: duration, noun: "Step" };
  }, [steps]);
  const open = (row: number) =>
    go(stretchOnTimeline(route, steps.number("start_ns", row), steps.number("total_ns", row)));
  const isMean = !worker && run.workerNames.length > 1;
  return (
    <Card
      title="Step by step"
      about={`The length of each step, on top of the gap before it.${isMean ? " The mean of the workers." : ""}`}
      tools={<a href={tableAddress(route, "serving_steps")}>Table</a>}
    >
      <Columns
        stacks={stacks}
        height={240}
        zoom={zoomIn(route.get("zoom"))}
        onZoom={(zoom) => adjust({ zoom: zoom?.join("_") })}
        onPick={run.drawn.length ? open : undefined}
        hint={(_, row) => joined(batchWords(steps, row), run.drawn.length > 0 && "Click for its timeline")}
      />
      <Legend items={stacks.series} />
    </Card>
  );
}

function Latencies({ batches, phase }: { batches: Table; phase: string }) {
  const table = batches.where("phase", phase);
  const colour = phaseColour(phase);
  const lines = table
    .rows((row) => batchOf(table, row) !== "")
    .sort((a, b) => table.number("up_to", a) - table.number("up_to", b))
    .map((row): Line => {
      const [p50, p99] = [table.number("p50_ns", row), table.number("p99_ns", row)];
      return {
        label: requestsOf(table, row),
        bar: [
          [p50, colour],
          [p99 - p50, `${colour}55`],
        ],
        figures: figuresOf(table, row),
      };
    });
  return lines.length ? (
    <Card
      title={`${phaseName(phase)} by batch size`}
      about="The length of a step: its median, and in a paler colour up to its 99th percentile."
    >
      <FigureTable heads={HEADS} lines={lines} />
    </Card>
  ) : null;
}

export function Serving(props: CardProps) {
  const { serving, serving_steps: steps, serving_batches: batches } = props.tables;
  const gap = serving?.number("gaps", 0) ? serving.number("gap_pct", 0) : NaN;
  return (
    <>
      <Tiles tiles={[...servingTiles(props), ...tile("Between steps", gap, percent, "of the time")]} />
      <Phases {...props} />
      {steps && <StepByStep {...props} steps={steps} />}
      <div class="cards">
        {batches && [...batches.groups(["phase"]).keys()].map((phase) => <Latencies batches={batches} phase={phase} />)}
      </div>
    </>
  );
}
