// Keeps each worker's layers up with the view. At most one request is under way for a worker; when it ends, the next is
// for wherever the view is by then.
import type { Viewport } from "../data/tracks";
import { greatest, least } from "../format";
import { messageOf } from "../ui/hooks";
import { type Frame, rowsInSight } from "./frame";
import { GRAIN_PIXELS } from "./paint";
import { retryLater } from "./retry";
import type { Shown } from "./rows";

interface Progress {
  /** The viewport of the last request that ended, until it is time to try a failed one again. */
  asked?: string;
  isFetching?: boolean;
  problem?: string;
  failureCount: number;
  timer?: number;
}

export class Fetcher {
  private readonly progress = new WeakMap<Shown, Progress>();

  constructor(
    private readonly frame: Frame,
    private readonly onChange: () => void,
    private readonly onProblem: (message: string) => void,
  ) {}

  /** Returns whether every worker in sight has had its answer. */
  fetch(): boolean {
    const { view, width } = this.frame;
    const rows = width ? rowsInSight(this.frame).filter((row) => row.kind === "strip" || row.kind === "counter") : [];
    let [isCurrent, problem] = [true, ""];
    for (const worker of new Set(rows.map((row) => row.worker))) {
      const strips = rows.flatMap((row) =>
        row.worker === worker && row.kind === "strip" && row.laneCount ? [row.strip.index] : [],
      );
      const firstStrip = strips.length && least(strips);
      const viewport = {
        from: view.from - worker.offset,
        to: view.to - worker.offset,
        grain: ((view.to - view.from) / width) * GRAIN_PIXELS,
        firstStrip,
        stripCount: greatest(strips, -1) + 1 - firstStrip,
      };
      const progress = this.progress.get(worker) ?? { failureCount: 0 };
      this.progress.set(worker, progress);
      problem ||= progress.problem ?? "";
      if (progress.asked === JSON.stringify(viewport)) continue;
      isCurrent = false;
      if (!progress.isFetching) void this.ask(worker, viewport, progress);
    }
    this.onProblem(problem);
    return isCurrent;
  }

  private async ask(worker: Shown, viewport: Viewport, progress: Progress) {
    clearTimeout(progress.timer);
    progress.isFetching = true;
    try {
      worker.layers = await worker.tracks.layers(viewport);
      Object.assign(progress, { problem: undefined, failureCount: 0 });
    } catch (error) {
      progress.problem = messageOf(error);
      progress.timer = retryLater(progress.failureCount++, () => {
        progress.asked = undefined;
        this.onChange();
      });
    }
    Object.assign(progress, { asked: JSON.stringify(viewport), isFetching: false });
    this.onChange();
  }
}
