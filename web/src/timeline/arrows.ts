// Draws what lies over the rows: the selected span and the arrows.
import type { Anchor, Level } from "../data/scene";
import { shortName } from "../format";
import type { Pen } from "../ui/canvas";
import { nameColour, SPAN_INK } from "../ui/theme";
import { Brush, type Frame, rowsInSight } from "./frame";
import { isUnfolded, LANE, laneTop, type Shown } from "./rows";
import { type Selection, type Span, spansOf } from "./spans";

const MOST_ARROWS = 300;

class ArrowPainter extends Brush {
  private laneY(worker: string, level: Level): number {
    return this.y(laneTop(this.frame.rows, worker, level));
  }

  private curve({ name, offset }: Shown, [from, to]: [Anchor, Anchor]) {
    const { pen } = this;
    const [x1, x2] = [this.x(from.start + offset), this.x(to.start + offset)];
    const [y1, y2] = [this.laneY(name, from) + LANE / 2, this.laneY(name, to) + LANE / 2];
    const bend = Math.min(40, Math.abs(x2 - x1) / 2 + 12);
    pen.strokeStyle = pen.fillStyle = this.frame.theme.text;
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.bezierCurveTo(x1 + bend, y1, x2 - bend, y2, x2 - 4, y2);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x2, y2);
    pen.lineTo(x2 - 6, y2 - 3);
    pen.lineTo(x2 - 6, y2 + 3);
    pen.fill();
  }

  private allArrows(worker: Shown): number {
    const { view } = this.frame;
    const inSight = ({ start }: Anchor) => start + worker.offset >= view.from && start + worker.offset <= view.to;
    const arrows = worker.layers.flatMap(({ scene }) => scene.arrows).filter((ends) => ends.every(inSight));
    if (arrows.length > MOST_ARROWS) return 0;
    this.pen.globalAlpha = 0.3;
    for (const ends of arrows) this.curve(worker, ends);
    this.pen.globalAlpha = 1;
    return arrows.length;
  }

  private boxOf(span: Span, { offset }: Shown): [x: number, y: number, width: number, height: number] {
    const left = this.x(span.start + offset);
    const width = Math.max(2, this.x(span.start + span.length + offset) - left - 1);
    return [left, this.laneY(span.worker, span), width, LANE - 1];
  }

  /** A span of a folded level is drawn on what stands for that, so that no arrow or outline lands on another span. */
  private selection(selection: Selection): number {
    const { pen, frame } = this;
    const worker = frame.workers.get(selection.span.worker);
    if (!worker) return 0;
    for (const span of spansOf(selection).filter((each) => !isUnfolded(frame.rows, each.worker, each))) {
      const [x, y, width, height] = this.boxOf(span, worker);
      this.box(nameColour(span.name), x, y, width, height);
      this.label(SPAN_INK, shortName(span.name), x, x + width, y);
    }
    const arrows = selection.arrows.slice(0, MOST_ARROWS);
    for (const ends of arrows) this.curve(worker, ends);
    pen.strokeStyle = frame.theme.text;
    pen.lineWidth = 2;
    pen.strokeRect(...this.boxOf(selection.span, worker));
    pen.lineWidth = 1;
    return arrows.length;
  }

  paint(): number {
    const { frame } = this;
    const workers = frame.allArrows ? new Set(rowsInSight(frame).map((row) => row.worker)) : [];
    const others = [...workers].reduce((sum, worker) => sum + this.allArrows(worker), 0);
    return others + (frame.selection ? this.selection(frame.selection) : 0);
  }
}

/** Returns how many arrows it drew. */
export const paintArrows = (pen: Pen, frame: Frame): number => new ArrowPainter(pen, frame).paint();
