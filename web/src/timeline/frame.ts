// All that one picture of the timeline is drawn from, and how its times and rows become pixels.
import type { Stretch } from "../data/scene";
import { fitted, type Pen } from "../ui/canvas";
import type { Size } from "../ui/hooks";
import type { Theme } from "../ui/theme";
import type { Job } from "./job";
import { LANE, PATH_BAND, type Row, RULER, type Shown } from "./rows";
import type { Selection } from "./spans";

export interface Frame extends Size {
  theme: Theme;
  view: Stretch;
  extent: Stretch;
  scroll: number;
  workers: Map<string, Shown>;
  /** By key, from top to bottom. */
  rows: Map<string, Row>;
  selection?: Selection;
  range?: Stretch;
  /** Spans whose names fail it are dimmed. */
  test?: (name: string) => boolean;
  allArrows: boolean;
  job: Job;
  rankArrows: boolean;
}

/** The height of what stays above the rows. */
export const headOf = ({ job }: Frame): number => RULER + (job.legs.length && PATH_BAND);

export const rowsInSight = (frame: Frame): Row[] =>
  [...frame.rows.values()].filter(
    ({ top, height }) => top + height > frame.scroll && top < frame.scroll + frame.height - headOf(frame),
  );

export const timeAt = ({ view, width }: Frame, x: number): number => view.from + (x / width) * (view.to - view.from);

export class Brush {
  protected readonly scale: number;

  constructor(
    protected readonly pen: Pen,
    protected readonly frame: Frame,
  ) {
    this.scale = frame.width / (frame.view.to - frame.view.from);
  }

  /** Not far outside the canvas, as a box many screens wide draws badly. */
  protected x(time: number): number {
    return Math.max(-8, Math.min((time - this.frame.view.from) * this.scale, this.frame.width + 8));
  }

  protected y(top: number): number {
    return headOf(this.frame) + top - this.frame.scroll;
  }

  protected box(colour: string, x: number, y: number, width: number, height: number) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  protected label(colour: string, text: string, left: number, right: number, y: number) {
    const x = Math.max(left, 0) + 4;
    this.pen.fillStyle = colour;
    this.pen.fillText(fitted(this.pen, text, Math.min(right, this.frame.width) - x - 3), x, y + LANE / 2);
  }
}
