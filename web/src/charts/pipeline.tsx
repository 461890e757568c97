// One step of a pipeline: when each stage works. What is hatched is a bubble.
import type { Table } from "../data/table";
import { duration, greatest, least, ticks, tickText } from "../format";
import { Legend } from "../ui/parts";
import { NEUTRAL, seriesColour } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";
import "../style/causes.css";

interface Props {
  /** One job's rows of the table `schedule`. */
  schedule: Table;
  hrefOf: (row: number) => string | undefined;
  /** What to say at the end of a worker's row. */
  noteOf: (worker: string) => string;
}

const MOST_NAMES = 6;
const HATCHED = "repeating-linear-gradient(135deg, var(--line) 0 2px, var(--surface) 2px 5px)";

export function PipelineStages({ schedule, hrefOf, noteOf }: Props) {
  const [startOf, lengthOf] = ["start_ns", "dur_ns"].map((name) => (row: number) => schedule.number(name, row));
  const from = least(schedule.rows().map(startOf));
  const length = greatest(schedule.rows().map((row) => startOf(row) + lengthOf(row))) - from;
  const percent = (ns: number) => `${(100 * ns) / length}%`;
  const named = [...schedule.groups(["name"]).keys()].filter(Boolean).slice(0, MOST_NAMES);
  const seriesOf = (name: string) =>
    named.includes(name)
      ? { name, colour: seriesColour(named.indexOf(name)) }
      : { name: "Other work", colour: NEUTRAL };
  const block = (row: number) => {
    const name = schedule.text("name", row);
    const rows: [string, string][] = [
      ["Starts after", duration(startOf(row) - from)],
      ["Takes", duration(lengthOf(row))],
    ];
    return (
      <a
        href={hrefOf(row)}
        tabIndex={-1}
        style={{ left: percent(startOf(row) - from), width: percent(lengthOf(row)), background: seriesOf(name).colour }}
        onPointerMove={(event) => showTip(event, { title: name || "Work", rows })}
      />
    );
  };
  const hasOthers = schedule.rows().some((row) => !named.includes(schedule.text("name", row)));
  return (
    <>
      <div class="stages" onPointerLeave={hideTip}>
        {[...schedule.groups(["stage"])].map(([stage, rows]) => (
          <div>
            <span class="label">
              Stage {stage} <span class="muted">{schedule.text("worker", rows[0])}</span>
            </span>
            <div class="track" style={{ background: HATCHED }}>
              {rows.map(block)}
            </div>
            <span class="muted">{noteOf(schedule.text("worker", rows[0]))}</span>
          </div>
        ))}
        <div class="axis muted">
          <span />
          <div>
            {ticks(0, length * 0.92, 5).map((ns) => (
              <span style={{ left: percent(ns) }}>{tickText(duration, ns)}</span>
            ))}
          </div>
        </div>
      </div>
      <Legend
        items={[...named, ...(hasOthers ? [""] : [])]
          .map(seriesOf)
          .concat({ name: "Bubble: waiting or a transfer", colour: HATCHED })}
      />
    </>
  );
}
