// The geometry and the drawing of stacked columns, however many there are.
import { type Format, greatest, ticks, tickText } from "../format";
import type { Pen } from "../ui/canvas";
import { fitNames, measurer } from "../ui/fit";
import type { Size } from "../ui/hooks";
import type { Theme } from "../ui/theme";

export interface Series {
  name: string;
  colour: string;
  /** By column. NaN is absent. */
  values: Float64Array;
}

export interface Stacks {
  labels: string[];
  series: Series[];
  format: Format;
  /** What a column is, such as "Step". */
  noun: string;
}

export interface Shape extends Size {
  first: number;
  end: number;
  logarithmic: boolean;
  /** The columns lie on their sides. */
  swapped: boolean;
}

/** How far each column is from the mean one. Where columns share a pixel, it shows the one that stands out most. */
export function oddness({ labels, series }: Stacks): Float64Array {
  const distances = new Float64Array(labels.length);
  for (const { values } of series) {
    const mean = values.reduce((sum, value) => sum + (value || 0), 0) / values.length;
    for (let i = 0; i < values.length; i++) distances[i] += Math.abs((values[i] || 0) - mean);
  }
  return distances;
}

/** "Along" runs over the columns, and "up" over their values, whichever way the chart lies. */
export class ColumnPlot {
  readonly left: number;
  readonly top = 10;
  readonly length: number;
  readonly reach: number;
  /** The column that each slot shows. */
  readonly slots: number[] = [];
  private readonly most: number;
  private readonly floor: number;

  constructor(
    private readonly stacks: Stacks,
    readonly shape: Shape,
    odd: Float64Array,
  ) {
    const { first, end, swapped } = shape;
    this.left = swapped ? Math.min(120, shape.width / 4) : 58;
    const [wide, high] = [Math.max(1, shape.width - this.left - (swapped ? 28 : 8)), shape.height - this.top - 26];
    [this.length, this.reach] = swapped ? [high, wide] : [wide, high];
    const slotCount = Math.min(end - first, Math.max(1, Math.floor(this.length / 2)));
    for (let slot = 0, column = first; slot < slotCount; slot++) {
      let best = column;
      for (const stop = first + Math.round(((slot + 1) * (end - first)) / slotCount); column < stop; column++)
        if (odd[column] > odd[best]) best = column;
      this.slots.push(best);
    }
    this.most =
      greatest(
        this.slots.map((column) => this.total(column)),
        0,
      ) * 1.02 || 1;
    let smallest = this.most;
    for (const { values } of stacks.series)
      for (const column of this.slots) if (values[column] > 0) smallest = Math.min(smallest, values[column]);
    this.floor = 10 ** Math.floor(Math.log10(Math.max(smallest / 2, this.most / 1e7)));
  }

  total(column: number): number {
    return this.stacks.series.reduce((sum, { values }) => sum + (values[column] || 0), 0);
  }

  private up(value: number): number {
    if (!this.shape.logarithmic) return (value / this.most) * this.reach;
    return value > this.floor ? (Math.log(value / this.floor) / Math.log(this.most / this.floor)) * this.reach : 0;
  }

  along({ x, y }: { x: number; y: number }): number {
    return this.shape.swapped ? y - this.top : x - this.left;
  }

  /** The column under the point, and the series if it is on one. */
  hit(point: { x: number; y: number }): { slot: number; column: number; series?: Series } | undefined {
    const slot = Math.floor((this.along(point) / this.length) * this.slots.length);
    if (slot < 0 || slot >= this.slots.length) return undefined;
    const column = this.slots[slot];
    const up = this.shape.swapped ? point.x - this.left : this.top + this.reach - point.y;
    let sum = 0;
    return {
      slot,
      column,
      series: up < 0 ? undefined : this.stacks.series.find(({ values }) => this.up((sum += values[column] || 0)) > up),
    };
  }

  /** Left, top, width and height. */
  box(along: number, length: number, up: number, reach: number): [number, number, number, number] {
    return this.shape.swapped
      ? [this.left + up, this.top + along, reach, length]
      : [this.left + along, this.top + this.reach - up - reach, length, reach];
  }

  private drawAxes(pen: Pen, theme: Theme) {
    const { swapped, logarithmic } = this.shape;
    const marks = logarithmic
      ? Array.from(
          { length: Math.floor(Math.log10(this.most / this.floor)) + 1 },
          (_, power) => this.floor * 10 ** power,
        )
      : ticks(0, this.most, this.reach / (swapped ? 80 : 34));
    pen.textAlign = swapped ? "center" : "right";
    for (const mark of marks) {
      const [x, y, width, height] = this.box(0, this.length, Math.round(this.up(mark)), 1);
      pen.fillStyle = theme.line;
      pen.fillRect(x, y, width, height);
      pen.fillStyle = theme.muted;
      pen.fillText(tickText(this.stacks.format, mark), swapped ? x : x - 8, swapped ? y + height + 14 : y);
    }
    pen.textAlign = swapped ? "right" : "center";
    const pitch = this.length / this.slots.length;
    const longest = greatest(
      this.slots.map((column) => this.stacks.labels[column].length),
      1,
    );
    const every = Math.ceil((swapped ? 16 : Math.min(longest * 6.5 + 16, 130)) / pitch);
    const labels = this.slots.filter((_, slot) => slot % every === 0).map((column) => this.stacks.labels[column]);
    fitNames(labels, swapped ? this.left - 10 : pitch * every - 6, measurer(11)).forEach((label, i) => {
      const [x, y] = this.box((i * every + 0.5) * pitch, 0, 0, 0);
      pen.fillText(label, swapped ? x - 8 : x, swapped ? y : y + 14);
    });
    pen.textAlign = "left";
  }

  draw(pen: Pen, theme: Theme): void {
    this.drawAxes(pen, theme);
    const pitch = this.length / this.slots.length;
    const gap = pitch < 5 ? 0 : Math.max(1, pitch * 0.18, pitch - 84);
    const sums = new Float64Array(this.slots.length);
    for (const { values, colour } of this.stacks.series) {
      pen.fillStyle = colour;
      this.slots.forEach((column, slot) => {
        const low = Math.round(this.up(sums[slot]));
        const reach = Math.round(this.up((sums[slot] += values[column] || 0))) - low;
        const start = Math.round(slot * pitch + gap / 2);
        // A thin line of the page between segments tells them apart without colour.
        if (reach > 0)
          pen.fillRect(
            ...this.box(
              start,
              Math.round((slot + 1) * pitch - gap / 2) - start,
              low,
              reach - (gap && reach > 3 ? 1 : 0),
            ),
          );
      });
    }
  }
}
