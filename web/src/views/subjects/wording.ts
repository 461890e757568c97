// What the overview and the views of subjects say alike: figures that may be unknown, and what they are means of.
import { meanOf, sumOf } from "../../data/sums";
import { count, counted, type Format } from "../../format";
import type { Route } from "../../route";
import { stretchAddress } from "../../timeline/timeline";
import type { CardProps } from "./tables";

export type Tile = [label: string, figure: string, note?: string];

export const known = (value: number, format: Format): string => (Number.isFinite(value) ? format(value) : "");

export const tile = (label: string, value: number, format: Format, note?: string): Tile[] =>
  Number.isFinite(value) ? [[label, format(value), note]] : [];

export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

/** For a rate, or for what runs in only some steps. */
export const rate = (value: number): string => (value < 9.95 ? String(Number(value.toPrecision(2))) : count(value));

export const firstOf = (shown: number, all: number): string =>
  shown < all ? ` The first ${count(shown)} of ${count(all)}.` : "";

/** The tables that `stepScope` reads. */
export const STEP_TABLES = ["step_means", "step_gpu"];

export interface StepScope {
  /** What the tables of a typical step are sums over. */
  workers: number;
  devices: number;
  /** The counted steps of one worker; 1 if the trace marks none. */
  steps: number;
  isMarked: boolean;
  /** Such as "in a step, mean over 8 workers". */
  words: (sharers: number) => string;
}

export function stepScope({ run, worker, tables, each }: CardProps): StepScope {
  const workers = worker ? 1 : (run.listing("step_means")?.rowCount ?? 1);
  const steps = meanOf(worker ? tables.step_means : (each.step_means ?? tables.step_means), "steps");
  const words = (sharers: number) =>
    (steps ? "in a step" : "in the whole trace") +
    (sharers > 1 ? `, mean over ${counted(sharers, sharers === workers ? "worker" : "device")}` : "");
  return {
    workers,
    devices: sumOf(tables.step_gpu, "devices") || workers,
    steps: steps || 1,
    isMarked: steps > 0,
    words,
  };
}

/** The timeline on a stretch of time, with a margin. */
export function stretchOnTimeline(
  route: Route,
  from: number,
  length: number,
  more: Record<string, string> = {},
): string {
  return route.to("timeline", {
    window: stretchAddress({ from: from - length * 0.03, to: from + length * 1.03 }),
    ...more,
  });
}
