// A tree as nested boxes. Click or Enter zooms; arrow keys move between boxes.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Format, greatest, share, shortName } from "../format";
import { fitted, pointIn, startDrawing } from "../ui/canvas";
import { useSize } from "../ui/hooks";
import { mix, nameColour, SPAN_INK, useTheme } from "../ui/theme";
import { hideTip, showTip, type Tip } from "../ui/tip";
import { type Box, layOut, type Tree } from "./tree";

const ROW = 20;
/** Zooming shows what lies deeper. */
const MOST_ROWS = 200;
export const [MORE, SAME, LESS] = ["#f08a4b", "#d5d9e0", "#6ba3ee"];

interface Props {
  tree: Tree;
  format: Format;
  zoomed: number;
  onZoom: (node: number) => void;
  /** Boxes whose names fail it are dimmed. */
  test?: (name: string) => boolean;
  /** For a comparison: from -1 for a box that vanished to 1 for one that is new. */
  changeOf?: (node: number) => number;
  /** In place of the total and the self weight. */
  describe?: (node: number) => Tip;
  /** It grows from the bottom. */
  rising?: boolean;
  label: string;
}

export function FlameGraph({ tree, format, zoomed, onZoom, test, changeOf, describe, rising = false, label }: Props) {
  const theme = useTheme();
  const [frame, { width }] = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [lit, setLit] = useState<number>();
  const boxes = useMemo(() => layOut(tree, zoomed, width, MOST_ROWS), [tree, zoomed, width]);
  const height = (greatest(boxes.map((box) => box.depth)) + 1) * ROW;
  const topOf = (box: Box) => (rising ? height - (box.depth + 1) * ROW : box.depth * ROW);

  useLayoutEffect(() => {
    const pen = startDrawing(canvas.current, { width, height }, theme);
    if (!pen) return;
    for (const box of boxes) {
      const name = tree.names[box.node];
      const change = changeOf?.(box.node) ?? 0;
      const own =
        box.node && !changeOf ? nameColour(name) : mix(SAME, change > 0 ? MORE : LESS, Math.abs(change) ** 0.7);
      const isDim = test ? !test(name) : false;
      pen.fillStyle = isDim ? mix(theme.surface, own, 0.22) : own;
      pen.fillRect(box.x, topOf(box), Math.max(box.width - 1, box.width / 2), ROW - 1);
      pen.fillStyle = isDim ? theme.muted : SPAN_INK;
      if (box.width > 24) pen.fillText(fitted(pen, shortName(name), box.width - 9), box.x + 4, topOf(box) + ROW / 2);
    }
  }, [boxes, test, changeOf, theme]);

  const tipOf = ({ node }: Box): Tip =>
    describe?.(node) ?? {
      title: tree.names[node],
      rows: [
        ["Total", `${format(tree.total[node])} · ${share(tree.total[node] / tree.total[0])}`],
        ["Self", format(tree.self[node])],
      ],
    };
  const boxAt = (event: MouseEvent) => {
    const { x, y } = pointIn(event);
    return boxes.find((box) => y >= topOf(box) && y < topOf(box) + ROW && x >= box.x && x < box.x + box.width);
  };
  const marked = boxes.find((box) => box.node === lit);
  const onKey = (event: KeyboardEvent) => {
    const from = marked ?? boxes[0];
    const row = boxes.filter((box) => box.depth === from.depth);
    const inRow = (depth: number) =>
      boxes.find((box) => box.depth === depth && box.x <= from.x + 0.01 && box.x + box.width > from.x + 0.01);
    const moves: Record<string, Box | undefined> = {
      ArrowLeft: row[row.indexOf(from) - 1],
      ArrowRight: row[row.indexOf(from) + 1],
      ArrowUp: inRow(from.depth + (rising ? 1 : -1)),
      ArrowDown: inRow(from.depth + (rising ? -1 : 1)),
    };
    if (event.key === "Enter" || event.key === "Escape") onZoom(event.key === "Enter" ? from.node : 0);
    else if (event.key in moves) {
      const to = moves[event.key] ?? from;
      const place = (event.currentTarget as HTMLElement).getBoundingClientRect();
      setLit(to.node);
      showTip({ clientX: place.left + to.x, clientY: place.top + topOf(to) + ROW / 2 }, tipOf(to));
    } else return;
    event.preventDefault();
  };

  return (
    <div ref={frame} class="plot">
      <canvas
        ref={canvas}
        class="clickable"
        role="img"
        tabIndex={0}
        aria-label={`${label}. Arrow keys move, Enter zooms in and Escape out.`}
        onKeyDown={onKey}
        onPointerMove={(event) => {
          const box = boxAt(event);
          setLit(box?.node);
          showTip(event, box && tipOf(box));
        }}
        onPointerLeave={() => {
          setLit(undefined);
          hideTip();
        }}
        onClick={(event) => {
          const box = boxAt(event);
          if (box) onZoom(box.node);
        }}
      />
      {marked && (
        <div
          class="mark outlined"
          style={{
            left: `${marked.x}px`,
            top: `${topOf(marked)}px`,
            width: `${marked.width}px`,
            height: `${ROW - 1}px`,
          }}
        />
      )}
    </div>
  );
}
