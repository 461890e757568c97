import type { Index, Run } from "../data/run";
import type { Route } from "../route";
import { TOPICS } from "./topics";

export interface ViewProps {
  index: Index;
  run: Run;
  /** The one that is picked, or "" for all. */
  worker: string;
  route: Route;
}

/** The address of a table, in its own view if it has one. */
export function tableAddress(route: Route, table: string, changes: Record<string, string> = {}): string {
  return route.to(TOPICS.find(({ tabs }) => Object.hasOwn(tabs, table))?.id ?? "tables", { table, ...changes });
}
