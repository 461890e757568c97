// Lines or points over a shared axis. Drag to zoom, double-click to zoom out.
import { useEffect } from "preact/hooks";
import uPlot from "uplot";
import { type Format, tickText } from "../format";
import { useSize } from "../ui/hooks";
import { Legend, type LegendItem } from "../ui/parts";
import { useTheme } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";

export interface Curve extends LegendItem {
  /** In the order of x. */
  points: [x: number, y: number][];
  dashed?: boolean;
}

interface Props {
  curves: Curve[];
  formatX: Format;
  formatY: Format;
  /** A level holds until the next point, and its axis starts at 0. Other points stand alone. */
  levels?: boolean;
}

// uPlot wants each x once; of a curve's points at one instant the highest stays.
function columnsOf({ points }: Curve): uPlot.AlignedData {
  const highest = new Map<number, number>();
  for (const [x, y] of points) if (!Number.isNaN(x + y)) highest.set(x, Math.max(y, highest.get(x) ?? y));
  const xs = [...highest.keys()].sort((a, b) => a - b);
  return [xs, xs.map((x) => highest.get(x))];
}

export function Curves({ curves, formatX, formatY, levels = false }: Props) {
  const theme = useTheme();
  const [box, { width }] = useSize<HTMLDivElement>();
  useEffect(() => {
    if (!box.current || !width || !curves.length) return;
    const axis = (format: Format): uPlot.Axis => ({
      stroke: theme.muted,
      font: `11px ${theme.font}`,
      grid: { stroke: theme.line, width: 1 },
      ticks: { show: false },
      values: (_, marks) => marks.map((mark) => tickText(format, mark)),
    });
    const tell = (plot: uPlot) => {
      const { idx, left = -1, top = 0 } = plot.cursor;
      if (typeof idx !== "number" || left < 0) {
        hideTip();
        return;
      }
      const rows = curves.flatMap(({ name, colour }, i): [string, string, string][] => {
        const values = plot.data[i + 1];
        let at = idx;
        while (levels && at > 0 && typeof values[at] !== "number") at--;
        const value = values[at];
        return typeof value === "number" ? [[name, formatY(value), colour]] : [];
      });
      const place = plot.over.getBoundingClientRect();
      showTip({ clientX: place.left + left, clientY: place.top + top }, { title: formatX(plot.data[0][idx]), rows });
    };
    const series = curves.map(({ colour, dashed }): uPlot.Series => ({
      stroke: colour,
      width: levels ? 1.5 : 1,
      dash: dashed ? [5, 4] : undefined,
      fill: levels && !dashed && curves.length <= 4 ? `${colour}22` : undefined,
      spanGaps: true,
      paths: levels ? uPlot.paths.stepped?.({ align: 1 }) : undefined,
      points: { show: !levels, size: 6, fill: colour },
    }));
    const options: uPlot.Options = {
      width,
      height: 280,
      legend: { show: false },
      cursor: { y: false },
      scales: {
        x: { time: false },
        y: levels ? { range: (_, low, high) => [Math.min(0, low), Math.max(high * 1.05, 0) || 1] } : {},
      },
      axes: [
        { ...axis(formatX), space: 90, size: 30 },
        { ...axis(formatY), size: 64 },
      ],
      series: [{}, ...series],
      hooks: { setCursor: [tell] },
    };
    const plot = new uPlot(options, uPlot.join(curves.map(columnsOf)), box.current);
    return () => plot.destroy();
  }, [curves, width, theme]);
  return (
    <>
      <div ref={box} class="plot" style={{ height: "280px" }} />
      <Legend items={curves} />
    </>
  );
}
