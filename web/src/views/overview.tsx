// The first view: the findings, key figures, where the time goes, and what reading met.
import { Bars } from "../charts/bars";
import { ComponentsChart } from "../charts/components";
import { figuresOf, Ranking } from "../charts/ranking";
import { GroupedChart, StackChart } from "../charts/stacks";
import type { Run } from "../data/run";
import type { Table } from "../data/table";
import { bytes, count, counted, duration, formatOfUnit, greatest, heading, least, roughCount, share } from "../format";
import { go } from "../route";
import { stretchAddress } from "../timeline/timeline";
import { useLoaded } from "../ui/hooks";
import { Await, Card, Legend, Tiles } from "../ui/parts";
import { NEUTRAL, SERIES } from "../ui/theme";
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
/** A table of the counted steps stands in for that of the whole trace, unless the run was saved without it. */
const IN_A_STEP: Partial<Record<string, string>> = {
  gpu: "step_gpu",
  kernels: "step_kernels",
  operators: "step_operators",
};
/** In the order of their colours, so that communication has the one of the charts of a step. The rest are grey. */
const CLASSES = ["matmul", "communication", "attention", "elementwise", "copy", "convolution", "norm", "optimizer"];
const MOST_NOTICES = 8;

type Tables = Partial<Record<string, Table>>;

async function loadTables(run: Run, worker: string): Promise<Tables> {
  const source = (name: string) => [IN_A_STEP[name] ?? name, name].find((each) => run.has(each));
  const tops = TOPS.filter(([name]) => source(name)).slice(0, 2);
  const combined = [
    "findings",
    "steps",
    "step_means",
    "gpu",
    "kernel_classes",
    "memory",
    "notices",
    "components",
    "stages",
    "profiles",
    ...tops.map(([name]) => name),
  ].filter(source);
  const tables = await Promise.all(
    combined.map(async (name) => [name, await run.combined(source(name) ?? name, worker)] as const),
  );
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
  const isOfStep = gpu?.about.name === IN_A_STEP.gpu;
  add(
    "Device busy",
    gpu && 1 - gpu.number("idle_ns", 0) / gpu.number(isOfStep ? "total_ns" : "span_ns", 0),
    share,
    [isOfStep && steps ? "of a step" : "", kinds("device").join(", ")].filter(Boolean).join(" · "),
  );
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

/** How many workers or devices the merged figures of a step are summed over. */
function sharersOf({ run, worker }: ViewProps, { gpu, each }: Tables, figure: string): [number, string] {
  const workers = worker ? 1 : (each?.rowCount ?? run.workerNames.length);
  const devices = figure === "host_self_ns" ? workers : (gpu?.number("devices", 0) ?? NaN) || workers;
  return [devices, devices === workers ? "worker" : "device"];
}

const inAStep = ({ step_means: means }: Tables) => (means?.number("steps", 0) ? " in a step" : "");

function Top({ title, table, tables, ...props }: ViewProps & { title: string; table: Table; tables: Tables }) {
  const { route } = props;
  const { name } = table.about;
  const chart = CHARTS.get(name);
  const figure = figuresOf(table, chart?.kind === "ranking" ? chart.figures : []).at(0);
  if (!figure) return null;
  const isOfStep = Object.values(IN_A_STEP).includes(name);
  const [sharers, noun] = isOfStep ? sharersOf(props, tables, figure.name) : [1, ""];
  const measure = figure.name === "step_ns" ? "device" : heading(figure.name).toLowerCase();
  const scope = (isOfStep ? inAStep(tables) : "") + (sharers > 1 ? `, mean over ${counted(sharers, noun)}` : "");
  const hrefOf = (row: number) => tableAddress(route, name, { filter: table.text("name", row).slice(0, 300) });
  return (
    <Card
      title={title}
      about={`By ${measure} ${figure.type === "duration" ? "time" : "weight"}${scope}.`}
      tools={<a href={tableAddress(route, name)}>All</a>}
    >
      <Ranking
        table={table}
        figure={sharers > 1 ? { ...figure, cells: figure.cells.map((cell) => Math.floor(cell / sharers)) } : figure}
        most={8}
        hrefOf={hrefOf}
        label={table.column("name") ? ["name"] : undefined}
      />
    </Card>
  );
}

/** One bar, of all kernels' time. */
function KernelClasses({ classes, tables, route }: ViewProps & { classes: Table; tables: Tables }) {
  const timeOf = (row: number) => classes.number("step_ns", row);
  const rows = classes.rows((row) => timeOf(row) > 0).sort((a, b) => timeOf(b) - timeOf(a));
  const all = rows.reduce((sum, row) => sum + timeOf(row), 0);
  const series = rows
    .map((row) => classes.text("class", row))
    .map((name) => ({ name: heading(name), colour: CLASSES.includes(name) ? SERIES[CLASSES.indexOf(name)] : NEUTRAL }));
  return rows.length ? (
    <Card
      title="Kernels by class"
      about={`Their time${inAStep(tables)}. Kernels that run side by side all count.`}
      tools={<a href={tableAddress(route, "kernel_classes")}>Table</a>}
    >
      <Bars bars={[{ label: "All kernels", values: rows.map(timeOf) }]} series={series} format={duration} />
      <Legend items={series.map((item, i) => ({ ...item, name: `${item.name} ${share(timeOf(rows[i]) / all)}` }))} />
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
          {(tables.findings ?? !run.has("metrics")) && <Findings {...props} findings={tables.findings} />}
          <Tiles tiles={tilesOf(run, worker, tables)} />
          {tables.steps && <Steps {...props} steps={tables.steps} each={tables.each} />}
          {tables.components && (
            <Card
              title="Components"
              about={
                Number.isNaN(tables.components.number("group", 0))
                  ? "Each one's time in the run phase. A summary file does not say which of them run side by side."
                  : "Work and waiting in the run phase, on each group of PETs."
              }
              tools={<a href={route.to("balance")}>Load balance</a>}
            >
              <ComponentsChart table={tables.components} />
            </Card>
          )}
          {tables.kernel_classes && <KernelClasses {...props} classes={tables.kernel_classes} tables={tables} />}
          <div class="pair">
            {TOPS.map(([name, title]) => {
              const table = tables[name];
              return table && <Top {...props} title={title} table={table} tables={tables} />;
            })}
          </div>
          {tables.notices?.rowCount ? <Notices {...props} notices={tables.notices} /> : null}
        </>
      )}
    </Await>
  );
}
