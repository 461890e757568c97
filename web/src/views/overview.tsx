// The first view: the findings, key figures, where the time goes, and what reading met.
import { ComponentsChart } from "../charts/components";
import { figuresOf, Ranking } from "../charts/ranking";
import { GroupedChart, StackChart } from "../charts/stacks";
import type { Run } from "../data/run";
import type { Table } from "../data/table";
import { bytes, count, counted, duration, formatOfUnit, greatest, heading, least, roughCount, share } from "../format";
import { go } from "../route";
import { stretchAddress } from "../timeline/timeline";
import { useLoaded } from "../ui/hooks";
import { Await, Card, Tiles } from "../ui/parts";
import { tableAddress, type ViewProps } from "./context";
import { Findings } from "./findings";
import { CHARTS, STEP_PARTS } from "./topics";

/** The first two of these that a run has are shown by their largest rows. */
const TOPS = Object.entries({
  kernels: "Top kernels",
  operators: "Top operators",
  hlo_ops: "Top HLO ops",
  functions: "Top functions",
  threads: "Threads",
  run_regions: "Top regions of the run phase",
  spans: "Top spans",
  balance: "Top regions",
});
const MOST_NOTICES = 8;

type Tables = Partial<Record<string, Table>>;

async function loadTables(run: Run, worker: string): Promise<Tables> {
  const tops = TOPS.filter(([name]) => run.has(name)).slice(0, 2);
  const combined = [
    "findings",
    "steps",
    "step_means",
    "gpu",
    "memory",
    "notices",
    "components",
    "stages",
    "profiles",
    ...tops.map(([name]) => name),
  ].filter((name) => run.has(name));
  const tables = await Promise.all(combined.map(async (name) => [name, await run.combined(name, worker)] as const));
  return { ...Object.fromEntries(tables), each: run.has("step_means") ? await run.rows("step_means") : undefined };
}

function tilesOf(
  run: Run,
  worker: string,
  { step_means: means, gpu, memory, profiles, stages }: Tables,
): [string, string, string?][] {
  const workers = worker ? run.workers.where("worker", worker) : run.workers;
  const cells = (table: Table | undefined, name: string) => table?.column(name)?.cells ?? new Float64Array();
  const kinds = (name: string) => [...workers.groups([name]).keys()].filter(Boolean);
  const hosts = kinds("host");
  const tiles: [string, string, string?][] = [];
  const add = (label: string, value: number | undefined, format: (value: number) => string, note?: string) => {
    if (value !== undefined && Number.isFinite(value)) tiles.push([label, format(value), note]);
  };
  for (const row of stages?.rows((each) => stages.text("stage", each) !== "other") ?? [])
    add(
      heading(stages?.text("stage", row) ?? ""),
      stages?.number("total_ns", row),
      duration,
      `${share((stages?.number("share_pct", row) ?? 0) / 1e4)} of the time`,
    );
  const steps = means?.number("steps", 0) ?? NaN;
  add(
    steps ? "Step" : "Traced work",
    means?.number("total_ns", 0),
    duration,
    steps ? `mean of ${counted(steps, "step")}` : undefined,
  );
  add("Device busy", gpu && 1 - gpu.number("idle_ns", 0) / gpu.number("span_ns", 0), share, kinds("device").join(", "));
  const peak = greatest(cells(memory, "peak_bytes"));
  add("Peak memory", peak, bytes, memory?.text("device", cells(memory, "peak_bytes").indexOf(peak)));
  add(
    "Profile",
    profiles?.number("total", 0),
    formatOfUnit(profiles?.text("unit", 0) ?? ""),
    profiles?.text("event", 0) || profiles?.text("unit", 0),
  );
  add(
    "Length",
    greatest(cells(workers, "end_ns")) - least(cells(workers, "start_ns")),
    duration,
    workers.text("origin", 0).replace(/T(.{5}).*/, " $1 UTC"),
  );
  add("Workers", workers.rowCount, count, hosts.length > 1 ? `on ${hosts.length} hosts` : hosts[0]);
  add(
    "Events",
    cells(workers, "events").reduce((sum, events) => sum + (events || 0), 0) || undefined,
    roughCount,
    `${kinds("format").join(", ")}${worker ? "" : ` · ${bytes(run.fileBytes)}`}`,
  );
  return tiles;
}

