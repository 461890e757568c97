// The ranks of a job where they stand in it: a row for each stage, and a box around those that split a layer.
import type { Table } from "../data/table";
import { mix, SPAN_INK, useTheme } from "../ui/theme";
import { hideTip, showTip, type Tip } from "../ui/tip";
import "../style/causes.css";

export interface RankCell {
  /** From 0 to 1; NaN if it is not known. */
  amount: number;
  href: string;
  tip: Tip;
}

interface Props {
  /** One job's rows of the table `layout`. */
  layout: Table;
  cellOf: (row: number) => RankCell;
  picked: string;
  /** What the ends of the colours mean. */
  scale: [string, string];
}

const HOT = "#e2620e";
const [MOST_LARGE, MOST_NUMBERED] = [64, 512];

export function RankGrid({ layout, cellOf, picked, scale }: Props) {
  const theme = useTheme();
  const calm = theme.isDark ? "#2a3342" : "#e6eaf0";
  const isNumbered = layout.rowCount <= MOST_NUMBERED;
  const byRank = (a: number, b: number) => layout.number("rank", a) - layout.number("rank", b) || a - b;
  const boxesOf = (rows: number[]) => {
    const boxes = new Map<string, number[]>();
    for (const row of rows.sort(byRank)) {
      const group = layout.text("tensor_group", row);
      if (!boxes.get(group)?.push(row)) boxes.set(group, [row]);
    }
    return [...boxes];
  };
  const cell = (row: number) => {
    const { amount, href, tip } = cellOf(row);
    return (
      <a
        href={href}
        aria-label={[tip.title, ...(tip.rows?.[0].slice(0, 2) ?? [])].join(" ")}
        aria-current={layout.text("worker", row) === picked || undefined}
        style={{
          background: Number.isNaN(amount) ? "none" : mix(calm, HOT, amount),
          color: amount > 0.7 ? SPAN_INK : undefined,
        }}
        onPointerMove={(event) => showTip(event, tip)}
      >
        {isNumbered && (layout.text("rank", row) || <span>{layout.text("worker", row)}</span>)}
      </a>
    );
  };
  const stages = [...layout.groups(["stage"])].sort(([a], [b]) => Number(a) - Number(b));
  return (
    <>
      <div
        class={`rank-grid ${!isNumbered ? "dense" : layout.rowCount > MOST_LARGE ? "many" : ""}`}
        onPointerLeave={hideTip}
      >
        {stages.map(([stage, rows]) => (
          <div>
            {stage && <span class="muted">Stage {stage}</span>}
            <div>
              {boxesOf(rows).map(([group, members]) =>
                group ? <span class="box">{members.map(cell)}</span> : members.map(cell),
              )}
            </div>
          </div>
        ))}
      </div>
      <p class="scale">
        {scale[0]}
        <i style={{ background: `linear-gradient(90deg, ${calm}, ${HOT})` }} />
        {scale[1]}
      </p>
    </>
  );
}
