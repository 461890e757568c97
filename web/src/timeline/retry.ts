// What a server failed to answer is asked for again, ever less often, so that the timeline mends itself after a drop.
import { useEffect, useState } from "preact/hooks";
import { isServed } from "../data/source";
import { type Loaded, useLoaded } from "../ui/hooks";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 4000;

/** Gives the timer. A file's failures are final. */
export function retryLater(failureCount: number, retry: () => void): number | undefined {
  return isServed
    ? window.setTimeout(retry, Math.min(FIRST_DELAY_MS * 2 ** failureCount, LONGEST_DELAY_MS))
    : undefined;
}

export function useRetried<T>(load: () => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [failureCount, setFailureCount] = useState(0);
  const loaded = useLoaded(load, [...inputs, failureCount]);
  useEffect(() => {
    if (loaded.error === undefined) return;
    const timer = retryLater(failureCount, () => setFailureCount(failureCount + 1));
    return () => clearTimeout(timer);
  }, [loaded.error, failureCount]);
  return loaded;
}
