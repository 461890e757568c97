// Which workers the timeline shows, and what a report left out of them.
import { useMemo } from "preact/hooks";
import type { Run, Worker } from "../data/run";
import { count, instant } from "../format";
import { select } from "../route";
import { useRetried } from "../timeline/retry";
import type { Shown } from "../timeline/rows";
import { Timeline } from "../timeline/timeline";
import { type Ensemble, openWorkers, shiftText } from "../timeline/workers";
import { Await, Prose, Toggle } from "../ui/parts";
import type { ViewProps } from "./context";

/** How many are shown until the reader chooses. */
const FIRST_WORKERS = 3;
const MOST_NAMED = 3;

async function firstWorkers(run: Run, available: Worker[]): Promise<Worker[]> {
  const blamed = run.has("findings") ? [...(await run.rows("findings")).groups(["worker"]).keys()] : [];
  const worth = ({ name, timeline }: Worker) => (blamed.includes(name) ? 0 : timeline === "outline" ? 2 : 1);
  const best = new Set([...available].sort((a, b) => worth(a) - worth(b)).slice(0, FIRST_WORKERS));
  return available.filter((worker) => best.has(worker));
}

/** Says which clocks were shifted, and what the arrows and the path leave out. */
function Notes({ ensemble: { workers, job }, picked }: { ensemble: Ensemble; picked: string }) {
  const shifted = workers.filter(({ shift }) => shift).sort((a, b) => Math.abs(b.shift) - Math.abs(a.shift));
  const named = shifted.slice(0, MOST_NAMED).map(({ label, shift }) => `${label} by ${shiftText(shift)}`);
  const others = shifted.length > MOST_NAMED ? `, and ${count(shifted.length - MOST_NAMED)} more` : "";
  const clocks = `Clocks are shifted to match that of ${picked || "the job's first worker"}: ${named.join(", ")}${others}.`;
  const notes = [...(shifted.length ? [clocks] : []), ...job.omissions];
  return notes.length ? <p class="muted small timeline-notes">{notes.join(" ")}</p> : null;
}

/** How many workers a report has whole is said above every view. This says what it has of those in sight. */
function Omissions({ run, shown }: { run: Run; shown: Shown[] }) {
  const cut = shown.filter(({ name }) => run.drawn.some((each) => each.name === name && each.timeline !== "whole"));
  if (!cut.length) return null;
  const kept = cut.flatMap(({ label, tracks: { whole }, offset }) =>
    whole.map(
      ({ from, to }) =>
        `${label} from ${instant(from + offset, (to - from) / 100)} to ${instant(to + offset, (to - from) / 100)}`,
    ),
  );
  return (
    <p class="muted small timeline-notes omissions">
      To keep this report small, what is tinted is only an outline.
      {kept.length > 0 && ` It has every span of ${kept.join(", and of ")}.`}
    </p>
  );
}

function Absent({ run, named }: { run: Run; named: string[] }) {
  const isLeftOut = !named.length || run.drawn.some(({ name }) => named.includes(name));
  return (
    <p class="banner">
      {isLeftOut ? (
        <Prose text="This report left out this timeline. `tracelode serve` shows it." />
      ) : (
        "This worker has no timeline."
      )}
    </p>
  );
}

export function TimelineView({ run, worker, route }: ViewProps) {
  const available = useMemo(() => run.drawn.filter(({ timeline }) => timeline !== "left out"), [run]);
  const named = [...route.all("with"), ...(worker ? [worker] : [])];
  const [aligned, isCompact] = [Boolean(route.get("align")), Boolean(route.get("compact"))];
  const loaded = useRetried(async () => {
    const chosen = named.length
      ? available.filter(({ name }) => named.includes(name))
      : await firstWorkers(run, available);
    return openWorkers(run, chosen, { picked: worker, alignsStarts: aligned, isCompact });
  }, [run, named.join("\n"), worker, aligned, isCompact]);
  const options = useMemo(() => available.map(({ name }) => <option value={name}>{name}</option>), [available]);
  return (
    <Await loaded={loaded}>
      {(ensemble) => {
        const shown = ensemble.workers;
        const names = shown.map(({ name }) => name);
        if (!shown.length) return <Absent run={run} named={named} />;
        return (
          <>
            <Omissions run={run} shown={shown} />
            <Notes ensemble={ensemble} picked={worker} />
            <Timeline ensemble={ensemble} route={route}>
              {available.length > 1 && (
                <>
                  {names.length > 1 &&
                    shown.map(({ name, label }) => (
                      <button
                        class="chip"
                        aria-label={`Remove ${name}`}
                        onClick={() =>
                          select({ with: names.filter((each) => each !== name), worker: name !== worker && worker })
                        }
                      >
                        <span>{label}</span> ×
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
                  {(names.length > 1 || isCompact) && (
                    <Toggle
                      label="Compact"
                      on={isCompact}
                      onChange={(compact) => select({ compact, down: undefined })}
                    />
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
