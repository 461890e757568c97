// What a cell means beyond its column's help: what was summed or averaged in it, and why it is empty.
import { type Column, isFigure, type Merge, type Table } from "./table";

/** For under a heading, and for before "4 workers". */
const MERGE_WORDS: Partial<Record<Merge, [string, string]>> = {
  sum: ["sum", "Summed over"],
  mean: ["mean", "The mean over"],
  min: ["least", "The least among"],
  max: ["greatest", "The greatest among"],
  same: ["of each", "The same on each of"],
  derived: ["overall", "Worked out from the merged figures of"],
};

/** How a figure of a merged table combines the workers; empty for any other column. */
export const mergeWord = (table: Table, column: Column): string =>
  (table.isMerged && column.merge && (isFigure(column) || column.type === "time") && MERGE_WORDS[column.merge]?.[0]) ||
  "";

/** Tables without a column `worker` whose figures are not simply of all workers together. */
const OF_THE_RUN: Partial<Record<string, string>> = {
  balance: "A worker's time is summed over its calls and threads.",
  components: "Times are means over a group's PETs.",
  finding_path: "Times are of the critical path of a mean step.",
  groups: "Times and bytes are a rank's: the mean over its group, summed over the calls.",
  run_regions: "Each time is of one PET, unless it is called a mean.",
  stages: "Times are of the slowest PET.",
  transfers: "Times are a rank's: the mean over its group, summed over the calls.",
  whatif_curves: "Times are of a mean step of the whole job.",
};

/** Whose a figure is, in a run of several workers, as a sentence. `workers` is such as "4 workers". */
export function scopeOf(table: Table, column: Column, workers: string): string {
  if (!table.workerColumn)
    return OF_THE_RUN[table.about.name] ?? `${column.merge === "sum" ? "Summed over" : "Of all"} ${workers}.`;
  const words = table.isMerged && column.merge && MERGE_WORDS[column.merge];
  if (!words) return "";
  // A worker without such a row does not count as 0.
  const hasKeys = table.columns.some(({ name, isKey }) => isKey && name !== "run");
  return `${words[1]} ${column.merge === "mean" && hasKeys ? "the workers that have the row" : workers}.`;
}

/** What the times of tables, or of single columns, add up within one worker. */
const EXTENTS = new Map(
  Object.entries({
    "Times add up all calls, on all threads and streams.":
      "spans regions span_details operators shapes operator_stacks labels modules",
    "Times add up all calls, on all streams and devices.":
      "kernels kernel_classes.total_ns kernel_details kernel_sequences tensor_cores launches copies throughput hlo_ops hlo_categories scopes",
    "Times are of a mean step, and add up its streams and devices.":
      "step_operators step_categories step_kernels.step_ns class_kernels kernel_classes.step_ns",
    "Times are of a mean step.": "step_means step_gpu step_collectives delays finding_workers",
    "Times add up the counted steps.":
      "step_kernels.total_ns class_throughput critical_path slack.own_ns slack.critical_ns stragglers",
    "Times are of the whole trace.": "gpu devices idle kernel_types collectives messages",
  }).flatMap(([sentence, names]) => names.split(" ").map((name) => [name, sentence])),
);

/** Over which steps, threads and devices a time is, as a sentence; empty if the column's name says it. */
export function extentOf({ about: { name } }: Table, column: Column): string {
  const isAmount = column.type === "duration" && (column.merge === "sum" || column.merge === "mean");
  return (isAmount && (EXTENTS.get(`${name}.${column.name}`) ?? EXTENTS.get(name))) || "";
}

const NO_OPERATOR: [string, string] = [
  "no operator",
  "These kernels were launched before the recording began, or outside every operator, or the host was not recorded.",
];

/** Rows that an empty cell names: what to call them, and why. */
const BLANKS: Partial<Record<string, [string, string]>> = {
  "components.component": ["no component", "These PETs run no component."],
  "critical_path.name": ["untraced", "Nothing that was traced ran on the path."],
  "finding_path.name": [
    "no name",
    "A gap is untraced code or a device's pause, a bubble is a pipeline's waiting, and other is all the smaller parts.",
  ],
  "kernel_details.op": NO_OPERATOR,
  "library_calls.caller": ["no caller", "These stacks have no function of your own code."],
  "memory_at_peak.path": ["no operator", "It was allocated outside every operator."],
  "operator_memory.name": ["no operator", "It was allocated or released outside every operator."],
  "operator_stacks.stack": ["no stack", "No Python ran around it, as on the thread of the backward pass."],
  "tensor_cores.name": NO_OPERATOR,
  "threads.name": ["no name", "The profile does not name the thread."],
  "waits.step": ["no step", "These calls were issued outside the steps."],
};

const UNMATCHED = "None of these calls could be matched with those of the other ranks.";

/** Cells that are empty for another reason than that the input does not tell. */
const REASONS: Partial<Record<string, string>> = {
  "last_calls.awaited_by": "No rank waits for it.",
  "last_calls.missing": "It waits for no rank.",
  "last_calls.waits_for": "It waits for no rank.",
  "memory_at_peak.allocations": "It was allocated before the recording began.",
  "slack.least_slack_ns": "No step needs it.",
  "step_operators.calls": "The row is a call that launched work outside every operator.",
  "waits.transfer_ns": UNMATCHED,
  "waits.unmatched_ns": "All of these calls were matched.",
  "waits.wait_ns": UNMATCHED,
};

/** What stands for an empty cell that names its row. */
export function blankName(table: Table, column: Column): string | undefined {
  const blank = BLANKS[`${table.about.name}.${column.name}`];
  return blank && `(${blank[0]})`;
}

/** Why a cell of the column may be empty. */
export function blankReason(table: Table, column: Column): string {
  const key = `${table.about.name}.${column.name}`;
  const known = BLANKS[key]?.[1] ?? REASONS[key];
  if (known) return known;
  if (table.isMerged && column.merge === "none") return "Only single workers have one.";
  const own = /\bnull\b/i.test(column.help) ? column.help : "The input does not tell, or it does not apply here.";
  return table.isMerged && column.merge === "same" ? `The workers differ in it, or none has one. ${column.help}` : own;
}

/** Explains each name that stands for an empty cell in these rows. */
export const blankNotes = (table: Table, rows: number[]): string[] =>
  table.columns.flatMap((column) => {
    const name = blankName(table, column);
    return name && rows.some((row) => Number.isNaN(column.cells[row])) ? `${name}: ${blankReason(table, column)}` : [];
  });
