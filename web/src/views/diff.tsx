// What changed between two runs. The run that holds the table `diff` is the one after; the first run is the one before.
import { useMemo } from "preact/hooks";
import type { Table } from "../data/table";
import { type Format, formatOf, formatOfUnit, greatest, share, shortName, signed } from "../format";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, CutBanner, Legend, Tiles } from "../ui/parts";
import { GREW, NEUTRAL, SHRANK } from "../ui/theme";
import { hideTip, showTip } from "../ui/tip";
import type { ViewProps } from "./context";
import { FlameCard } from "./flame";

const MOST_EACH_WAY = 8;
/** A function with this much of all the weight on both sides would only repeat the whole. */
const NEARLY_ALL = 0.98;
/** A caller is shown if its callees make up this much of its change. */
const LEAST_OF_CALLEES = 0.1;

export interface Change {
  name: string;
  before: number;
  after: number;
  change: number;
  /** NaN if it cannot be judged. */
  noise: number;
  /** With the baseline's spread on both sides. Stalls widen `noise`, but not this. */
  baselineNoise?: number;
}

const isNoise = ({ change, noise, baselineNoise = NaN }: Change) =>
  Math.abs(change) <= noise && !(change > baselineNoise);

/** The figures of a table: times, or of stack samples the self weights, those with callees, or the shares. */
type Figures = "ns" | "self" | "total" | "pct";

function changesOf(table: Table, figures: Figures): { changes: Change[]; format: Format } {
  const isWeight = figures === "self" || figures === "total";
  const changes = table.rows().map((row) => {
    const [before, after, change, noise] = ["before", "after", "change", "noise"].map((name) =>
      table.number(isWeight ? `${figures}_${name}` : `${name}_${figures}`, row),
    );
    return {
      name: table.text("name", row),
      before,
      after,
      change,
      noise,
      baselineNoise: table.number("baseline_noise_ns", row),
    };
  });
  return {
    changes,
    format: isWeight ? formatOfUnit(table.text("unit", 0)) : formatOf(figures === "pct" ? "percent" : "duration"),
  };
}

/** Growth to the right and savings to the left, so that colour is not the only sign. */
export function ChangeBars({ changes, format }: { changes: Change[]; format: Format }) {
  const rising = [...changes].sort((a, b) => b.change - a.change);
  const shown = [
    ...rising.filter(({ change }) => change > 0).slice(0, MOST_EACH_WAY),
    ...rising.filter(({ change }) => change < 0).slice(-MOST_EACH_WAY),
  ];
  if (shown.length && -shown[shown.length - 1].change > shown[0].change) shown.reverse(); // the largest leads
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

function Whole({ table, figures, runs }: { table: Table; figures: Figures; runs: string[] }) {
  const { changes, format } = changesOf(table, figures);
  const [whole] = changes;
  const verdict = Number.isNaN(whole.noise)
    ? "noise cannot be judged"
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

function Changes({ table, figures }: { table: Table; figures: Figures }) {
  const { changes, format } = useMemo(() => changesOf(table, figures), [table, figures]);
  const about = {
    pct: "In points of each function's share of all samples.",
    self: `In each function's own ${table.text("unit", 0) === "ns" ? "time" : "weight"}.`,
  }[figures as string];
  return (
    <Card title="Largest changes" about={about}>
      <ChangeBars changes={changes} format={format} />
    </Card>
  );
}

const sumOf = (changes: Change[], side: "before" | "after") => changes.reduce((sum, each) => sum + each[side], 0);

/** By what factor all the weight grew. */
function growthOf(table: Table): number {
  const { changes } = changesOf(table, "self");
  return sumOf(changes, "after") / sumOf(changes, "before");
}

function Callers({ table }: { table: Table }) {
  const { changes, format } = useMemo(() => {
    const [own, all] = [changesOf(table, "self").changes, changesOf(table, "total")];
    const [most, mostAfter] = [sumOf(own, "before") * NEARLY_ALL, sumOf(own, "after") * NEARLY_ALL];
    const callers = all.changes.filter(
      ({ before, after, change }, i) =>
        Math.abs(change - own[i].change) > Math.abs(change) * LEAST_OF_CALLEES && (before < most || after < mostAfter),
    );
    return { ...all, changes: callers.filter((each) => !isNoise(each)) };
  }, [table]);
  return changes.some(({ change }) => change) ? (
    <Card title="With callees" about="Each caller, with all that it calls.">
      <ChangeBars changes={changes} format={format} />
    </Card>
  ) : null;
}

export function Diff(props: ViewProps) {
  const { index, run } = props;
  const loaded = useLoaded(async () => {
    const [table, notes] = await Promise.all([run.rows("diff"), run.rows("diff_notes")]);
    const whole = run.has("diff_whole") ? await run.rows("diff_whole") : undefined;
    // Shares have no whole.
    const figures: Figures = table.column("change_ns") ? "ns" : whole ? "self" : "pct";
    const basis = notes.text("note", 0);
    return { table, whole, figures, basis, growth: figures === "self" ? growthOf(table) : undefined };
  }, [run]);
  return (
    <Await loaded={loaded}>
      {({ table, whole, figures, basis, growth }) => (
        <>
          {whole && <Whole table={whole} figures={figures} runs={[index.runs[0].name, run.listed.name]} />}
          <p class="muted">{basis}</p>
          <CutBanner cut={table.about.cut} />
          <Changes table={table} figures={figures} />
          {figures === "self" && <Callers table={table} />}
          <Grid table={table} title="Every change" mostRows={12} />
          {run.has("stacks", "regions") && (
            <FlameCard {...props} worker="" against={`run:${index.runs[0].name}`} growth={growth} />
          )}
        </>
      )}
    </Await>
  );
}
