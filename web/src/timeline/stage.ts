// The timeline's canvas and what it shows. It draws at once from what it has, fetches what the viewport needs, and
// draws again; it does not wait for the page to render.
import type { Stretch } from "../data/scene";
import { clamp, greatest, least } from "../format";
import { startDrawing } from "../ui/canvas";
import type { Theme } from "../ui/theme";
import { Fetcher } from "./fetcher";
import { type Frame, headOf, rowsInSight, timeAt } from "./frame";
import { type Job, NO_JOB } from "./job";
import { paint } from "./paint";
import {
  firstLanes,
  type Folds,
  isUnfolded,
  LANE,
  laneTop,
  layRows,
  type Row,
  type Shown,
  stripKey,
  workerKey,
} from "./rows";
import type { Span } from "./spans";

const NARROWEST_NS = 20;

export interface StageEvents {
  /** The reader has moved the view. */
  onView: (view: Stretch) => void;
  onFolds: (folds: Folds) => void;
  /** With "" once it is over. */
  onProblem: (message: string) => void;
}

export class Stage {
  readonly frame: Frame;
  private folds: Folds = new Map();
  private readonly fetcher: Fetcher;
  private request = 0;

  constructor(
    readonly canvas: HTMLCanvasElement,
    private readonly scroller: HTMLElement,
    theme: Theme,
    private readonly events: StageEvents,
  ) {
    const whole = { from: 0, to: 1 };
    this.frame = {
      theme,
      width: 0,
      height: 0,
      view: whole,
      extent: whole,
      scroll: 0,
      workers: new Map(),
      rows: new Map(),
      allArrows: false,
      job: NO_JOB,
      rankArrows: true,
    };
    this.fetcher = new Fetcher(this.frame, () => this.update({}), events.onProblem);
  }

  update(changes: Partial<Frame>): void {
    Object.assign(this.frame, changes);
    this.canvas.setAttribute("aria-busy", "true");
    this.fetcher.fetch();
    this.request ||= requestAnimationFrame(() => this.draw());
  }

  private draw() {
    this.request = 0;
    const pen = startDrawing(this.canvas, this.frame, this.frame.theme);
    if (!pen) return;
    Object.assign(this.canvas.dataset, paint(pen, this.frame));
    const titles = rowsInSight(this.frame).map(({ title }) => title);
    this.canvas.setAttribute("aria-description", titles.join("; "));
    this.canvas.setAttribute("aria-busy", String(!this.fetcher.fetch()));
  }

  close(): void {
    cancelAnimationFrame(this.request);
    this.request = -1;
    this.frame.rows = new Map();
  }

  // ---- The rows

  show(workers: Shown[], job: Job): void {
    this.frame.job = job;
    const from = least(workers.map(({ tracks, offset }) => tracks.layout.from + offset));
    const to = greatest(workers.map(({ tracks, offset }) => tracks.layout.to + offset));
    this.frame.extent = workers.length ? { from, to: Math.max(to, from + NARROWEST_NS) } : { from: 0, to: 1 };
    this.frame.workers = new Map(workers.map((worker) => [worker.name, worker]));
    this.layOut();
  }

  layOut(folds = this.folds): void {
    this.folds = folds;
    const rows = layRows([...this.frame.workers.values()], folds);
    const height = headOf(this.frame) + rows.reduce((sum, row) => sum + row.height, 0);
    this.canvas.parentElement?.style.setProperty("height", `${Math.max(height, this.frame.height)}px`);
    this.update({ rows: new Map(rows.map((row) => [row.key, row])), scroll: this.scroller.scrollTop });
  }

  /** A selected span stays in sight when the stage shrinks, as it does for the span's panel. */
  resize(width: number, height: number): void {
    const span = this.frame.selection?.span;
    const wasInSight = span && this.liesIn(span, this.rowsSeen());
    Object.assign(this.frame, { width, height });
    this.layOut();
    if (wasInSight) this.scrollToSpan(span);
  }