function Steps({ steps, each, run, route, worker }: ViewProps & { steps: Table; each?: Table }) {
  const open = (row: number) => {
    const [from, length] = [steps.number("start_ns", row), steps.number("total_ns", row)];
    if (run.drawn.length)
      go(route.to("timeline", { window: stretchAddress({ from: from - length * 0.03, to: from + length * 1.03 }) }));
  };
  const isMany = run.workerNames.length > 1;
  const byStep = steps.rowCount > 1 && (
    <Card
      title="By step"
      about={isMany && !worker ? "The mean of the workers." : "Where the time of each step went."}
      tools={<a href={tableAddress(route, "steps")}>Table</a>}
    >
      <GroupedChart
        table={steps}
        parts={STEP_PARTS}
        by="step"
        onPick={open}
        hint={run.drawn.length ? "Click for its timeline" : undefined}
      />
    </Card>
  );
  const byWorker = each && (isMany || !byStep) && (
    <Card
      title={isMany ? "By worker" : "Where the time went"}
      about={isMany ? "Each one's typical step." : undefined}
      tools={<a href={tableAddress(route, "step_means")}>Table</a>}
    >
      <StackChart table={each} parts={STEP_PARTS} />
    </Card>
  );
  return (
    <div class="pair">
      {byStep}
      {byWorker}
    </div>
  );
}

function Top({ title, table, route }: ViewProps & { title: string; table: Table }) {
  const { name } = table.about;
  const chart = CHARTS.get(name);
  const figure = figuresOf(table, chart?.kind === "ranking" ? chart.figures : []).at(0);
  const hrefOf = (row: number) => tableAddress(route, name, { filter: table.text("name", row).slice(0, 300) });
  return figure ? (
    <Card
      title={title}
      about={`By ${heading(figure.name).toLowerCase()}${figure.type === "duration" ? " time" : " weight"}.`}
      tools={<a href={tableAddress(route, name)}>All</a>}
    >
      <Ranking
        table={table}
        figure={figure}
        most={8}
        hrefOf={hrefOf}
        label={table.column("name") ? ["name"] : undefined}
      />
    </Card>
  ) : null;
}

function Notices({ notices, route }: ViewProps & { notices: Table }) {
  const severity = (row: number) => ["loss", "repair", "note"].indexOf(notices.text("severity", row));
  const rows = notices.rows().sort((a, b) => severity(a) - severity(b));
  return (
    <Card
      title="Notices"
      about="What reading dropped, repaired or passed over."
      tools={<a href={tableAddress(route, "notices")}>All</a>}
    >
      <ul class="notices">
        {rows.slice(0, MOST_NOTICES).map((row) => (
          <li>
            <span class={`chip ${notices.text("severity", row)}`}>{notices.text("severity", row)}</span>
            <span>
              {notices.text("message", row) || heading(notices.text("kind", row))}{" "}
              <span class="muted">
                {[notices.text("file", row), counted(notices.number("count", row), "time")].filter(Boolean).join(" · ")}
              </span>
            </span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function Overview(props: ViewProps) {
  const { run, worker, route } = props;
  const loaded = useLoaded(() => loadTables(run, worker), [run, worker]);
  return (
    <Await loaded={loaded}>
      {(tables) => (
        <>
          {tables.notices?.where("severity", "loss").rowCount ? (
            <p class="banner problem">
              Part of the input was lost, so the figures may be short.{" "}
              <a href={tableAddress(route, "notices")}>See the notices</a>
            </p>
          ) : null}
          {(tables.findings ?? !run.has("metrics")) && <Findings {...props} findings={tables.findings} />}
          <Tiles tiles={tilesOf(run, worker, tables)} />
          {tables.steps && <Steps {...props} steps={tables.steps} each={tables.each} />}
          {tables.components && (
            <Card
              title="Components"
              about="Work and waiting in the run phase, on each group of PETs."
              tools={<a href={route.to("balance")}>Load balance</a>}
            >
              <ComponentsChart table={tables.components} />
            </Card>
          )}
          <div class="pair">
            {TOPS.map(([name, title]) => {
              const table = tables[name];
              return table && <Top {...props} title={title} table={table} />;
            })}
          </div>
          {tables.notices?.rowCount ? <Notices {...props} notices={tables.notices} /> : null}
        </>
      )}
    </Await>
  );
}
