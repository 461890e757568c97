// What changed between two runs. The run that holds the table `diff` is the one after; the first run is the one before.
import { useMemo } from "preact/hooks";
import type { Table } from "../data/table";
import { type Format, formatOf, greatest, share, shortName, signed } from "../format";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, Legend, Tiles } from "../ui/parts";
import { GREW, NEUTRAL, SHRANK } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";
import type { ViewProps } from "./context";
import { FlameCard } from "./flame";

const MOST_EACH_WAY = 8;

export interface Change {
  name: string;
  before: number;
  after: number;
  change: number;
  /** NaN if it cannot be judged. */
  noise: number;
}

const isNoise = ({ change, noise }: Change) => Math.abs(change) <= noise;

function changesOf(table: Table): { changes: Change[]; format: Format } {
  const unit = table.column("change_pct") ? "pct" : "ns";
  const changes = table.rows().map((row) => {
    const [before, after, change, noise] = ["before", "after", "change", "noise"].map((name) =>
      table.number(`${name}_${unit}`, row),
    );
    return { name: table.text("name", row), before, after, change, noise };
  });
  return { changes, format: formatOf(unit === "pct" ? "percent" : "duration") };
}

/** Growth to the right and savings to the left, so that colour is not the only sign. */
export function ChangeBars({ changes, format }: { changes: Change[]; format: Format }) {
  const rising = [...changes].sort((a, b) => b.change - a.change);
  const shown = [
    ...rising.filter(({ change }) => change > 0).slice(0, MOST_EACH_WAY),
    ...rising.filter(({ change }) => change < 0).slice(-MOST_EACH_WAY),
  ];
  const [right, left] = [1, -1].map((sign) =>
    greatest(
      shown.map(({ change }) => sign * change),
      0,
    ),
  );
  const percent = (value: number) => `${(value / (left + right)) * 100}%`;
  if (!shown.length) return <p class="muted">Nothing changed.</p>;
  return (
    <>
      <div class="bars" onPointerLeave={hideTip}>
        {shown.map((each) => {
          const { name, before, after, change, noise } = each;
          const rows: [string, string][] = [
            ["Before", format(before)],
            ["After", format(after)],
            ["Noise", Number.isNaN(noise) ? "cannot be judged" : format(noise)],
          ];
          return (
            <div onPointerMove={(event) => showTip(event, { title: name, rows })}>
              <span class="label">{shortName(name)}</span>
              <span class="track signed" style={{ "--zero": percent(left) }}>
                <i
                  style={{
                    marginLeft: percent(left + Math.min(change, 0)),
                    width: percent(Math.abs(change)),
                    background: isNoise(each) ? NEUTRAL : change > 0 ? GREW : SHRANK,
                  }}
                />
              </span>
              <span class="figure">{signed(format(change), change)}</span>
            </div>
          );
        })}
      </div>
      <Legend
        items={[
          { name: "Grew", colour: GREW },
          { name: "Shrank", colour: SHRANK },
          { name: "Within its noise", colour: NEUTRAL },
        ]}
      />
    </>
  );
}

function Whole({ table, runs }: { table: Table; runs: string[] }) {
  const { changes, format } = changesOf(table);
  const [whole] = changes;
  const verdict = Number.isNaN(whole.noise)
    ? "noise cannot be judged from totals"
    : `${isNoise(whole) ? "within" : "beyond"} its noise of ${format(whole.noise)}`;
  const relative = whole.before ? ` (${signed(share(whole.change / whole.before), whole.change)})` : "";
  return (
    <Tiles
      tiles={[
        [`${whole.name} before`, format(whole.before), runs[0]],
        [`${whole.name} after`, format(whole.after), runs[1]],
        ["Change", signed(format(whole.change), whole.change) + relative, verdict],
      ]}
    />
  );
}

function Changes({ table }: { table: Table }) {
  const { changes, format } = useMemo(() => changesOf(table), [table]);
  return (
    <Card
      title="Largest changes"
      about={table.column("change_pct") ? "In points of each function's share of all samples." : undefined}
    >
      <ChangeBars changes={changes} format={format} />
    </Card>
  );
}

export function Diff(props: ViewProps) {
  const { index, run } = props;
  const loaded = useLoaded(
    async () => ({
      table: await run.rows("diff"),
      whole: run.has("diff_whole") ? await run.rows("diff_whole") : undefined,
    }),
    [run],
  );
  return (
    <Await loaded={loaded}>
      {({ table, whole }) => (
        <>
          {whole && <Whole table={whole} runs={[index.runs[0].name, run.listed.name]} />}
          <Changes table={table} />
          <Grid table={table} title="Every change" mostRows={12} />
          {run.has("stacks", "regions") && <FlameCard {...props} worker="" against={`run:${index.runs[0].name}`} />}
        </>
      )}
    </Await>
  );
}
