// Opens workers for the timeline, and puts them on its axis.
import type { Run, Worker } from "../data/run";
import { Recent } from "../data/source";
import { loadTracks, type Tracks } from "../data/tracks";
import { duration, signed } from "../format";
import { type Job, loadJob, loadPlaces, type Places } from "./job";
import type { Shown } from "./rows";
import { arrange } from "./titles";

const opened = new Recent<Tracks>(32);

export interface Choice {
  /** The axis has this worker's clock, so that a window is in the times of its tables. With "", the job's first one's. */
  picked: string;
  alignsStarts: boolean;
  isCompact: boolean;
}

/** Some workers on one axis. */
export interface Ensemble {
  workers: Shown[];
  job: Job;
  /** Any other worker on the same axis; undefined if it has no timeline here. */
  reach: (name: string) => Promise<Shown | undefined>;
}

export const shiftText = (shift: number): string => signed(duration(shift), shift);

async function open(run: Run, worker: Worker, placeOf: Places, shift: number, choice: Choice): Promise<Shown> {
  const { name } = worker;
  const about = run.workers.where("worker", name);
  const [start, rank, stage] = [about.number("start_ns", 0) || 0, about.number("rank", 0), placeOf(name, "stage")];
  const isPet = /esmf/i.test(about.text("format", 0));
  const tracks = await opened.get(`${worker.id} ${run.listed.version}`, () => loadTracks(worker));
  const label = isPet && /^\d+$/.test(name) ? `PET ${name}` : name;
  const title = [
    label,
    rank >= 0 && Number(/\d+$/.exec(name)?.[0]) !== rank && `${isPet ? "PET" : "rank"} ${rank}`,
    stage >= 0 && `stage ${stage}`,
    shift !== 0 && `clock ${shiftText(shift)}`,
  ];
  return {
    name,
    label,
    title: title.filter(Boolean).join(" · "),
    tracks,
    strips: arrange(tracks.layout, isPet),
    isCompact: choice.isCompact,
    start,
    offset: choice.alignsStarts ? 0 : start + shift,
    shift,
    layers: [],
  };
}

export async function openWorkers(run: Run, chosen: Worker[], choice: Choice): Promise<Ensemble> {
  const placeOf = await loadPlaces(run);
  const clockOf = (name: string) => placeOf(name, "clock_offset_ns") || 0;
  const shiftOf = choice.alignsStarts ? undefined : (name: string) => clockOf(name) - clockOf(choice.picked);
  const openOne = (worker: Worker) => open(run, worker, placeOf, shiftOf?.(worker.name) ?? 0, choice);
  const workers = await Promise.all(chosen.map(openOne));
  return {
    workers,
    job: await loadJob(run, workers, shiftOf),
    reach: async (name) => {
      const worker = run.drawn.find((each) => each.name === name && each.timeline !== "left out");
      return worker && openOne(worker);
    },
  };
}
