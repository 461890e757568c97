// The key figures of a run, or of the picked worker.
import { meanOf, rowOfGreatest, sumOf } from "../../data/sums";
import {
  bytes,
  count,
  counted,
  duration,
  formatOfUnit,
  greatest,
  heading,
  least,
  roughCount,
  share,
} from "../../format";
import { buildTiles } from "../subjects/build";
import { utilisationTile } from "../subjects/classes";
import { hangTiles } from "../subjects/hang";
import { isSnapshot } from "../subjects/memory";
import { hiddenTile } from "../subjects/overlap";
import { servingTiles } from "../subjects/serving";
import type { CardProps } from "../subjects/tables";
import { joined, stepScope, type Tile, tile } from "../subjects/wording";

function stageTiles({ tables: { stages } }: CardProps): Tile[] {
  if (!stages) return [];
  return stages
    .rows((row) => stages.text("stage", row) !== "other")
    .flatMap((row) =>
      tile(
        heading(stages.text("stage", row)),
        stages.number("total_ns", row),
        duration,
        `${share(stages.number("share_pct", row) / 1e4)} of the time`,
      ),
    );
}

function stepTiles(props: CardProps): Tile[] {
  const { step_means: means, step_gpu: inStep, gpu, serving_phases: phases } = props.tables;
  const { workers, devices, isMarked } = stepScope(props);
  const steps = `mean of ${counted(meanOf(means, "steps"), "step")}${(phases?.rowCount ?? 0) > 1 ? " of all phases" : ""}`;
  const idle = inStep
    ? sumOf(inStep, "idle_ns") / sumOf(inStep, "total_ns")
    : sumOf(gpu, "idle_ns") / sumOf(gpu, "span_ns");
  const idling = `${devices > workers ? "all idle at once for" : "idle"} ${share(idle)} of the ${inStep && isMarked ? "step" : "trace"}`;
  return [
    ...tile(
      isMarked ? "Step" : "Traced work",
      meanOf(means, "total_ns"),
      duration,
      isMarked ? steps : "no step markers",
    ),
    ...tile("Device busy", 1 - idle, share, idling),
  ];
}

function peakTile({ run, worker, tables: { memory } }: CardProps): Tile[] {
  if (!memory) return [];
  const row = rowOfGreatest(memory, "peak_bytes");
  const note = [
    `on ${memory.text("device", row)}`,
    !worker && run.workerNames.length > 1 && "the most of any worker",
    memory.number("absolute", row) === 0 && "not counting what was allocated before profiling",
  ];
  return tile("Peak memory", memory.number("peak_bytes", row), bytes, note.filter(Boolean).join(", "));
}

function profileTile(props: CardProps): Tile[] {
  const { profiles } = props.tables;
  if (!profiles || isSnapshot(props)) return [];
  const unit = profiles.text("unit", 0);
  const event = profiles.text("event", 0);
  const note = unit === "samples" && event !== unit ? joined(unit, event) : event || unit;
  return tile("Profile", profiles.number("total", 0), formatOfUnit(unit), note);
}

/** What was read. The files of a build each have a clock of their own, so they have no length together. */
function inputTiles({ run, worker, tables: { layout } }: CardProps): Tile[] {
  const workers = worker ? run.workers.where("worker", worker) : run.workers;
  const cells = (name: string) => workers.column(name)?.cells ?? [];
  const kinds = (name: string) => [...workers.groups([name]).keys()].filter(Boolean);
  const [hosts, ranks] = [kinds("host"), greatest(cells("world_size"))];
  // Workers that are never there at once are of several recordings, or on clocks of their own.
  const isApart = greatest(cells("start_ns")) > least(cells("end_ns"));
  const whole = isApart
    ? greatest(workers.rows().map((row) => workers.number("end_ns", row) - workers.number("start_ns", row)))
    : greatest(cells("end_ns")) - least(cells("start_ns"));
  const length = run.has("build", "compilations") ? NaN : whole;
  const date = workers.text("origin", 0).replace(/T(.{5}).*/, " $1 UTC");
  const cycles = kinds("cycle").length;
  const place = joined(
    !worker && ranks > run.workerNames.length && `of ${count(ranks)} ranks`,
    cycles > 1 && `in ${cycles} recording cycles`,
    layout?.text("layout", 0),
    hosts.length > 1 ? `on ${hosts.length} hosts` : hosts[0],
    kinds("device").join(", "),
  );
  return [
    ...tile("Length", length, duration, joined(isApart && "of the longest worker", date)),
    ...tile("Workers", workers.rowCount, count, place),
    ...tile(
      "Events",
      sumOf(workers, "events") || NaN,
      roughCount,
      joined(kinds("format").join(", "), !worker && bytes(run.fileBytes)),
    ),
  ];
}

export const tilesOf = (props: CardProps): Tile[] =>
  [
    stageTiles,
    hangTiles,
    buildTiles,
    servingTiles,
    stepTiles,
    hiddenTile,
    utilisationTile,
    peakTile,
    profileTile,
    inputTiles,
  ].flatMap((tiles) => tiles(props));
