// Draws what joins the workers: the arrows between ranks, and the job's critical path.
import { counted, shortName } from "../format";
import { GREW, SPAN_INK } from "../ui/theme";
import { Brush, rowsInSight } from "./frame";
import { type Call, type Dependency, isCallOf, type Leg, longerWait } from "./job";
import { LANE, laneTop, PATH_BAND, RULER } from "./rows";

/** More would hide the spans. They are those on the path, and then the longest waits. */
const MOST_ARROWS = 150;
/** A collective's wait that is narrower gets no arrow, unless it is selected or the path goes through it. */
const LEAST_WAIT_PIXELS = 3;
const HEAD = 7;

interface Ends {
  x: number;
  /** Where its wait ends. */
  waitX: number;
  y: number;
}

/** It names an op only if that has a good part of the time. */
function legLabel({ worker, name, nameTime, step, from, to }: Leg): string {
  const what = nameTime * 3 >= to - from ? shortName(name) : step && `step ${step}`;
  return what ? `${worker} · ${what}` : worker;
}

export class JobPainter extends Brush {
  private omittedCount = 0;

  private endOf(call: Call): Ends | undefined {
    const worker = this.frame.workers.get(call.worker);
    const level = worker?.tracks.layout.calls.at(call.number);
    if (!worker || !level) return undefined;
    const x = (call.start - worker.start + worker.offset - this.frame.view.from) * this.scale;
    return { x, waitX: x + call.wait * this.scale, y: this.y(laneTop(this.frame.rows, call.worker, level)) };
  }

  /** A line under a call, for as long as it waited. */
  private underline({ x, waitX, y }: Ends, colour: string) {
    const [left, right] = [Math.max(x, 0), Math.min(waitX, this.frame.width)];
    if (right > left) this.box(colour, left, y + LANE - 2, right - left, 3);
  }

  /** From the moment when both calls had started, or else from the send, to the end of the wait. */
  private arrow(from: Ends, to: Ends, colour: string, width: number) {
    const { pen } = this;
    const isDown = to.y > from.y;
    const [x1, y1, x2, y2] = [from.waitX, from.y + (isDown ? LANE - 1 : 0), to.waitX, to.y + (isDown ? 0 : LANE - 1)];
    const angle = Math.atan2(y2 - y1, x2 - x1);
    const back = (turn: number) => [x2 - HEAD * Math.cos(angle + turn), y2 - HEAD * Math.sin(angle + turn)] as const;
    this.underline(from, colour);
    this.underline(to, colour);
    pen.strokeStyle = pen.fillStyle = colour;
    pen.lineWidth = width;
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(...back(0));
    pen.stroke();
    pen.beginPath();
    pen.arc(x1, y1, 2.5, 0, 2 * Math.PI);
    pen.moveTo(x2, y2);
    pen.lineTo(...back(0.5));
    pen.lineTo(...back(-0.5));
    pen.fill();
    pen.lineWidth = 1;
  }

  /** Returns how many it drew. */
  arrows(): number {
    const { job, selection, workers, theme, width, height, rankArrows } = this.frame;
    const worker = workers.get(selection?.span.worker ?? "");
    const isSelected = ({ from, to }: Dependency) =>
      Boolean(selection && worker && [from, to].some((call) => isCallOf(selection.span, worker, call)));
    let count = 0;
    for (const each of job.dependencies) {
      const isOwn = isSelected(each);
      const isWorthIt = each.isOnPath || each.isMessage || longerWait(each) * this.scale >= LEAST_WAIT_PIXELS;
      if (!isOwn && !(rankArrows && isWorthIt)) continue;
      const [from, to] = [this.endOf(each.from), this.endOf(each.to)];
      if (!from || !to || Math.max(from.waitX, to.waitX) < 0 || Math.min(from.x, to.x) > width) continue;
      if (Math.max(from.y, to.y) < 0 || Math.min(from.y, to.y) > height) continue;
      if (!isOwn && count >= MOST_ARROWS) {
        this.omittedCount++;
        continue;
      }
      const colour = isOwn ? theme.text : each.isOnPath ? GREW : `${theme.accent}99`;
      this.arrow(from, to, colour, isOwn || each.isOnPath ? 1.5 : 1);
      count++;
    }
    return count;
  }

  /** Calls `draw` for the legs in sight, but only once for those that share a pixel. */
  private eachLeg(legs: Leg[], draw: (leg: Leg, left: number, right: number) => void) {
    let drawnUntil = 0;
    for (const leg of legs) {
      const [left, right] = [this.x(leg.from), this.x(leg.to)];
      if (right <= drawnUntil || left > this.frame.width) continue;
      drawnUntil = Math.max(right, left + 1);
      draw(leg, left, drawnUntil);
    }
  }

  /** Marks, under each worker's title, when the path is on that worker. */
  marks(): void {
    for (const { kind, worker, top, height } of rowsInSight(this.frame)) {
      if (kind !== "worker") continue;
      this.eachLeg(
        this.frame.job.legs.filter((leg) => leg.worker === worker.name),
        (_, left, right) => this.box(GREW, left, this.y(top) + height - 3, right - left, 3),
      );
    }
  }

  /** The path stays under the ruler, wherever the rows are scrolled. */
  band(): void {
    const { theme, width, job } = this.frame;
    if (!job.legs.length) return;
    const y = RULER + PATH_BAND - LANE - 4;
    this.box(theme.surface, 0, RULER, width, PATH_BAND);
    this.box(theme.line, 0, RULER + PATH_BAND - 1, width, 1);
    this.box(GREW, 8, RULER + 8, 9, 3);
    this.label(theme.muted, "Critical path across ranks", 18, width, RULER + 1);
    this.eachLeg(job.legs, (leg, left, right) => {
      this.box(leg.colour, left, y, right - left - (right - left > 4 ? 1 : 0), LANE - 1);
      if (right - left > 26) this.label(SPAN_INK, legLabel(leg), left, right, y);
    });
  }

  /** In the corner, how many arrows there was no room for. */
  omissions(): void {
    if (!this.omittedCount) return;
    const { theme, width, height } = this.frame;
    const text = `Zoom in for ${counted(this.omittedCount, "more arrow")}`;
    const left = width - this.pen.measureText(text).width - 14;
    this.box(theme.sunken, left, height - LANE, width, LANE);
    this.label(theme.text, text, left, width, height - LANE);
  }
}
