// What joins the workers of a job: their clocks, the calls that needed another worker, and the one critical path.
import type { Run } from "../data/run";
import type { Table } from "../data/table";
import { mix, seriesColour } from "../ui/theme";
import type { Shown } from "./rows";
import type { Span } from "./spans";

/** A collective, a send or a receive. Its start is in the times of tables. */
export interface Call {
  worker: string;
  number: number;
  start: number;
  /** For the call at the other end. */
  wait: number;
}

export interface Dependency {
  isMessage: boolean;
  from: Call;
  to: Call;
  isOnPath: boolean;
}

/** A stretch of the job's critical path. `start` is in the times of tables, and `from` and `to` in the axis's. */
export interface Leg {
  worker: string;
  step: string;
  name: string;
  nameTime: number;
  start: number;
  from: number;
  to: number;
  colour: string;
}

export interface Job {
  /** Those with an end on a worker that is shown: first those on the path, and then by the length of the wait. */
  dependencies: Dependency[];
  legs: Leg[];
  /** What the tables left out. */
  omissions: string[];
}

export const NO_JOB: Job = { dependencies: [], legs: [], omissions: [] };

/** A worker's figure in the table `layout`; NaN if it has none. */
export type Places = (worker: string, column: "clock_offset_ns" | "stage") => number;

export async function loadPlaces(run: Run): Promise<Places> {
  const layout = run.listing("layout")?.hasRows ? await run.rows("layout") : undefined;
  const rows = layout?.groups(["worker"]);
  return (worker, column) => layout?.number(column, rows?.get(worker)?.[0] ?? -1) ?? NaN;
}

export const longerWait = ({ from, to }: Dependency): number => Math.max(from.wait, to.wait);

function legsIn(table: Table, workerNames: string[], shiftOf: (worker: string) => number): Leg[] {
  const places = new Map(workerNames.map((name, place) => [name, place]));
  return table.rows().map((row) => {
    const [worker, start] = [table.text("worker", row), table.number("start_ns", row)];
    const from = start + shiftOf(worker);
    return {
      worker,
      step: table.text("step", row),
      name: table.text("name", row),
      nameTime: table.number("top_ns", row),
      start,
      from,
      to: from + table.number("dur_ns", row),
      colour: mix(seriesColour(places.get(worker) ?? 0), "#ffffff", 0.45),
    };
  });
}

function dependenciesIn(table: Table, shown: Set<string>, legs: Leg[]): Dependency[] {
  const call = (side: string, row: number): Call => ({
    worker: table.text(`${side}worker`, row),
    number: table.number(`${side}call`, row),
    start: table.number(`${side}start_ns`, row),
    wait: table.number(`${side}wait_ns`, row),
  });
  // The path leaves a worker as the call starts that the next one waited for.
  const hop = (worker: string, time: number, next: string) => `${time} ${worker}\n${next}`;
  const hops = new Set(
    legs.slice(1).map((next, i) => hop(legs[i].worker, legs[i].start + legs[i].to - legs[i].from, next.worker)),
  );
  const isHop = (last: Call, waiter: Call) => hops.has(hop(last.worker, last.start, waiter.worker));
  return table
    .rows((row) => shown.has(table.text("worker", row)) || shown.has(table.text("from_worker", row)))
    .map((row) => {
      const [from, to] = [call("from_", row), call("", row)];
      return {
        isMessage: table.text("kind", row) === "message",
        from,
        to,
        isOnPath: isHop(from, to) || isHop(to, from),
      };
    })
    .sort((a, b) => +b.isOnPath - +a.isOnPath || longerWait(b) - longerWait(a));
}

/** `shiftOf` takes a worker's times in tables to the axis. Without it the workers share no clock, and so no path. */
export async function loadJob(run: Run, workers: Shown[], shiftOf?: (worker: string) => number): Promise<Job> {
  const load = async (name: string) => (run.has(name) ? run.rows(name) : undefined);
  const [calls, path] = await Promise.all([load("dependencies"), shiftOf && load("critical_ranks")]);
  const legs = path && shiftOf ? legsIn(path, run.workerNames, shiftOf).sort((a, b) => a.from - b.from) : [];
  const isPartial = (table?: Table) => Boolean(table?.about.cut) || table?.column("partial")?.cells.includes(1);
  const omissions = [
    isPartial(calls) ? "Only the longest waits between ranks have arrows." : "",
    isPartial(path) ? "The critical path across ranks is not complete." : "",
  ];
  return {
    dependencies: calls ? dependenciesIn(calls, new Set(workers.map(({ name }) => name)), legs) : [],
    legs,
    omissions: omissions.filter(Boolean),
  };
}

/** Whether the call starts with this span of the worker. */
export function isCallOf(span: Span, worker: Shown, call: Call): boolean {
  const level = call.worker === span.worker ? worker.tracks.layout.calls.at(call.number) : undefined;
  return level?.strip === span.strip && level.lane === span.lane && call.start === span.start + worker.start;
}
