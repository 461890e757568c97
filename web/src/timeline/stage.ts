// The timeline's canvas and what it shows. It draws at once from what it has, fetches what the viewport needs, and
// draws again; it does not wait for the page to render.
import { firstAtLeast, type Stretch } from "../data/scene";
import { bytes, clamp, counted, duration, greatest, instant, least, real } from "../format";
import { startDrawing } from "../ui/canvas";
import { messageOf } from "../ui/hooks";
import type { Theme } from "../ui/theme";
import type { Tip } from "../ui/tip";
import { type Frame, GRAIN_PIXELS, paint, rowsInSight, type Selected } from "./paint";
import { LANE, lanesShown, layRows, PATH_KINDS, type Row, RULER, type Shown, stripKey, TITLE } from "./rows";

const NARROWEST_NS = 20;

export interface Hit {
  row: Row;
  onTitle?: boolean;
  /** With a count above 1 it is a fold of short spans. */
  span?: Selected & { count: number };
  tip?: Tip;
}

export interface StageEvents {
  /** The reader has moved the view. */
  onView: (view: Stretch) => void;
  onHeight: (height: number) => void;
  onProblem: (message: string) => void;
}

export class Stage {
  readonly frame: Frame;
  private workers: Shown[] = [];
  private readonly clicks = new Map<string, number>();
  private request = 0;

  constructor(
    readonly canvas: HTMLCanvasElement,
    private readonly scroller: HTMLElement,
    theme: Theme,
    private readonly events: StageEvents,
  ) {
    const whole = { from: 0, to: 1 };
    this.frame = { theme, width: 0, height: 0, view: whole, extent: whole, scroll: 0, rows: [], allArrows: false };
  }

  update(changes: Partial<Frame>): void {
    Object.assign(this.frame, changes);
    this.canvas.setAttribute("aria-busy", "true");
    this.fetch();
    this.request ||= requestAnimationFrame(() => this.draw());
  }

  close(): void {
    cancelAnimationFrame(this.request);
    this.request = -1;
    this.frame.rows = [];
  }

  show(workers: Shown[]): void {
    this.workers = workers;
    const from = least(workers.map(({ tracks, offset }) => tracks.layout.from + offset));
    const to = greatest(workers.map(({ tracks, offset }) => tracks.layout.to + offset));
    this.frame.extent = workers.length ? { from, to: Math.max(to, from + NARROWEST_NS) } : { from: 0, to: 1 };
    this.layOut();
  }

  private layOut() {
    const rows = layRows(this.workers, this.clicks);
    this.events.onHeight(RULER + rows.reduce((sum, row) => sum + row.height, 0));
    this.update({ rows });
  }

  fold(key: string): void {
    this.clicks.set(key, (this.clicks.get(key) ?? 0) + 1);
    this.layOut();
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
    const { view, width } = this.frame;
    return view.from + (x / width) * (view.to - view.from);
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
    this.scroller.scrollTop += pixels;
  }

  /** Brings the span into sight; with `closely`, it fills most of the width. */
  reveal(span: Selected, closely: boolean): void {
    const worker = this.workers.find(({ name }) => name === span.worker);
    const strip = worker?.tracks.layout.strips.at(span.strip);
    if (!worker || !strip) return;
    const key = stripKey(worker, span.strip);
    if (lanesShown(strip, this.clicks.get(key) ?? 0) <= span.lane) {
      this.clicks.set(key, lanesShown(strip, 0) > span.lane ? 0 : 1);
      this.layOut();
    }
    const { view, rows, height } = this.frame;
    const [start, seen] = [span.start + worker.offset, view.to - view.from];
    const isInSight =
      start >= view.from && start + span.length <= view.to && (span.length > seen / 100 || !span.length);
    const room = span.length ? span.length * (closely ? 0.15 : 4) : seen / (closely ? 8 : 2);
    if (closely || !isInSight) this.move({ from: start - room, to: start + span.length + room });
    const y = (rows.find((row) => row.key === key)?.top ?? 0) + TITLE + span.lane * LANE;
    // The rows may just have grown, and the scroller with them only at the next frame.
    requestAnimationFrame(() => {
      if (y < this.scroller.scrollTop || y + LANE + RULER > this.scroller.scrollTop + height)
        this.scroller.scrollTop = y - height / 3;
    });
  }

