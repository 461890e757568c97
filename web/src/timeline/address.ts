// How the address spells what the timeline shows.
import type { Anchor, Stretch } from "../data/scene";
import type { Changes, Route } from "../route";
import type { Folds } from "./rows";

export type SpanKey = Anchor & { worker: string };

export function stretchIn(route: Route, key: string): Stretch | undefined {
  const [from, to] = route.get(key).split("_").map(Number);
  return Number.isFinite(to - from) && to > from ? { from, to } : undefined;
}

export const stretchAddress = ({ from, to }: Stretch): string => `${Math.floor(from)}_${Math.ceil(to)}`;

export function spanIn(route: Route): SpanKey | undefined {
  const [, ...parts] = /^(\d+)_(\d+)_(\d+)_(-?\d+)_(.*)$/s.exec(route.get("span")) ?? [];
  const [strip, lane, index, start] = parts.map(Number);
  return parts.length ? { strip, lane, index, start, worker: parts[4] } : undefined;
}

export const spanAddress = ({ strip, lane, index, start, worker }: SpanKey): string =>
  [strip, lane, index, start, worker].join("_");

const FOLD_STATES = ["folded", "unfolded"] as const;

export const foldsIn = (route: Route): Folds =>
  new Map(FOLD_STATES.flatMap((state) => route.all(state).map((key) => [key, state] as const)));

export const foldsAddress = (folds: Folds): Changes =>
  Object.fromEntries(FOLD_STATES.map((state) => [state, [...folds.keys()].filter((key) => folds.get(key) === state)]));
