// What changed between two sides. The runs before the one that the page opens on are the side before; the others are
// the side after, and the first of those holds the table `diff`.
import { useMemo } from "preact/hooks";
import { type Index, type ListedRun, loadRun, type Run } from "../data/run";
import type { Table } from "../data/table";
import { FlameCard, MODES, NO_PLACE } from "../flame/card";
import { type Side, SOURCES } from "../flame/profile";
import { count, duration, type Format, formatOf, formatOfUnit, share, signed } from "../format";
import { select } from "../route";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, CutBanner, Picker, Tiles } from "../ui/parts";
import { type Change, ChangeBars, isNoise } from "./change_bars";
import type { ViewProps } from "./context";

/** A function with this much of all the weight on both sides would only repeat the whole. */
const NEARLY_ALL = 0.98;
/** A caller is shown if its callees make up this much of its change. */
const LEAST_OF_CALLEES = 0.1;
const MOST_RUNS_NAMED = 3;

/** The figures of a table: times, or of stack samples the self weights, those with callees, or the shares. */
type Figures = "ns" | "self" | "total" | "pct";

const KINDS: Partial<Record<string, string>> = {
  operators: "host",
  kernels: "kernel",
  device_operators: "device",
  device_shapes: "device",
};

function changesOf(table: Table, figures: Figures): Change[] {
  const isWeight = figures === "self" || figures === "total";
  const isMixed = table.groups(["table"]).size > 1;
  return table.rows().map((row) => {
    const [before, after, change, noise] = ["before", "after", "change", "noise"].map((name) =>
      table.number(isWeight ? `${figures}_${name}` : `${name}_${figures}`, row),
    );
    const [source, name] = [table.text("table", row), table.text("name", row)];
    return {
      name: source === "regions" ? name.replaceAll(";", " › ") : name,
      kind: isMixed ? (KINDS[source] ?? source.replaceAll("_", " ")) : undefined,
      before,
      after,
      change,
      noise,
      baselineNoise: table.number("baseline_noise_ns", row),
    };
  });
}

function formatsOf(table: Table, figures: Figures): { format: Format; formatChange?: Format } {
  if (figures === "pct")
    return { format: formatOf("percent"), formatChange: (cell) => `${(cell / 100).toFixed(1)} points` };
  const unit = table.text("unit", 0);
  if (unit === "samples") return { format: (weight) => `${count(weight)} sample${Math.abs(weight) === 1 ? "" : "s"}` };
  return { format: figures === "ns" ? duration : formatOfUnit(unit) };
}

const runsOf = ({ runs, opening }: Index): ListedRun[][] => [runs.slice(0, opening), runs.slice(opening)];

function sideName(runs: ListedRun[]): string {
  const names = runs.slice(0, MOST_RUNS_NAMED).map(({ name }) => name.replace(/^(before|after): /, ""));
  if (runs.length === 1) return names[0];
  return `${count(runs.length)} runs together: ${names.join(", ")}${runs.length > names.length ? ", …" : ""}`;
}

function Whole({ table, figures, index }: { table: Table; figures: Figures; index: Index }) {
  const [whole] = changesOf(table, figures);
  const { format } = formatsOf(table, figures);
  const [before, after] = runsOf(index).map(sideName);
  const verdict = Number.isNaN(whole.noise)
    ? "noise cannot be judged"
    : `${isNoise(whole) ? "within" : "beyond"} its noise of ${format(whole.noise)}`;
  const relative = whole.before ? ` (${signed(share(whole.change / whole.before), whole.change)})` : "";
  return (
    <div class="wraps">
      <Tiles
        tiles={[
          [`${whole.name} before`, format(whole.before), before],
          [`${whole.name} after`, format(whole.after), after],
          ["Change", signed(format(whole.change), whole.change) + relative, verdict],
        ]}
      />
    </div>
  );
}