  /** From the upper lanes to all of them, to none, and back. */
  toggle(row: Row): void {
    if (!row.isOpen) this.folds.delete(row.key);
    else this.folds.set(row.key, row.kind === "strip" && row.foldedCount ? "unfolded" : "folded");
    this.layOut();
    this.events.onFolds(this.folds);
  }

  private unfold(span: Span) {
    const worker = this.frame.workers.get(span.worker);
    const titled = worker?.strips.find(({ strip }) => strip.index === span.strip);
    if (!worker || !titled || isUnfolded(this.frame.rows, span.worker, span)) return;
    const key = stripKey(span.worker, span.strip);
    this.folds.delete(workerKey(span.worker));
    if (span.lane >= firstLanes(worker, titled)) this.folds.set(key, "unfolded");
    else if (this.folds.get(key) === "folded") this.folds.delete(key);
    this.layOut();
    this.events.onFolds(this.folds);
  }

  // ---- Moving

  /** Without a view it shows everything. */
  look(view: Stretch = { from: -1e30, to: 1e30 }): void {
    const { extent } = this.frame;
    const margin = (extent.to - extent.from) * 0.01;
    const length = clamp(view.to - view.from, NARROWEST_NS, extent.to - extent.from + 2 * margin);
    const from = clamp(view.from, extent.from - margin, extent.to + margin - length);
    this.update({ view: { from, to: from + length } });
  }

  move(view?: Stretch): void {
    this.look(view);
    this.events.onView(this.frame.view);
  }

  timeAt(x: number): number {
    return timeAt(this.frame, x);
  }

  pan(pixels: number): void {
    this.move({ from: this.timeAt(pixels), to: this.timeAt(this.frame.width + pixels) });
  }

  /** A factor below 1 zooms in. What is at `x` stays there. */
  zoom(factor: number, x = this.frame.width / 2): void {
    const { from, to } = this.frame.view;
    const [at, bounded] = [this.timeAt(x), Math.max(factor, NARROWEST_NS / (to - from))];
    this.move({ from: at - (at - from) * bounded, to: at + (to - at) * bounded });
  }

  scrollBy(pixels: number): void {
    this.scrollTo(this.scroller.scrollTop + pixels);
  }

  scrollTo(top: number): void {
    this.scroller.scrollTop = top;
    this.update({ scroll: this.scroller.scrollTop });
  }

  /** The pixels of the rows that are in sight, from the top of the first. */
  rowsSeen(): Stretch {
    return { from: this.frame.scroll, to: this.frame.scroll + this.frame.height - headOf(this.frame) };
  }

  liesIn(span: Span, rows: Stretch): boolean {
    const top = laneTop(this.frame.rows, span.worker, span);
    return top + LANE > rows.from && top < rows.to;
  }

  /** No further than it must if the span is near, so that the eye can follow. */
  scrollToSpan(span: Span): void {
    const [top, { from, to }] = [laneTop(this.frame.rows, span.worker, span), this.rowsSeen()];
    if (top >= from && top + LANE <= to) return;
    const isNear = top >= from && top < to + (to - from);
    this.scrollTo(isNear ? top + 3 * LANE - (to - from) : top - (to - from) / 3);
  }

  scrollToWorker(worker: string): void {
    this.scrollTo(this.frame.rows.get(workerKey(worker))?.top ?? 0);
  }

  /** Unfolds the span's level and scrolls to it. With `zoom` it moves to its time too: if need be, or to fill the width. */
  reveal(span: Span, zoom?: "if needed" | "closely"): void {
    const worker = this.frame.workers.get(span.worker);
    if (!worker) return;
    this.unfold(span);
    this.scrollToSpan(span);
    const { view } = this.frame;
    const [start, seen, closely] = [span.start + worker.offset, view.to - view.from, zoom === "closely"];
    const isInSight =
      start >= view.from && start + span.length <= view.to && (span.length > seen / 100 || !span.length);
    const room = span.length ? span.length * (closely ? 0.15 : 4) : seen / (closely ? 8 : 2);
    if (closely || (zoom && !isInSight)) this.move({ from: start - room, to: start + span.length + room });
  }
}
