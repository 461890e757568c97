// Wheel, pointer and keys, as moves of a stage.
import type { Stretch } from "../data/scene";
import { pointIn } from "../ui/canvas";
import { hideTip, showTip } from "../ui/tip";
import { hitAt } from "./hit";
import type { Leg } from "./job";
import { RULER } from "./rows";
import type { Span } from "./spans";
import type { Stage } from "./stage";

export interface Choices {
  onSelect: (span: Span | undefined) => void;
  onRange: (range: Stretch) => void;
  onLeg: (leg: Leg) => void;
}

type Point = ReturnType<typeof pointIn>;

class Gestures {
  private readonly pointers = new Map<number, Point>();
  private press?: { at: Point; selects: boolean; hasMoved: boolean };
  private hoverX?: number;

  constructor(
    private readonly stage: Stage,
    private readonly choices: Choices,
  ) {}

  wheel(event: WheelEvent) {
    const unit = event.deltaMode ? 16 : 1;
    event.preventDefault();
    hideTip();
    if (event.shiftKey) this.stage.scrollBy((event.deltaY || event.deltaX) * unit);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.stage.pan(event.deltaX * unit);
    else this.stage.zoom(Math.exp(event.deltaY * unit * (event.ctrlKey ? 0.01 : 0.003)), pointIn(event).x);
  }

  down(event: PointerEvent) {
    if (event.button) return;
    const at = pointIn(event);
    this.stage.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, at);
    this.press = {
      at,
      selects: this.pointers.size === 1 && (event.shiftKey || at.y < RULER),
      hasMoved: this.pointers.size > 1,
    };
  }

  move(event: PointerEvent) {
    const { stage, press } = this;
    const [at, last] = [pointIn(event), this.pointers.get(event.pointerId)];
    this.hoverX = at.x;
    if (!press || !last) {
      const hit = hitAt(stage.frame, at.x, at.y);
      stage.canvas.style.cursor =
        at.y < RULER ? "col-resize" : (hit?.span ?? hit?.toggles ?? hit?.leg) ? "pointer" : "";
      showTip(event, hit?.tip);
      return;
    }
    if (!(press.hasMoved ||= Math.hypot(at.x - press.at.x, at.y - press.at.y) > 4)) return;
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.pointers.set(event.pointerId, at);
    if (other) {
      stage.zoom(Math.max(20, Math.abs(last.x - other.x)) / Math.max(20, Math.abs(at.x - other.x)), other.x);
    } else if (press.selects) {
      const [from, to] = [press.at.x, at.x].map((x) => Math.round(stage.timeAt(x))).sort((a, b) => a - b);
      stage.update({ range: { from, to } });
    } else {
      stage.pan(last.x - at.x);
      stage.scrollBy(last.y - at.y);
    }
  }

  private click(at: Point) {
    const hit = hitAt(this.stage.frame, at.x, at.y);
    if (hit?.toggles) this.stage.toggle(hit.toggles);
    else if (hit?.leg) this.choices.onLeg(hit.leg);
    else if (hit?.span && hit.span.count > 1 && hit.span.length) this.stage.reveal(hit.span, "closely");
    else this.choices.onSelect(hit?.span);
  }

  up(event: PointerEvent) {
    const { press, stage } = this;
    this.pointers.delete(event.pointerId);
    if (!press || this.pointers.size) return;
    this.press = undefined;
    if (event.type === "pointercancel") return;
    if (!press.hasMoved) this.click(press.at);
    else if (press.selects && stage.frame.range) this.choices.onRange(stage.frame.range);
  }

  leave() {
    this.hoverX = undefined;
    hideTip();
  }

  key(event: KeyboardEvent) {
    const { stage } = this;
    const { width, selection, view } = stage.frame;
    const isTyping = event.target instanceof HTMLElement && event.target.matches("input, select, textarea, .grid");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (key === "w" || key === "+" || key === "=") stage.zoom(1 / 1.4, this.hoverX);
    else if (key === "s" || key === "-") stage.zoom(1.4, this.hoverX);
    else if (key === "a" || key === "arrowleft") stage.pan(-width / 8);
    else if (key === "d" || key === "arrowright") stage.pan(width / 8);
    else if (key === "arrowup" || key === "arrowdown") stage.scrollBy(key === "arrowup" ? -60 : 60);
    else if (key === "0") stage.move();
    else if (key === "f" && selection) stage.reveal(selection.span, "closely");
    else if (key === "t") this.choices.onRange({ from: Math.round(view.from), to: Math.round(view.to) });
    else if (key === "escape") this.choices.onSelect(undefined);
    else return;
    event.preventDefault();
    hideTip();
  }
}

/** Listens until the signal is aborted. */
export function listen(stage: Stage, choices: Choices, signal: AbortSignal): void {
  const gestures = new Gestures(stage, choices);
  const { canvas } = stage;
  canvas.addEventListener("wheel", gestures.wheel.bind(gestures), { signal, passive: false });
  canvas.addEventListener("pointerdown", gestures.down.bind(gestures), { signal });
  canvas.addEventListener("pointermove", gestures.move.bind(gestures), { signal });
  canvas.addEventListener("pointerup", gestures.up.bind(gestures), { signal });
  canvas.addEventListener("pointercancel", gestures.up.bind(gestures), { signal });
  canvas.addEventListener("pointerleave", gestures.leave.bind(gestures), { signal });
  addEventListener("keydown", gestures.key.bind(gestures), { signal });
}
