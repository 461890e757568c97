// Draws the timeline. The work follows the pixels: spans that share one are stepped over by binary search.
import { firstAtLeast, type Lane, type Scene, type Stretch } from "../data/scene";
import type { Layer } from "../data/tracks";
import { bytes, counted, duration, instant, real, shortName, ticks } from "../format";
import { fitted, type Pen } from "../ui/canvas";
import { mix, nameColour, SERIES, SPAN_INK, type Theme } from "../ui/theme";
import { paintArrows } from "./arrows";
import { Brush, type Frame, rowsInSight } from "./frame";
import { JobPainter } from "./job_paint";
import { LANE, PATH_KINDS, type Row, RULER, type Shown, type StripRow, TITLE } from "./rows";

/** The width to which short spans are folded. */
export const GRAIN_PIXELS = 2;
const PATH_FILLS = PATH_KINDS.map(([, colour]) => mix(colour, "#ffffff", 0.3));

interface Palette {
  test: Frame["test"];
  theme: Theme;
  fills: string[];
  dim: boolean[];
  labels: (string | undefined)[];
}

const palettes = new WeakMap<Scene, Palette>();

function paletteOf(scene: Scene, { test, theme }: Frame): Palette {
  let palette = palettes.get(scene);
  if (!palette || palette.test !== test || palette.theme !== theme) {
    const dim = scene.names.map((name) => (test ? !test(name) : false));
    const fills = scene.names.map((name, i) =>
      dim[i] ? mix(theme.surface, nameColour(name), 0.22) : nameColour(name),
    );
    palettes.set(scene, (palette = { test, theme, fills, dim, labels: [] }));
  }
  return palette;
}

class Painter extends Brush {
  /** Calls `draw` for each layer in sight, clipped to its stretch, with that in the worker's times. */
  private eachLayer(worker: Shown, draw: (layer: Layer, from: number, to: number) => void) {
    const { pen, frame } = this;
    for (const layer of worker.layers) {
      const [from, to] = [
        Math.max(layer.from, frame.view.from - worker.offset),
        Math.min(layer.to, frame.view.to - worker.offset),
      ];
      const [left, right] = [Math.round(this.x(from + worker.offset)), Math.round(this.x(to + worker.offset))];
      if (left >= right) continue;
      pen.save();
      pen.beginPath();
      pen.rect(left, 0, right - left, frame.height);
      pen.clip();
      draw(layer, from, to);
      pen.restore();
    }
  }

  /** With `byRole`, those are the colours rather than the names'. */
  private spans(scene: Scene, lane: Lane, offset: number, from: number, to: number, y: number, byRole?: string[]) {
    const { starts, ends, names, counts, roles } = lane;
    const palette = paletteOf(scene, this.frame);
    // Neighbours of one colour are drawn as one box.
    let [fill, runLeft, runRight] = ["", 0, -Infinity];
    const flush = () => {
      if (fill) this.box(fill, runLeft, y, runRight - runLeft, LANE - 1);
      fill = "";
    };
    for (let i = firstAtLeast(ends, from); i < starts.length && starts[i] <= to;) {
      const [left, right, name] = [this.x(starts[i] + offset), this.x(ends[i] + offset), names[i]];
      const colour = byRole && !palette.dim[name] ? byRole[roles[i]] : palette.fills[name];
      if (right - left > 2 * GRAIN_PIXELS) {
        flush();
        const isFold = counts[i] > 1;
        this.box(colour, left, y + (isFold ? 4 : 0), right - left - (isFold ? 0 : 1), LANE - (isFold ? 9 : 1));
        if (right - left > 26 && !isFold)
          this.label(
            palette.dim[name] ? this.frame.theme.muted : SPAN_INK,
            (palette.labels[name] ??= shortName(scene.names[name])),
            left,
            right,
            y,
          );
        i++;
        continue;
      }
      const [first, last] = [Math.floor(left), Math.max(Math.floor(left) + 1, Math.round(right))];
      if (fill !== colour || first > runRight) {
        flush();
        [fill, runLeft] = [colour, first];
      }
      runRight = last;
      const next = last / this.scale + this.frame.view.from - offset;
      i = ends[i + 1] > next ? i + 1 : firstAtLeast(ends, next, i + 1);
    }
    flush();
  }

  private markers(scene: Scene, { starts, names }: Lane, offset: number, from: number, to: number, y: number) {
    const { pen } = this;
    const palette = paletteOf(scene, this.frame);
    const reach = 5 / this.scale;
    for (
      let i = firstAtLeast(starts, from - reach);
      i < starts.length && starts[i] <= to + reach;
      i = firstAtLeast(starts, starts[i] + reach, i + 1)
    ) {
      const x = this.x(starts[i] + offset);
      pen.fillStyle = palette.dim[names[i]] ? this.frame.theme.line : SERIES[3];
      pen.beginPath();
      pen.moveTo(x, y + 2);
      pen.lineTo(x + 5, y + LANE - 3);
      pen.lineTo(x - 5, y + LANE - 3);
      pen.fill();
    }
  }

  private strip(row: StripRow) {
    const top = this.y(row.top) + TITLE;
    const first = Math.max(0, Math.floor((RULER - top) / LANE));
    const end = Math.min(row.laneCount, Math.ceil((this.frame.height - top) / LANE));
    this.eachLayer(row.worker, ({ scene }, from, to) => {
      scene.strips[row.strip.index]?.slice(first, Math.max(first, end)).forEach((lane, i) => {
        const [y, { offset }] = [top + (first + i) * LANE, row.worker];
        if (row.strip.kind === "markers") this.markers(scene, lane, offset, from, to, y);
        else this.spans(scene, lane, offset, from, to, y, row.strip.kind === "path" ? PATH_FILLS : undefined);
      });
    });
    if (!row.foldedCount) return;
    const { theme, width } = this.frame;
    const y = top + row.laneCount * LANE;
    this.box(theme.sunken, 0, y, width, LANE - 1);
    this.label(theme.muted, `${counted(row.foldedCount, "more level")}: click to show`, 16, width, y);
  }