function Changes({ table, figures }: { table: Table; figures: Figures }) {
  const changes = useMemo(() => changesOf(table, figures), [table, figures]);
  const about = {
    pct: "In points of each function's share of all samples.",
    self: `In each function's own ${table.text("unit", 0) === "ns" ? "time" : "weight"}.`,
    ns: "In self time, which leaves out what runs inside.",
  }[figures as string];
  return (
    <Card title="Largest changes" about={about}>
      <ChangeBars changes={changes} {...formatsOf(table, figures)} />
    </Card>
  );
}

const sumOf = (changes: Change[], side: "before" | "after") => changes.reduce((sum, each) => sum + each[side], 0);

function Callers({ table }: { table: Table }) {
  const changes = useMemo(() => {
    const own = changesOf(table, "self");
    const [most, mostAfter] = [sumOf(own, "before") * NEARLY_ALL, sumOf(own, "after") * NEARLY_ALL];
    const callers = changesOf(table, "total").filter(
      ({ before, after, change }, i) =>
        Math.abs(change - own[i].change) > Math.abs(change) * LEAST_OF_CALLEES && (before < most || after < mostAfter),
    );
    return callers.filter((each) => !isNoise(each));
  }, [table]);
  return changes.some(({ change }) => change) ? (
    <Card title="With callees" about="Each caller, with all that it calls.">
      <ChangeBars changes={changes} {...formatsOf(table, "total")} />
    </Card>
  ) : null;
}

function Flame({
  index,
  run,
  route,
  table,
  figures,
  isSummed,
}: ViewProps & { table: Table; figures: Figures; isSummed: boolean }) {
  const [before, after] = useMemo(() => {
    const own = figures === "self" && !table.about.cut ? changesOf(table, "self") : undefined;
    return runsOf(index).map((runs, i): Side => ({
      label: i ? "After" : "Before",
      runs: runs.map((listed) => () => loadRun(listed)),
      worker: "",
      isSummed,
      weight: own && { total: sumOf(own, i ? "after" : "before"), unit: table.text("unit", 0) },
    }));
  }, [index, table, figures, isSummed]);
  const sources = SOURCES.filter((source) => run.has(source.table));
  if (figures === "ns") sources.reverse(); // what the diff is of comes first
  const picker = (
    <Picker
      label="Show"
      value={route.get("mode") in MODES ? route.get("mode") : "down"}
      options={Object.entries(MODES)}
      onChange={(mode) => select({ ...NO_PLACE, mode })}
    />
  );
  return sources.length ? (
    <FlameCard title="Differential flame graph" {...{ route, sources, before }} side={after} tools={picker} />
  ) : null;
}

async function loadDiff(run: Run) {
  const [table, notes] = await Promise.all([run.rows("diff"), run.rows("diff_notes")]);
  const whole = run.has("diff_whole") ? await run.rows("diff_whole") : undefined;
  // Shares have no whole.
  const figures: Figures = table.column("change_ns") ? "ns" : whole ? "self" : "pct";
  const hasShrunk = whole && changesOf(whole, figures)[0].change < 0;
  // What explains the whole comes first.
  return {
    table: hasShrunk ? table.pick(table.rows().reverse()) : table,
    whole,
    figures,
    basis: notes.text("note", 0),
    isSummed: notes.number("summed", 0) === 1,
  };
}

export function Diff(props: ViewProps) {
  const { index, run } = props;
  return (
    <Await loaded={useLoaded(() => loadDiff(run), [run])}>
      {({ table, whole, figures, basis, isSummed }) => (
        <>
          {whole && <Whole table={whole} figures={figures} index={index} />}
          <p class="muted">
            {basis}
            {index.runs.length > 2 && " This view is of all the runs of each side; the others are of the picked run."}
          </p>
          <CutBanner cut={table.about.cut} />
          <Changes table={table} figures={figures} />
          {figures === "self" && <Callers table={table} />}
          <Grid table={table} title="Every change" mostRows={12} />
          <Flame {...props} table={table} figures={figures} isSummed={isSummed} />
        </>
      )}
    </Await>
  );
}
