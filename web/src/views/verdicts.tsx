// What an experiment opens on: its verdicts in sentences, each with the size of the effect and its cause, and its runs.
import type { Table } from "../data/table";
import { bytes, count, duration, type Format, greatest, real, share, shortName, signed } from "../format";
import "../style/comparisons.css";
import { Card, Tiles } from "../ui/parts";

const MOST_NAMED = 4;

export function formatIn(unit: string): Format {
  const ns = { s: 1e9, ms: 1e6, us: 1e3, ns: 1 }[unit];
  if (typeof ns === "number") return (value) => duration(value * ns);
  return unit === "bytes" ? bytes : (value) => `${real(value)} ${unit}`.trim();
}

/** Whether a run's values enter the statistics. */
export const isCounted = (runs: Table, row: number): boolean =>
  ["ok", "nonzero"].includes(runs.text("status", row).toLowerCase());

/** Of a row of `comparisons` or `verdicts`. */
export function VerdictChip({ table, row }: { table: Table; row: number }) {
  if (table.number("enough_runs", row) === 0) return <span class="chip verdict worse">too few runs</span>;
  return <span class={`chip verdict ${table.text("outcome", row)}`}>{table.text("verdict", row)}</span>;
}

const changeText = (ratio: number) =>
  ratio >= 2 ? `${real(Number(ratio.toPrecision(3)))}×` : signed(share(ratio - 1), ratio - 1);
const ratiosOf = (table: Table, row: number) =>
  ["ratio", "ratio_low", "ratio_high"].map((name) => table.number(name, row));

/** The ratio and its interval, on a logarithmic axis from 1 / `reach` to `reach`. */
function Effect({ ratios: [ratio, low, high], reach }: { ratios: number[]; reach: number }) {
  const x = (value: number) => `${50 + (Math.log(value) / Math.log(reach)) * 46}%`;
  return (
    <div class="effect">
      <span>
        <b>{changeText(ratio)}</b> <span class="muted small">against the baseline</span>
      </span>
      <svg aria-hidden="true">
        <line class="axis" x1="0" x2="100%" y1="9" y2="9" />
        <line class="zero" x1="50%" x2="50%" y2="18" />
        {low > 0 && <line class="interval" x1={x(low)} x2={x(high)} y1="9" y2="9" />}
        <circle cx={x(ratio)} cy="9" r="4" />
      </svg>
      <span class="muted small">
        {low > 0 ? `95% interval ${changeText(low)} to ${changeText(high)}` : "no interval: it takes 5 runs of each"}
      </span>
    </div>
  );
}

function Cause({ table, row }: { table: Table; row: number }) {
  if (!table.number("searched", row)) return null;
  const name = table.text("cause", row);
  if (!name) return <p>No function or operator changed by more than its noise.</p>;
  const [before, after, change] = ["baseline", "subject", "change"].map((side) =>
    table.number(`cause_${side}_ns`, row),
  );
  return (
    <p>
      {table.text("subject", row)} {change > 0 ? "loses" : "saves"} most time in{" "}
      <code title={name}>{shortName(name)}</code>: {duration(after)} against {duration(before)}.
    </p>
  );
}

function Verdict({ table, row, reach }: { table: Table; row: number; reach: number }) {
  const format = formatIn(table.text("unit", row));
  const ratios = ratiosOf(table, row);
  const isPair = Boolean(table.text("metric", row));
  return (
    <li>
      <div>
        <h3>
          {table.text("message", row)} {isPair && <VerdictChip table={table} row={row} />}
        </h3>
        {isPair && (
          <p class="muted">
            Medians of {table.text("metric", row)}: {table.text("subject", row)}{" "}
            <b>{format(table.number("median", row))}</b>, {table.text("baseline", row)}{" "}
            <b>{format(table.number("baseline_median", row))}</b>.
          </p>
        )}
        {isPair && <Cause table={table} row={row} />}
      </div>
      {ratios[0] > 0 && <Effect ratios={ratios} reach={reach} />}
    </li>
  );
}

export function Verdicts({ table, hasCauses }: { table?: Table; hasCauses: boolean }) {
  if (!table?.rowCount)
    return (
      <p class="banner">
        <b>Nothing is compared.</b> That takes two subjects, each with a run that gave a value.
      </p>
    );
  const ratios = table.rows().flatMap((row) => ratiosOf(table, row).filter((ratio) => ratio > 0));
  const reach = greatest(
    ratios.map((ratio) => Math.max(ratio, 1 / ratio)),
    1.05,
  );
  return (
    <Card title={table.rowCount > 1 ? "Verdicts" : "Verdict"} class="verdicts">
      <ol>
        {table.rows().map((row) => (
          <Verdict table={table} row={row} reach={reach} />
        ))}
      </ol>
      {!hasCauses && table.where("verdict", "differs").rowCount > 0 && (
        <p class="muted small">
          To see which function changed, run the experiment with <code>--profiler stacks</code>.
        </p>
      )}
    </Card>
  );
}

/** What was compared, and how its runs ended. */
export function Scope({ runs }: { runs: Table }) {
  const kinds = (name: string) => [...runs.groups([name]).keys()].filter(Boolean);
  const tile = (label: string, names: string[]): [string, string, string] => [
    label,
    count(names.length),
    names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? ", …" : ""),
  ];
  const each = [...runs.groups(["worker", "run_id"]).values()].map(([row]) => row);
  const failed = each.filter((row) => !isCounted(runs, row)).length;
  const nonzero = each.filter((row) => runs.text("status", row) === "nonzero").length;
  const endings = [
    failed && `${count(failed)} failed or timed out`,
    nonzero && `${count(nonzero)} exited with an error`,
  ];
  return (
    <div class="wraps">
      <Tiles
        tiles={[
          tile("Subjects", kinds("subject")),
          ...(kinds("browser").length ? [tile("Browsers", kinds("browser"))] : []),
          ...(kinds("device").some((device) => device !== "local") ? [tile("Devices", kinds("device"))] : []),
          ["Runs", count(each.length), endings.filter(Boolean).join(", ") || "none failed"],
          tile("Metrics", kinds("metric")),
        ]}
      />
    </div>
  );
}
