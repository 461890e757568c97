// A step before and after a fix, on one scale: the rows of `finding_path` for one finding.
import type { Table } from "../data/table";
import { duration, greatest, share, shortName } from "../format";
import { Legend, type LegendItem } from "../ui/parts";
import { hideTip, showTip } from "../ui/tip";
import "../style/causes.css";

const CAUSE = { name: "The cause", colour: "#f2a65a" };
const OTHER = { name: "Other", colour: "#c9d0da" };
const KINDS: Partial<Record<string, LegendItem>> = {
  host: { name: "Host", colour: "#a5d8f3" },
  compute: { name: "Kernels", colour: "#8fb8f0" },
  communication: { name: "Communication", colour: "#bcaaec" },
  copy: { name: "Copies", colour: "#7fd1b9" },
};
const UNNAMED: Partial<Record<string, string>> = {
  gap: "Untraced code or a pause",
  bubble: "Waiting while the pipeline fills and drains",
};

function partOf(path: Table, row: number): { name: string; worker: string; series: LegendItem } {
  const [kind, worker] = [path.text("kind", row), path.text("on_worker", row)];
  const isCause = path.number("is_cause", row) === 1;
  const name = shortName(path.text("name", row)) || (UNNAMED[kind] ?? (isCause ? "More of the cause" : "The rest"));
  return { name, worker, series: isCause ? CAUSE : (KINDS[kind] ?? OTHER) };
}

/** `start` names the step from which the fix starts, where that is not the measured one. */
export function StepBars({ path, start }: { path: Table; start: string }) {
  const totalOf = (column: string) => path.rows().reduce((sum, row) => sum + path.number(column, row), 0);
  const [measured, before, after] = ["measured_ns", "before_ns", "after_ns"].map(totalOf);
  const isEstimate = path.where("kind", "bubble").rowCount > 0;
  const startColumn = before === measured ? "measured_ns" : "before_ns";
  const bars = [
    ["As measured", "measured_ns"],
    ...(before === measured ? [] : [[start, startColumn]]),
    [isEstimate ? "Fixed, estimated" : "Fixed, replayed", "after_ns"],
  ];
  const longest = greatest([measured, before, after], 1);
  const width = (ns: number) => ({ width: `${(100 * ns) / longest}%` });
  const parts = path.rows().map((row) => partOf(path, row));
  return (
    <figure class="step-bars" aria-label="A step before and after the fix" onPointerLeave={hideTip}>
      {bars.map(([title, column]) => (
        <div>
          <span>{title}</span>
          <div class="track">
            {parts.map(({ name, worker, series }, row) => {
              const ns = path.number(column, row);
              // In the other steps the path may run through another worker.
              const label = worker && column === startColumn ? `${name}, mostly on ${worker}` : name;
              const figure = `${duration(ns)} · ${share(ns / totalOf(column))}`;
              return (
                ns > longest / 2000 && (
                  <span
                    style={{ ...width(ns), background: series.colour }}
                    onPointerMove={(event) => showTip(event, { title: label, rows: [[title, figure, series.colour]] })}
                  >
                    <span>
                      <span>{label}</span> <b>{duration(ns)}</b>
                    </span>
                  </span>
                )
              );
            })}
            {column === "after_ns" && (
              <span class="gain" style={width(before - after)}>
                <span>
                  <span>gain</span> <b>{duration(before - after)}</b>
                </span>
              </span>
            )}
          </div>
          <b>{duration(totalOf(column))}</b>
        </div>
      ))}
      <Legend items={[...new Set(parts.map(({ series }) => series))]} />
    </figure>
  );
}
