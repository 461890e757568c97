// The page's one tooltip.
import { render } from "preact";
import { clamp } from "../format";
import { Prose } from "./parts";

export interface Tip {
  title: string;
  /** A label, a figure and perhaps a colour. */
  rows?: [string, string, string?][];
  /** A sentence that explains it. */
  note?: string;
  hint?: string;
}

const box = Object.assign(document.createElement("div"), { className: "tip", role: "status", hidden: true });
document.body.prepend(box);

export function hideTip(): void {
  box.hidden = true;
}

export function showTip({ clientX, clientY }: { clientX: number; clientY: number }, tip: Tip | undefined): void {
  box.hidden = !tip;
  if (!tip) return;
  render(
    <>
      <b>{tip.title.length > 300 ? `${tip.title.slice(0, 300)}…` : tip.title}</b>
      {tip.rows?.map(([label, figure, colour]) => (
        <p>
          {colour && <i class="swatch" style={{ background: colour }} />}
          <span>{label}</span>
          <span>{figure}</span>
        </p>
      ))}
      {tip.note && (
        <div class="muted">
          <Prose text={tip.note} />
        </div>
      )}
      {tip.hint && <small>{tip.hint}</small>}
    </>,
    box,
  );
  const { offsetWidth: width, offsetHeight: height } = box;
  const x = clientX + 14 + width < innerWidth ? clientX + 14 : clientX - 14 - width;
  box.style.transform = `translate(${Math.max(4, x)}px, ${clamp(clientY + 14, 4, innerHeight - height - 4)}px)`;
}

for (const event of ["scroll", "hashchange", "pointerdown", "focusout"]) addEventListener(event, hideTip, true);