  private counter(row: Row & { kind: "counter" }) {
    const { pen, frame } = this;
    const { layout } = row.worker.tracks;
    const { least, most, isBytes } = layout.counters[row.index];
    const [low, bottom, room] = [Math.min(least, 0), this.y(row.top) + row.height - 5, row.height - TITLE - 5];
    const yOf = (value: number) => bottom - ((value - low) / (most - low || 1)) * room;
    pen.fillStyle = frame.theme.muted;
    pen.textAlign = "right";
    pen.fillText(`up to ${(isBytes ? bytes : real)(most)}`, frame.width - 8, this.y(row.top) + TITLE / 2 + 1);
    pen.textAlign = "left";
    if (room <= 0) return;
    this.eachLayer(row.worker, ({ scene }, from, to) => {
      const { times, values, peaks } = scene.counters[row.index];
      pen.fillStyle = mix(frame.theme.surface, SERIES[0], 0.62);
      for (let i = Math.max(0, firstAtLeast(times, from) - 1); i < times.length && times[i] <= to;) {
        const left = Math.floor(this.x(times[i] + row.worker.offset));
        const next = (left + 1) / this.scale + frame.view.from - row.worker.offset;
        let peak = peaks[i];
        for (i++; i < times.length && times[i] < next; i++) peak = Math.max(peak, peaks[i]);
        const right = Math.floor(this.x((i < times.length ? times[i] : layout.to) + row.worker.offset));
        pen.fillRect(left, yOf(peak), 1, bottom - yOf(peak));
        pen.fillRect(left, yOf(values[i - 1]) - 1, right - left, bottom - yOf(values[i - 1]) + 1);
      }
    });
  }

  /** Tints the time for which the report has only an outline. */
  private outlineOnly(row: Row) {
    const { tracks, offset } = row.worker;
    const edges = [tracks.layout.from, ...tracks.whole.flatMap(({ from, to }) => [from, to]), tracks.layout.to];
    for (let i = 0; i < edges.length; i += 2)
      this.box(
        `${SERIES[1]}1c`,
        this.x(edges[i] + offset),
        this.y(row.top),
        this.x(edges[i + 1] + offset) - this.x(edges[i] + offset),
        row.height,
      );
  }

  private row(row: Row) {
    const { pen, frame } = this;
    const y = this.y(row.top);
    if (row.kind === "worker") this.box(frame.theme.sunken, 0, y, frame.width, row.height);
    else this.outlineOnly(row);
    this.box(frame.theme.line, 0, y, frame.width, 1);
    const title = fitted(pen, row.title, frame.width - (row.kind === "counter" ? 130 : 50));
    pen.save();
    if (row.kind === "worker") pen.font = `600 12px ${frame.theme.font}`;
    pen.fillStyle = row.kind === "worker" ? frame.theme.text : frame.theme.muted;
    pen.fillText(`${row.isOpen ? "▾  " : "▸  "}${title}`, 8, y + (row.kind === "worker" ? row.height : TITLE) / 2 + 1);
    pen.restore();
    if (row.kind === "strip") this.strip(row);
    else if (row.kind === "counter") this.counter(row);
  }

  private ruler(marks: number[]) {
    const { pen, frame } = this;
    const { theme, extent, view, width } = frame;
    this.box(theme.surface, 0, 0, width, RULER);
    this.box(theme.line, 0, RULER - 1, width, 1);
    const overall = (time: number) => ((time - extent.from) / (extent.to - extent.from)) * width;
    this.box(theme.sunken, 0, 0, width, 5);
    this.box(theme.accent, overall(view.from), 0, Math.max(3, overall(view.to) - overall(view.from)), 5);
    for (const mark of marks) {
      this.box(theme.line, Math.round(this.x(mark)), 12, 1, RULER - 12);
      pen.fillStyle = theme.muted;
      pen.fillText(instant(mark, marks[1] - marks[0] || (view.to - view.from) / 2), this.x(mark) + 5, 21);
    }
  }

  private range({ from, to }: Stretch) {
    const { theme, height } = this.frame;
    const [left, right] = [this.x(from), this.x(to)];
    this.box(`${theme.accent}22`, left, RULER, right - left, height);
    this.box(theme.accent, left, 12, 1, height);
    this.box(theme.accent, right, 12, 1, height);
    this.box(theme.accent, left, 12, right - left, RULER - 13);
    this.label(theme.surface, duration(to - from), left, right, 14);
  }

  paint() {
    const { frame } = this;
    const marks = ticks(frame.view.from, frame.view.to, frame.width / 130);
    for (const mark of marks) this.box(frame.theme.sunken, Math.round(this.x(mark)), RULER, 1, frame.height);
    for (const row of rowsInSight(frame)) this.row(row);
    const job = new JobPainter(this.pen, frame);
    job.marks();
    const counts = { rankArrows: job.arrows(), arrows: paintArrows(this.pen, frame) };
    job.band();
    job.omissions();
    this.ruler(marks);
    if (frame.range) this.range(frame.range);
    return counts;
  }
}

/** Returns how many arrows it drew, within workers and between them. */
export const paint = (pen: Pen, frame: Frame): Record<"arrows" | "rankArrows", number> =>
  new Painter(pen, frame).paint();
