// The view of a run's flame graph: its tabs, and what it may be compared with.
import { useMemo } from "preact/hooks";
import { loadRun, type Run } from "../data/run";
import { FlameCard, MODES, sourceOf } from "../flame/card";
import { type Side, SOURCES } from "../flame/profile";
import { type Route, select } from "../route";
import { useLoaded } from "../ui/hooks";
import { Picker, Problem, Tabs, Waiting } from "../ui/parts";
import { CaveatList, isWarning } from "./caveats";
import type { ViewProps } from "./context";
import { TimelineView } from "./timeline";

/** A picker with more than this would be of no use. */
const MOST_RIVALS = 200;

const sourcesOf = (run: Run) => SOURCES.filter(({ table }) => run.has(table));

/** Stacks are kept for the run as a whole, and not for each worker. */
export const showsSamples = (run: Run, route: Route): boolean =>
  route.get("mode") !== "time" && sourceOf(sourcesOf(run), route).table === "stacks";

function Graph({ index, run, worker, route }: ViewProps) {
  const sources = sourcesOf(run);
  const hasWorkers = !showsSamples(run, route) && run.workerNames.length > 1;
  const rivals = [
    ...index.runs.filter(({ id }) => id !== run.listed.id).map(({ name }) => [`run:${name}`, `Run ${name}`] as const),
    ...(hasWorkers ? run.workerNames : [])
      .filter((name) => name !== worker)
      .map((name) => [`worker:${name}`, `Worker ${name}`] as const),
  ];
  const asked = route.get("against");
  const rival = rivals.find(([id]) => id === asked);
  const listed = index.runs.find(({ name }) => rival && asked === `run:${name}`);
  const otherWorker = rival && !listed ? asked.slice("worker:".length) : "";

  const side = useMemo((): Side => ({ label: "This", runs: [() => Promise.resolve(run)], worker }), [run, worker]);
  const other = useLoaded(async () => listed && loadRun(listed), [listed?.id, listed?.version]);
  const otherRun = other.value?.listed.id === listed?.id ? other.value : undefined;
  const before = useMemo((): Side | undefined => {
    if (otherWorker) return { ...side, label: "Other", worker: otherWorker };
    // A worker is set against its namesake, if the other run has one.
    const namesake = otherRun?.workerNames.includes(worker) ? worker : "";
    return otherRun && { label: "Other", runs: [() => Promise.resolve(otherRun)], worker: namesake };
  }, [side, otherWorker, otherRun]);

  const listedRivals = (kind: string) => rivals.filter(([id]) => id.startsWith(kind)).slice(0, MOST_RIVALS);
  const options = [...new Set([...listedRivals("run:"), ...listedRivals("worker:"), ...(rival ? [rival] : [])])];
  const picker = options.length > 0 && (
    <Picker
      label="Compare with"
      value={rival ? asked : ""}
      options={[["", "Nothing"], ...options]}
      onChange={(against) => select({ against })}
    />
  );
  const isShownAbove = (text: string) =>
    index.caveats.some((each) => each.about === listed?.name && each.text === text);
  const warnings = (otherRun?.caveats ?? [])
    .filter((caveat) => isWarning(caveat) && !isShownAbove(caveat.text))
    .map((caveat) => ({ ...caveat, about: listed?.name ?? "" }));
  return (
    <FlameCard title="Flame graph" route={route} sources={sources} side={side} before={before} tools={picker}>
      {listed && other.pending && <Waiting text={`Reading ${listed.name}…`} />}
      {other.error !== undefined && <Problem message={other.error} />}
      {warnings.length > 0 && <CaveatList caveats={warnings} />}
      {asked && !rival && <p class="banner">There is no {asked.replace(":", " ")} to compare with here.</p>}
    </FlameCard>
  );
}

export function Flame(props: ViewProps) {
  const { run, route } = props;
  const modes = { ...MODES, ...(run.drawn.length && { time: "Time order" }) };
  const kept = Object.fromEntries(["of", "against", "colour", "width", "find"].map((key) => [key, route.get(key)]));
  const tabs = Object.entries(modes).map(([id, name]) => ({
    id,
    name,
    href: route.to("flame", { mode: id, ...kept }),
  }));
  const { id } = tabs.find((tab) => tab.id === route.get("mode")) ?? tabs[0];
  return (
    <>
      <Tabs tabs={tabs} current={id} />
      {id === "time" ? <TimelineView {...props} /> : <Graph {...props} />}
    </>
  );
}
