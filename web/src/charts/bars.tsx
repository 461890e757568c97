// A few labelled bars, each perhaps a stack.
import { type Format, greatest, share, shortName } from "../format";
import { fitNames, measurer } from "../ui/fit";
import { useSize } from "../ui/hooks";
import type { LegendItem } from "../ui/parts";
import { hideTip, showTip, type Tip } from "../ui/tip";

export interface Bar {
  label: string;
  /** One for each series. NaN counts as nothing. */
  values: number[];
  /** The figure at its end, if that is not their sum. */
  total?: number;
  href?: string;
}

const sumOf = (bar: Bar) => bar.values.reduce((sum, value) => sum + (Math.abs(value) || 0), 0);

export function stackTip(title: string, series: LegendItem[], values: number[], format: Format): Tip {
  const sum = sumOf({ label: title, values });
  const rows = series.map(({ name, colour }, i): [string, string, string] => [
    shortName(name),
    series.length > 1 ? `${format(values[i])} · ${share(values[i] / sum)}` : format(values[i]),
    colour,
  ]);
  return { title, rows: rows.filter((_, i) => values[i]) };
}

/** The most of the width that labels take beside their bars, as in charts.css. */
const LABEL_SHARE = 0.42;
/** In less than this, long labels go above their bars. */
const NARROW = 560;
/** What the figure then takes of a label's line. */
const FIGURE_ROOM = 84;

interface Props {
  bars: Bar[];
  series: LegendItem[];
  format: Format;
  /** What a full bar is, if the figures are shares of something. */
  whole?: number;
}

export function Bars({ bars, series, format, whole = 0 }: Props) {
  const [box, { width }] = useSize<HTMLDivElement>();
  const longest = greatest(bars.map(sumOf), whole) || 1;
  const names = bars.map(({ label }) => (/ [·›] /.test(label) ? label : shortName(label)) || "(no name)");
  const measure = measurer(13);
  const isStacked = width > 0 && width < NARROW && greatest(names.map(measure)) > width * LABEL_SHARE;
  const labels = width ? fitNames(names, isStacked ? width - FIGURE_ROOM : width * LABEL_SHARE - 2, measure) : names;
  return (
    <div ref={box} class={`bars ${isStacked ? "stacked" : ""} ${whole ? "shares" : ""}`} onPointerLeave={hideTip}>
      {bars.map((bar, place) => {
        const Row = bar.href ? "a" : "div";
        const total = bar.total ?? (series.length > 1 ? sumOf(bar) : bar.values[0]);
        const tell = (event: MouseEvent) => showTip(event, stackTip(bar.label, series, bar.values, format));
        return (
          <Row href={bar.href} onPointerMove={tell} onClick={bar.href ? undefined : tell}>
            <span class="label">{labels[place]}</span>
            <span class="track">
              {bar.values.map(
                (value, i) =>
                  Math.abs(value) > 0 && (
                    <i style={{ width: `${(Math.abs(value) / longest) * 100}%`, background: series[i].colour }} />
                  ),
              )}
            </span>
            <span class="figure">{Number.isNaN(total) ? "–" : format(total)}</span>
          </Row>
        );
      })}
    </div>
  );
}
