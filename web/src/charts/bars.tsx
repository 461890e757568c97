// A few labelled bars, each perhaps a stack.
import { type Format, greatest, share, shortName } from "../format";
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

export function Bars({ bars, series, format }: { bars: Bar[]; series: LegendItem[]; format: Format }) {
  const longest = greatest(bars.map(sumOf), 0) || 1;
  return (
    <div class="bars" onPointerLeave={hideTip}>
      {bars.map((bar) => {
        const Row = bar.href ? "a" : "div";
        const total = bar.total ?? (series.length > 1 ? sumOf(bar) : bar.values[0]);
        return (
          <Row
            href={bar.href}
            onPointerMove={(event: PointerEvent) => showTip(event, stackTip(bar.label, series, bar.values, format))}
          >
            <span class="label">{shortName(bar.label) || "–"}</span>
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
