// A job at a glance: its ranks by the delay that they cause, and the stages of its pipeline.
import { type RankCell, RankGrid } from "../charts/rank_grid";
import { PipelineStages } from "../charts/pipeline";
import { marksSteps } from "../data/evidence";
import type { Run } from "../data/run";
import type { Table } from "../data/table";
import { counted, duration, greatest, share } from "../format";
import { select } from "../route";
import { useLoaded } from "../ui/hooks";
import { Await, Card, Picker } from "../ui/parts";
import { tableAddress, type ViewProps } from "./context";
import { placeAddress } from "./places";

/** The colours reach at least this share of a step, so that a healthy job looks calm. */
const LEAST_SCALE = 0.1;
const NOTABLE = 0.02;

interface JobTables {
  layout: Table;
  delays: Table;
  schedule?: Table;
  /** What the figures are of. */
  extent: "a step" | "the trace";
}

async function loadJob(run: Run): Promise<JobTables> {
  const [layout, delays] = await Promise.all([run.rows("layout"), run.rows("delays")]);
  const extent = (await marksSteps(run)) ? "a step" : "the trace";
  return { layout, delays, extent, schedule: run.has("schedule") ? await run.rows("schedule") : undefined };
}

function Verdict({ delays, extent }: Pick<JobTables, "delays" | "extent">) {
  const partOf = (row: number) => delays.number("delay_pct", row) / 1e4;
  const [worst, ...others] = delays.rows((row) => partOf(row) >= NOTABLE).sort((a, b) => partOf(b) - partOf(a));
  if (!delays.rows().some((row) => partOf(row) >= NOTABLE))
    return (
      <p class="verdict">
        No rank steadily holds the job up by {share(NOTABLE)} of {extent} or more.
      </p>
    );
  return (
    <p class="verdict">
      <b>{delays.text("worker", worst)}</b> makes {extent} about <b>{duration(delays.number("delay_ns", worst))}</b>{" "}
      longer, which is {share(partOf(worst))} of it.
      {others.length > 0 &&
        ` ${counted(others.length, "other rank")} ${others.length > 1 ? "hold" : "holds"} it up too, so fixing this one alone may gain little.`}{" "}
      <span class="muted">This is an estimate from comparing the ranks; a finding's gain is replayed.</span>
    </p>
  );
}

function Ranks({ run, route, worker, layout, delays, extent }: ViewProps & JobTables) {
  const rowsByWorker = delays.groups(["worker"]);
  const cells = (name: string) => delays.column(name)?.cells ?? [];
  const most = greatest(cells("delay_ns"), LEAST_SCALE * greatest(cells("step_ns"), 1));
  const drawn = new Set(run.drawn.map(({ name }) => name));
  const cellOf = (row: number): RankCell => {
    const name = layout.text("worker", row);
    const figure = (column: string) => delays.number(column, rowsByWorker.get(name)?.[0] ?? -1);
    const time = (column: string) => (Number.isNaN(figure(column)) ? "not known" : duration(figure(column)));
    const rows: [string, string][] = [
      ["Delay that it causes", time("delay_ns")],
      [`Works in ${extent}`, time("work_ns")],
      ["Waits or transfers", time("idle_ns")],
      ["Host", layout.text("host", row)],
      ["Tensor group", layout.text("tensor_group", row)],
      ["Data group", layout.text("data_group", row)],
      ["Expert group", layout.text("expert_group", row)],
    ];
    return {
      amount: figure("delay_ns") / most,
      href: route.to(drawn.has(name) ? "timeline" : "overview", { worker: name }),
      tip: { title: name, rows: rows.filter(([, text]) => text) },
    };
  };
  const has = (column: string) => layout.rows().some((row) => layout.text(column, row));
  const about = [
    `Each square is a rank, coloured by the delay that it causes in ${extent}.`,
    has("stage") && "A row is a stage of the pipeline.",
    has("tensor_group") && "Ranks in one box split each layer.",
    has("data_group") && `The ${has("tensor_group") ? "boxes" : "ranks"} of a row are data-parallel replicas.`,
  ];
  return (
    <Card
      title={`Ranks${layout.text("layout", 0) && `: ${layout.text("layout", 0).replaceAll(" x ", " × ")}`}`}
      about={about.filter(Boolean).join(" ")}
      tools={<a href={tableAddress(route, "delays", { worker: "" })}>Table</a>}
    >
      <Verdict delays={delays} extent={extent} />
      <RankGrid layout={layout} cellOf={cellOf} picked={worker} scale={["0", duration(most)]} />
    </Card>
  );
}

function Pipeline({ layout, delays, schedule, ...props }: ViewProps & Required<Omit<JobTables, "extent">>) {
  const [places, figures] = [layout.groups(["worker"]), delays.groups(["worker"])];
  const hrefOf = (row: number) => {
    const worker = schedule.text("worker", row);
    const offset = layout.number("clock_offset_ns", places.get(worker)?.[0] ?? -1) || 0;
    return placeAddress(props, worker, {
      start: schedule.number("start_ns", row) - offset,
      length: schedule.number("dur_ns", row),
      others: [...schedule.groups(["worker"]).keys()].slice(0, 8),
    });
  };
  const noteOf = (worker: string) => {
    const row = figures.get(worker)?.[0] ?? -1;
    return row < 0 ? "" : `${share(delays.number("idle_ns", row) / delays.number("step_ns", row))} idle`;
  };
  const batches = layout.text("micro_batches", 0);
  return (
    <Card
      title="The pipeline's stages"
      about={`Step ${schedule.text("step", 0)} on one rank of each stage${batches && `, with ${batches} micro-batches`}. The idle shares are means over the counted steps.`}
      tools={<a href={tableAddress(props.route, "schedule", { worker: "" })}>Table</a>}
    >
      <PipelineStages schedule={schedule} hrefOf={hrefOf} noteOf={noteOf} />
    </Card>
  );
}

function Cycle({ tables, ...props }: ViewProps & { tables: JobTables }) {
  const cycles = [...tables.delays.groups(["cycle"]).keys()];
  const cycle = cycles.find((each) => each === props.route.get("cycle")) ?? cycles[0];
  const [layout, delays] = [tables.layout.where("cycle", cycle), tables.delays.where("cycle", cycle)];
  const schedule = tables.schedule?.where("cycle", cycle);
  return (
    <>
      {cycles.length > 1 && (
        <Picker
          label="Recording cycle"
          value={cycle}
          options={cycles.map((each) => [each, each])}
          onChange={(picked) => select({ cycle: picked })}
        />
      )}
      <Ranks {...props} layout={layout} delays={delays} extent={tables.extent} />
      {schedule?.rowCount ? <Pipeline {...props} layout={layout} delays={delays} schedule={schedule} /> : null}
    </>
  );
}

export function Job(props: ViewProps) {
  const loaded = useLoaded(() => loadJob(props.run), [props.run]);
  return <Await loaded={loaded}>{(tables) => <Cycle {...props} tables={tables} />}</Await>;
}
