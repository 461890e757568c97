import { isPath } from "./fit";
import type { Size } from "./hooks";
import type { Theme } from "./theme";

export type Pen = CanvasRenderingContext2D;

/** Clears the canvas and gives a pen that draws sharply in CSS pixels. */
export function startDrawing(canvas: HTMLCanvasElement | null, { width, height }: Size, theme: Theme): Pen | undefined {
  const pen = width && height ? canvas?.getContext("2d", { alpha: false }) : undefined;
  if (!canvas || !pen) return undefined;
  const [wide, high] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== wide || canvas.height !== high) {
    Object.assign(canvas, { width: wide, height: high });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.fillStyle = theme.surface;
  pen.fillRect(0, 0, width + 1, height + 1);
  pen.font = `11px ${theme.font}`;
  pen.textRendering = "optimizeSpeed"; // no ligatures
  pen.textBaseline = "middle";
  pen.textAlign = "left";
  return pen;
}

const widths = new Map<string, number>();

function letterWidth(pen: Pen, letter: string): number {
  let width = widths.get(letter);
  if (width === undefined) widths.set(letter, (width = pen.measureText(letter).width));
  return width;
}

/** The text, or as much of it as fits in the pen's first font, and an ellipsis. A path keeps its end. */
export function fitted(pen: Pen, text: string, room: number): string {
  const keepsEnd = isPath(text);
  let [used, kept, at] = [0, 0, 0];
  for (const letter of keepsEnd ? Array.from(text).reverse() : text) {
    if ((used += letterWidth(pen, letter)) > room)
      return kept < 2 ? "" : keepsEnd ? `…${text.slice(-kept)}` : `${text.slice(0, kept)}…`;
    at += letter.length;
    if (used + letterWidth(pen, "…") <= room) kept = at;
  }
  return text;
}

export function pointIn(event: MouseEvent): { x: number; y: number } {
  const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

export function download(name: string, content: Blob | null): void {
  if (!content) return;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
