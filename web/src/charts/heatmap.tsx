// A few rows by any number of workers. Where workers share a pixel it shows the greatest, so an outlier stays in sight.
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Format, greatest, shortName } from "../format";
import { pointIn, startDrawing } from "../ui/canvas";
import { fitNames, measurer } from "../ui/fit";
import { useSize } from "../ui/hooks";
import { heatColour, inkOn, useTheme } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";

interface Props {
  workers: string[];
  rows: { name: string; values: Float64Array }[];
  format: Format;
  /** What its columns are, if not whole workers. */
  noun?: string;
  onPick?: (worker: string, place: number) => void;
}

const ROW = 22;
const AXIS = 22;
/** The most of the width that the rows' names take, with the gap after them. */
const LABEL_SHARE = 0.42;
const GAP = 10;
/** Cells as wide as this show their figures. */
const FIGURE_ROOM = 60;

export function HeatMap({ workers, rows, format, noun = "worker", onPick }: Props) {
  const theme = useTheme();
  const [box, { width }] = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const names = rows.map(({ name }) => (/ [·›] /.test(name) ? name : shortName(name)));
  const left = Math.ceil(Math.min(width * LABEL_SHARE, greatest(names.map(measurer(11)), 0) + GAP));
  const height = rows.length * ROW + AXIS;
  const slots = Math.max(1, Math.min(workers.length, Math.floor((width - left) / 2)));
  const pitch = (width - left) / slots;
  const most = greatest(
    rows.map(({ values }) => greatest(values)),
    0,
  );
  const shownIn = (values: Float64Array, slot: number) => {
    let best = Math.round((slot * workers.length) / slots);
    for (let i = best; i < Math.round(((slot + 1) * workers.length) / slots); i++)
      if (!(values[best] >= values[i]) && !Number.isNaN(values[i])) best = i;
    return best;
  };

  useLayoutEffect(() => {
    const pen = startDrawing(canvas.current, { width, height }, theme);
    if (!pen) return;
    const shades = Array.from({ length: 65 }, (_, shade) => heatColour(theme, shade / 64));
    const labels = fitNames(names, left - GAP, measurer(11));
    rows.forEach(({ values }, row) => {
      pen.fillStyle = theme.text;
      pen.fillText(labels[row], 0, (row + 0.5) * ROW);
      for (let slot = 0; slot < slots; slot++) {
        const value = values[shownIn(values, slot)];
        if (Number.isNaN(value)) continue;
        const x = Math.round(left + slot * pitch);
        const shade = Math.round((Math.max(value, 0) / (most || 1)) * 64);
        pen.fillStyle = shades[shade];
        pen.fillRect(x, row * ROW, Math.round(left + (slot + 1) * pitch) - x - (pitch > 6 ? 1 : 0), ROW - 1);
        if (pitch < FIGURE_ROOM) continue;
        pen.fillStyle = inkOn(shades[shade]);
        pen.fillText(format(value), x + 6, (row + 0.5) * ROW);
      }
    });
    pen.fillStyle = theme.muted;
    const every = Math.ceil(Math.min(greatest(workers.map((name) => name.length)) * 6.5 + 18, 140) / pitch);
    const marked: number[] = [];
    for (let slot = 0; slot + every <= slots || !slot; slot += every) marked.push(slot);
    const marks = marked.map((slot) => workers[Math.round((slot * workers.length) / slots)]);
    fitNames(marks, pitch * every - 8, measurer(11)).forEach((mark, i) =>
      pen.fillText(mark, left + marked[i] * pitch, height - AXIS / 2),
    );
  }, [workers, rows, width, theme]);

  const hit = (event: MouseEvent) => {
    const { x, y } = pointIn(event);
    const row = x >= left && y >= 0 ? rows.at(Math.floor(y / ROW)) : undefined;
    return row && { row, worker: shownIn(row.values, Math.min(slots - 1, Math.floor((x - left) / pitch))) };
  };
  return (
    <div ref={box} class="plot">
      <canvas
        ref={canvas}
        role="img"
        aria-label={`A heat map of ${workers.length} ${noun}s. The table has the same figures.`}
        onPointerLeave={hideTip}
        onPointerMove={(event) => {
          const found = hit(event);
          const value = found?.row.values[found.worker] ?? NaN;
          showTip(
            event,
            found && {
              title: workers[found.worker],
              rows: [[shortName(found.row.name), Number.isNaN(value) ? "absent" : format(value)]],
            },
          );
        }}
        onClick={(event) => {
          const found = hit(event);
          if (found) onPick?.(workers[found.worker], found.worker);
        }}
      />
      <p class="scale">
        0
        <i
          style={{
            background: `linear-gradient(90deg, ${[0, 0.5, 1].map((amount) => heatColour(theme, amount)).join()})`,
          }}
        />
        {format(most)}
      </p>
    </div>
  );
}
