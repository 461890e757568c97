// Stacked columns: drag or press + and - to zoom, arrows to step through them.
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp, count } from "../format";
import { pointIn, startDrawing } from "../ui/canvas";
import { useSize } from "../ui/hooks";
import { useTheme } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";
import { stackTip } from "./bars";
import { ColumnPlot, oddness, type Series, type Stacks } from "./columns_draw";

export type Zoom = [first: number, end: number];

interface Props {
  stacks: Stacks;
  height: number;
  zoom?: Zoom;
  onZoom: (zoom: Zoom | undefined) => void;
  onPick?: (column: number, series: Series | undefined) => void;
  hint?: (series: Series | undefined, column: number) => string | undefined;
  logarithmic?: boolean;
  swapped?: boolean;
  canvasRef?: RefObject<HTMLCanvasElement | null>;
}

const MOST_IN_TIP = 10;

export function Columns({
  stacks,
  height,
  zoom,
  onZoom,
  onPick,
  hint,
  logarithmic = false,
  swapped = false,
  canvasRef,
}: Props) {
  const theme = useTheme();
  const [box, { width }] = useSize<HTMLDivElement>();
  const ownCanvas = useRef<HTMLCanvasElement>(null);
  const canvas = canvasRef ?? ownCanvas;
  const [drag, setDrag] = useState<[number, number]>();
  const [lit, setLit] = useState<number>();
  /** Whether the last press zoomed or opened something. */
  const opened = useRef(false);
  const total = stacks.labels.length;
  const first = clamp(zoom?.[0] ?? 0, 0, total - 1);
  const end = clamp(zoom?.[1] ?? total, first + 1, total);
  const odd = useMemo(() => oddness(stacks), [stacks]);
  const plot = useMemo(
    () => new ColumnPlot(stacks, { width, height, first, end, logarithmic, swapped }, odd),
    [stacks, width, height, first, end, logarithmic, swapped],
  );
  useLayoutEffect(() => {
    const pen = startDrawing(canvas.current, plot.shape, theme);
    if (pen) plot.draw(pen, theme);
  }, [plot, theme]);

  const pitch = plot.length / plot.slots.length;
  const tipOf = (column: number, under?: Series) => {
    const largest = stacks.series.map(({ values }) => values[column] || 0).sort((a, b) => b - a)[MOST_IN_TIP - 1] ?? 0;
    const values = stacks.series.map(({ values }) => values[column]);
    const tip = stackTip(
      `${stacks.noun} ${stacks.labels[column]} · ${stacks.format(plot.total(column))}`,
      stacks.series,
      values,
      stacks.format,
    );
    const kept = stacks.series
      .filter((series) => series.values[column])
      .map((series) => series === under || series.values[column] >= largest);
    return { ...tip, rows: tip.rows?.filter((_, i) => kept[i]).reverse(), hint: hint?.(under, column) };
  };
  const zoomTo = (from: number, to: number) => {
    const [low, high] = [clamp(Math.floor(from), 0, total - 1), clamp(Math.ceil(to), 1, total)];
    onZoom(high - low < total ? [low, Math.max(high, low + 1)] : undefined);
  };
  const onMove = (event: PointerEvent) => {
    const hit = plot.hit(pointIn(event));
    if (drag) setDrag([drag[0], clamp(plot.along(pointIn(event)), 0, plot.length)]);
    setLit(hit?.slot);
    showTip(event, hit && !drag ? tipOf(hit.column, hit.series) : undefined);
  };
  const onUp = (event: PointerEvent) => {
    const hit = plot.hit(pointIn(event));
    const columnAt = (along: number) => first + (along / plot.length) * (end - first);
    const isDrag = drag !== undefined && Math.abs(drag[1] - drag[0]) > 5;
    opened.current = isDrag || Boolean(hit && hint?.(hit.series, hit.column));
    if (isDrag) zoomTo(columnAt(Math.min(...drag)), columnAt(Math.max(...drag)));
    else if (drag && hit) onPick?.(hit.column, hit.series);
    setDrag(undefined);
  };
  // A finger cannot hover, so a tap that opens nothing reads the column.
  const onClick = (event: MouseEvent) => {
    const hit = plot.hit(pointIn(event));
    if (hit && !opened.current) showTip(event, tipOf(hit.column, hit.series));
  };
  const onKey = (event: KeyboardEvent) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const slot = clamp((lit ?? -1) + (step ?? 0), 0, plot.slots.length - 1);
    const [column, span] = [plot.slots[slot], end - first];
    if (step) {
      const place = (event.currentTarget as HTMLElement).getBoundingClientRect();
      const [x, y] = plot.box((slot + 1) * pitch, 0, plot.reach / 2, 0);
      setLit(slot);
      showTip({ clientX: place.left + x, clientY: place.top + y }, tipOf(column));
    } else if (event.key === "+" || event.key === "=") zoomTo(column - span / 4, column + span / 4);
    else if (event.key === "-") zoomTo(first - span / 2, end + span / 2);
    else if (event.key === "Enter") onPick?.(column, undefined);
    else return;
    event.preventDefault();
  };

  const marked =
    drag && drag[0] !== drag[1]
      ? [Math.min(...drag), Math.abs(drag[1] - drag[0])]
      : lit !== undefined && lit < plot.slots.length && [lit * pitch, pitch];
  const mark = marked && plot.box(marked[0], marked[1], 0, plot.reach).map((pixels) => `${pixels}px`);
  return (
    <div ref={box} class="plot" style={{ minHeight: `${height}px` }}>
      <canvas
        ref={canvas}
        role="img"
        tabIndex={0}
        aria-label={`Stacked columns, one for each ${stacks.noun}. Arrow keys read them, + and - zoom.`}
        data-columns={end - first}
        onPointerDown={(event) => {
          const along = clamp(plot.along(pointIn(event)), 0, plot.length);
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag([along, along]);
        }}
        onPointerMove={onMove}
        onPointerUp={onUp}
        onClick={onClick}
        onPointerCancel={() => setDrag(undefined)}
        onPointerLeave={() => {
          setLit(undefined);
          hideTip();
        }}
        onKeyDown={onKey}
      />
      {mark && <div class="mark" style={{ left: mark[0], top: mark[1], width: mark[2], height: mark[3] }} />}
      {end - first < total && (
        <button class="reset" onClick={() => onZoom(undefined)}>
          Reset zoom
        </button>
      )}
      {plot.slots.length < end - first && (
        <p class="muted small">
          {count(end - first)} columns share these pixels; each pixel shows the one that stands out most. Drag to zoom.
        </p>
      )}
    </div>
  );
}
