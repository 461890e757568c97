// Loads the call tree of a run or a worker, or of two sides that are to be compared.
import type { Run } from "../data/run";
import { duration, type Format, formatOfUnit } from "../format";
import { Tree, type Weights } from "./tree";

export const SOURCES = [
  { table: "stacks", weight: "self", name: "Samples" },
  { table: "regions", weight: "self_ns", name: "Spans" },
];
export type Source = (typeof SOURCES)[number];

export interface Side {
  /** What the page calls it. */
  label: string;
  /** They are loaded one at a time, as a build may have hundreds. */
  runs: (() => Promise<Run>)[];
  /** One of the runs' workers, or "" for all. */
  worker: string;
  /** Whether its workers are separate jobs, whose times add up. */
  isSummed?: boolean;
  /** What its samples weigh in all, where a diff has put both sides into one unit. */
  weight?: { total: number; unit: string };
}

/** What a side was found to hold. */
export interface Extent {
  label: string;
  unit: string;
  format: Format;
  workers: number;
  /** Of a worker; 0 if it marks none. */
  steps: number;
}

export interface Profile {
  /** With sides to compare, its layers are the widths, the figures before and those after. */
  tree: Tree;
  /** Of the widths. */
  extent: Extent;
  /** Absent if there is nothing to compare with. */
  compared?: [Extent, Extent];
  /** Whether what is compared are means over several workers. */
  isMean?: boolean;
  cut: string;
}

interface Added {
  extent: Extent;
  cut: string;
  /** By node: how many workers have the path. Missing where that is not known. */
  holders: number[];
}

async function addSide(tree: Tree, into: Weights, { table, weight }: Source, side: Side): Promise<Added> {
  let [unit, cut, workers, steps] = ["ns", "", 0, 0];
  const holders: number[] = [];
  for (const load of side.runs) {
    const run = await load();
    if (!run.has(table)) continue;
    const rows = await run.combined(table, side.worker);
    tree.add(rows, weight, into.self);
    unit = rows.text("unit", 0) || unit;
    cut ||= rows.about.cut;
    const isOne = table === "regions" && side.worker;
    workers += isOne ? 1 : run.workerNames.length;
    steps = Math.max(steps, Math.round((run.listing("steps")?.rowCount ?? 0) / run.workerNames.length));
    if (table === "regions" && !isOne && tree.layers.length > 1 && run.has("balance"))
      tree.add(await run.rows("balance"), "workers", holders);
  }
  unit = (table === "stacks" && side.weight?.unit) || unit;
  const format = table === "stacks" ? formatOfUnit(unit) : duration;
  return { extent: { label: side.label, unit, format, workers, steps }, cut, holders };
}

function divide({ self, total }: Weights, divisorOf: (node: number) => number) {
  for (let node = 0; node < self.length; node++) {
    const divisor = divisorOf(node);
    self[node] /= divisor;
    total[node] /= divisor;
  }
}

/** A component that has half the workers and takes twice as long has the same sum, so sums are not compared. */
function takeMeans(tree: Tree, layer: Weights, { extent, holders }: Added) {
  holders[0] = extent.workers || 1;
  for (let node = 1; node < tree.names.length; node++) holders[node] ||= holders[tree.parents[node]];
  divide(layer, (node) => holders[node]);
}

export async function loadProfile(source: Source, side: Side): Promise<Profile> {
  const tree = new Tree("all");
  const { extent, cut } = await addSide(tree, tree.layers[0], source, side);
  return { tree: tree.sum(), extent, cut };
}

/** `drawn` is the side that gives the widths: 0 for the one before, 1 for the one after. */
export async function loadComparison(source: Source, sides: [Side, Side], drawn: number): Promise<Profile> {
  const tree = new Tree("all", 3);
  const layers = tree.layers.slice(1);
  const added = [await addSide(tree, layers[0], source, sides[0]), await addSide(tree, layers[1], source, sides[1])];
  tree.sum();
  sides.forEach(({ weight }, i) => {
    const divisor = layers[i].total[0] / (weight?.total ?? NaN);
    if (source.table === "stacks" && divisor > 0) divide(layers[i], () => divisor);
  });
  const isComparable = layers.every(({ total }) => total[0]);
  const widths = isComparable ? drawn : 1;
  for (let node = 0; node < tree.names.length; node++)
    [tree.self[node], tree.total[node]] = [layers[widths].self[node], layers[widths].total[node]];
  const isMean = source.table === "regions" && !sides[1].isSummed && added.some(({ extent }) => extent.workers > 1);
  if (isMean) layers.forEach((layer, i) => takeMeans(tree, layer, added[i]));
  return {
    tree,
    extent: added[widths].extent,
    compared: isComparable ? [added[0].extent, added[1].extent] : undefined,
    isMean,
    cut: added[0].cut || added[1].cut,
  };
}
