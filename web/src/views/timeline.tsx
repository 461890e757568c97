// Which workers the timeline shows, and what a report left out of them.
import { useMemo } from "preact/hooks";
import type { Run, Worker } from "../data/run";
import { Recent } from "../data/source";
import { loadTracks, type Tracks } from "../data/tracks";
import { count, instant } from "../format";
import { select } from "../route";
import { useRetried } from "../timeline/retry";
import type { Shown } from "../timeline/rows";
import { Timeline } from "../timeline/timeline";
import { arrange } from "../timeline/titles";
import { Await, Toggle } from "../ui/parts";
import type { ViewProps } from "./context";

/** How many are shown until the reader chooses. */
const FIRST_WORKERS = 3;
const opened = new Recent<Tracks>(32);

async function firstWorkers(run: Run, available: Worker[]): Promise<Worker[]> {
  const blamed = run.has("findings") ? [...(await run.rows("findings")).groups(["worker"]).keys()] : [];
  const worth = ({ name, timeline }: Worker) => (blamed.includes(name) ? 0 : timeline === "outline" ? 2 : 1);
  const best = new Set([...available].sort((a, b) => worth(a) - worth(b)).slice(0, FIRST_WORKERS));
  return available.filter((worker) => best.has(worker));
}

/** By worker, its row of `layout`: its place in the job, and its clock. */
async function placesIn(run: Run) {
  const layout = run.listing("layout")?.hasRows ? await run.rows("layout") : undefined;
  const rows = layout?.groups(["worker"]);
  return (worker: string, column: string) => layout?.number(column, rows?.get(worker)?.[0] ?? -1) ?? NaN;
}

/** The axis has the clock of the worker that is picked, so that a window is in the times of its tables. */
async function show(run: Run, chosen: Worker[], picked: string, aligned: boolean): Promise<Shown[]> {
  const placeOf = await placesIn(run);
  const clockOf = (worker: string) => placeOf(worker, "clock_offset_ns") || 0;
  return Promise.all(
    chosen.map(async (worker) => {
      const { name } = worker;
      const about = run.workers.where("worker", name);
      const start = about.number("start_ns", 0) || 0;
      const isPet = /esmf/i.test(about.text("format", 0));
      const [rank, stage] = [about.number("rank", 0), placeOf(name, "stage")];
      const tracks = await opened.get(`${worker.id} ${run.listed.version}`, () => loadTracks(worker));
      const title = [
        isPet && /^\d+$/.test(name) ? `PET ${name}` : name,
        rank >= 0 && Number(/\d+$/.exec(name)?.[0]) !== rank && `${isPet ? "PET" : "rank"} ${rank}`,
        stage >= 0 && `stage ${stage}`,
      ];
      return {
        name,
        title: title.filter(Boolean).join(" · "),
        tracks,
        strips: arrange(tracks.layout, isPet),
        start,
        offset: aligned ? 0 : start + clockOf(name) - clockOf(picked),
        layers: [],
      };
    }),
  );
}

function Omissions({ run, shown }: { run: Run; shown: Shown[] }) {
  const withDepth = (depth: Worker["timeline"]) => run.drawn.filter(({ timeline }) => timeline === depth);
  if (withDepth("whole").length === run.drawn.length) return null;
  const kept = shown.flatMap(({ name, tracks: { whole }, offset }) => {
    if (!withDepth("part").some((worker) => worker.name === name)) return [];
    const { from, to } = whole[0];
    return [`${name} from ${instant(from + offset, (to - from) / 100)} to ${instant(to + offset, (to - from) / 100)}`];
  });
  const others = [
    [withDepth("outline").length, "only in outline"],
    [withDepth("left out").length, "not at all"],
  ] as const;
  return (
    <p class="banner">
      To stay small, this report leaves out part of the timeline; what is tinted is an outline.
      {kept.length > 0 && ` It has every span of ${kept.join(", and of ")}.`}
      {others.map(
        ([number, how]) => number > 0 && ` It has ${count(number)} of ${count(run.drawn.length)} workers ${how}.`,
      )}{" "}
      <code>tracelode serve</code> shows everything.
    </p>
  );
}

export function TimelineView({ run, worker, route }: ViewProps) {
  const available = useMemo(() => run.drawn.filter(({ timeline }) => timeline !== "left out"), [run]);
  const named = [...route.all("with"), ...(worker ? [worker] : [])];
  const aligned = Boolean(route.get("align"));
  const loaded = useRetried(async () => {
    const chosen = named.length
      ? available.filter(({ name }) => named.includes(name))
      : await firstWorkers(run, available);
    return show(run, chosen, worker, aligned);
  }, [run, named.join("\n"), worker, aligned]);
  const options = useMemo(() => available.map(({ name }) => <option value={name}>{name}</option>), [available]);
  return (
    <Await loaded={loaded}>
      {(shown) => {
        const names = shown.map(({ name }) => name);
        return (
          <>
            <Omissions run={run} shown={shown} />
            {!shown.length && <p class="banner">There is no timeline of this worker here.</p>}
            <Timeline workers={shown}>
              {available.length > 1 && (
                <>
                  {names.length > 1 &&
                    shown.map(({ name, title }) => (
                      <button
                        class="chip"
                        aria-label={`Remove ${name}`}
                        onClick={() =>
                          select({ with: names.filter((each) => each !== name), worker: name !== worker && worker })
                        }
                      >
                        <span>{title.split(" · ")[0]}</span> ×
                      </button>
                    ))}
                  {names.length < available.length && (
                    <select
                      aria-label="Add a worker"
                      value=""
                      onChange={(event) => select({ with: [...new Set([...names, event.currentTarget.value])] })}
                    >
                      <option value="">Add a worker…</option>
                      {options}
                    </select>
                  )}
                  {names.length > 1 && (
                    <Toggle
                      label="Align starts"
                      on={aligned}
                      onChange={(align) => select({ align, window: undefined })}
                    />
                  )}
                </>
              )}
            </Timeline>
          </>
        );
      }}
    </Await>
  );
}
