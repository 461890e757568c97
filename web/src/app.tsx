// The frame around every view: it finds the run, the view and the worker that the address names.
import { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Index, type ListedRun, loadIndex, loadRun } from "./data/run";
import { Header } from "./frame/header";
import { Menu } from "./frame/menu";
import { keepScrollPlaces } from "./frame/scroll";
import { UnknownRun, Unknowns } from "./frame/unknown";
import { go, Route, useRoute } from "./route";
import { messageOf, useLoaded } from "./ui/hooks";
import { Problem, Waiting } from "./ui/parts";
import { Caveats } from "./views/caveats";
import type { ViewProps } from "./views/context";
import { type View, VIEWS } from "./views/views";

const POLL_MS = 2000;

/** Under a server it follows the runs, for as long as the page is in sight. */
function useIndex(): { index?: Index; problem: string } {
  const [index, setIndex] = useState<Index>();
  const [problem, setProblem] = useState("");
  useEffect(() => {
    const follow = async () => {
      for (let latest: Index | undefined; !latest || latest.live;) {
        try {
          const next = latest && document.hidden ? latest : await loadIndex();
          if (JSON.stringify(next) !== JSON.stringify(latest)) setIndex(next);
          latest = next;
          setProblem("");
        } catch (error) {
          setProblem(messageOf(error));
        }
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    };
    void follow();
  }, []);
  return { index, problem };
}

/** A view that fails leaves the menu standing. */
function Guarded({ view: { Body }, ...props }: ViewProps & { view: View }) {
  const [error] = useErrorBoundary((caught) => console.error(caught)) as [unknown, unknown];
  return error ? <Problem message={`This view failed: ${messageOf(error)}`} /> : <Body {...props} />;
}

/** The run that the address names. An address that names none stays with the run in sight, or else opens the first. */
function useListedRun(index: Index, name: string): ListedRun | undefined {
  const latest = useRef("");
  const opening = index.runs.at(index.opening);
  const named = (wanted: string) => [opening, ...index.runs].find((each) => each?.name === wanted);
  const listed = name ? named(name) : (named(latest.current) ?? opening);
  latest.current = listed?.name ?? latest.current;
  return listed;
}

function Page({ index, problem }: { index: Index; problem: string }) {
  const asked = useRoute();
  const listed = useListedRun(index, asked.get("run"));
  const loaded = useLoaded(async () => listed && loadRun(listed), [listed?.id, listed?.version]);
  const run = loaded.value?.listed.id === listed?.id ? loaded.value : undefined;
  const views = useMemo(() => VIEWS.filter((view) => run && view.applies(run)), [run]);
  const view = views.find(({ id }) => id === asked.view) ?? views.at(0);
  const worker = run?.workerNames.includes(asked.get("worker")) ? asked.get("worker") : "";
  const missing = listed && !asked.get("run") ? { run: listed.name } : undefined;
  // What the address leaves open is written into it, so that it shows the same when there are other runs.
  useLayoutEffect(() => {
    if (missing ?? (view && !asked.view)) go(asked.with(missing ?? {}, asked.view || view?.id), true);
  });
  // Links from here on do not carry a worker that is not there.
  const isLost = run && worker !== asked.get("worker");
  const route = useMemo(() => (isLost ? new Route(asked.with({ worker })) : asked), [asked, isLost]);
  const fills = view?.id === "timeline" || (view?.id === "flame" && route.get("mode") === "time");
  return (
    <>
      <Menu views={views} current={view} route={route} />
      <Header index={index} run={run} view={view} worker={worker} route={route} />
      <main class={fills ? "fills" : ""} data-view={view?.id}>
        {problem && <Problem message={problem} />}
        {loaded.error !== undefined && <Problem message={loaded.error} />}
        {!listed && route.get("run") && <UnknownRun index={index} route={route} />}
        {!index.runs.length && <p class="banner">There is no trace here yet. Runs appear as they are written.</p>}
        {listed && !run && loaded.pending && <Waiting text={`Reading ${listed.name}…`} />}
        {run && view && <Unknowns view={view} run={run} worker={worker} route={asked} />}
        {run && <Caveats index={index} run={run} route={route} />}
        {run && view && (
          <Guarded
            key={`${run.listed.id} ${view.id}`}
            view={view}
            index={index}
            run={run}
            worker={worker}
            route={route}
          />
        )}
      </main>
    </>
  );
}

export function App() {
  const { index, problem } = useIndex();
  useLayoutEffect(keepScrollPlaces, []);
  if (index) return <Page index={index} problem={problem} />;
  return <main>{problem ? <Problem message={problem} /> : <Waiting />}</main>;
}