  // ---- Fetching and drawing

  /** At most one request is under way for a worker; when it ends, the next is for wherever the view is by then. */
  private fetch(): boolean {
    const { view, width } = this.frame;
    const rows = width ? rowsInSight(this.frame).filter((row) => row.kind === "strip" || row.kind === "counter") : [];
    let isCurrent = true;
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
      const wanted = JSON.stringify(viewport);
      if (worker.fetched === wanted) continue;
      isCurrent = false;
      if (worker.isFetching) continue;
      worker.isFetching = true;
      void worker.tracks
        .layers(viewport)
        .then((layers) => (worker.layers = layers))
        .catch((error: unknown) => this.events.onProblem(messageOf(error)))
        .finally(() => {
          Object.assign(worker, { fetched: wanted, isFetching: false });
          this.update({});
        });
    }
    return isCurrent;
  }

  private draw() {
    this.request = 0;
    const pen = startDrawing(this.canvas, this.frame, this.frame.theme);
    if (!pen) return;
    this.canvas.dataset.arrows = String(paint(pen, this.frame));
    this.canvas.setAttribute("aria-busy", String(!this.fetch()));
  }

  // ---- What lies under the pointer

  private spanAt(row: Row & { kind: "strip" }, depth: number, time: number): Hit {
    const scene = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene;
    const lane = depth < row.laneCount ? scene?.strips[row.strip.index]?.at(depth) : undefined;
    if (!scene || !lane) return { row };
    const reach = this.timeAt(row.strip.kind === "markers" ? 5 : 2) - this.timeAt(0);
    const next = firstAtLeast(lane.ends, time);
    const i =
      lane.starts[next] <= time || !(time - lane.ends[next - 1] < Math.min(reach, lane.starts[next] - time || reach))
        ? next
        : next - 1;
    if (!(lane.starts[i] - reach <= time)) return { row };
    const [start, length, count, name] = [
      lane.starts[i],
      lane.ends[i] - lane.starts[i],
      lane.counts[i],
      scene.names[lane.names[i]],
    ];
    const rows: Tip["rows"] = [["Start", instant(start + row.worker.offset, reach)]];
    if (length) rows.unshift(["Duration", duration(length)]);
    if (row.strip.kind === "path") rows.unshift(["On the path as", ...PATH_KINDS[lane.roles[i]]]);
    return {
      row,
      span: {
        worker: row.worker.name,
        strip: row.strip.index,
        lane: depth,
        index: lane.indexes[i],
        start,
        length,
        name,
        count,
      },
      tip:
        count > 1
          ? { title: `${counted(count, "short span")}, such as ${name}`, rows, hint: "Click to zoom in" }
          : { title: name, rows },
    };
  }

  hit(x: number, y: number): Hit | undefined {
    const down = y - RULER + this.frame.scroll;
    const row = y < RULER ? undefined : this.frame.rows.find(({ top, height }) => down >= top && down < top + height);
    if (!row) return undefined;
    if (row.kind === "worker" || down < row.top + TITLE) return { row, onTitle: true };
    const time = this.timeAt(x) - row.worker.offset;
    if (row.kind === "strip") return this.spanAt(row, Math.floor((down - row.top - TITLE) / LANE), time);
    const levels = row.worker.layers.find((layer) => layer.from <= time && time <= layer.to)?.scene.counters[row.index];
    const value = levels?.values[firstAtLeast(levels.times, time) - 1];
    const format = row.worker.tracks.layout.counters[row.index].isBytes ? bytes : real;
    return { row, tip: value === undefined ? undefined : { title: row.title, rows: [["Value", format(value)]] } };
  }
}
