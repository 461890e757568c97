// Links that put the timeline on a place.
import { stretchAddress } from "../timeline/timeline";
import type { ViewProps } from "./context";

interface Place {
  /** In the worker's own times, as its tables have them. NaN shows everything. */
  start?: number;
  length?: number;
  /** The name of a span to select there. */
  show?: string;
  /** The workers to draw, if it is not alone. */
  others?: string[];
}

/** Undefined if the worker has no timeline. */
export function placeAddress({ run, route }: ViewProps, worker: string, place: Place): string | undefined {
  const { start = NaN, length = NaN, show, others = [] } = place;
  const drawn = [...new Set([worker, ...others])].filter((each) =>
    run.drawn.some(({ name, timeline }) => name === each && timeline !== "left out"),
  );
  if (drawn[0] !== worker) return undefined;
  const margin = length * 0.03;
  const window = Number.isNaN(start + length)
    ? ""
    : stretchAddress({ from: start - margin, to: start + length + margin });
  return route.to("timeline", { worker, with: drawn.length > 1 ? drawn : [], window, show });
}
