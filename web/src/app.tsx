// The frame around every view: the menu, the pickers and the theme.
import { useEffect, useErrorBoundary, useMemo, useState } from "preact/hooks";
import { type Index, loadIndex, loadRun, type Run } from "./data/run";
import { count } from "./format";
import { go, Route, select, useRoute } from "./route";
import { messageOf, useLoaded } from "./ui/hooks";
import { Picker, Problem, Waiting } from "./ui/parts";
import { setDark, useTheme } from "./ui/theme";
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

function Menu({ views, current, route }: { views: View[]; current?: View; route: Route }) {
  return (
    <nav class="menu" aria-label="Views">
      <span class="brand">
        <svg viewBox="0 0 20 20" aria-hidden="true">
          <path d="M1 2h18v4H1z" fill="#3b7dd8" />
          <path d="M1 8h7v4H1z" fill="#6cc1ee" />
          <path d="M10 8h9v4h-9zM12 14h5v4h-5z" fill="#e69f00" />
        </svg>
        tracelode
      </span>
      {views.map((view, i) => (
        <>
          {view.group !== (views[i - 1]?.group ?? "") && <small>{view.group}</small>}
          <a key={view.id} href={route.to(view.id)} aria-current={view === current ? "page" : undefined}>
            {view.name}
          </a>
        </>
      ))}
    </nav>
  );
}

function WorkerPicker({ run, worker }: { run: Run; worker: string }) {
  // There may be ten thousand, so it is rendered only when they change.
  return useMemo(() => {
    const options = [
      ["", `All ${count(run.workerNames.length)}`] as const,
      ...run.workerNames.map((name) => [name, name] as const),
    ];
    return (
      <Picker
        label="Worker"
        value={worker}
        options={options}
        onChange={(picked) => select({ worker: picked, with: undefined, span: undefined })}
      />
    );
  }, [run, worker]);
}

function Header({
  index,
  run,
  runName,
  worker,
  route,
}: {
  index: Index;
  run?: Run;
  runName: string;
  worker: string;
  route: Route;
}) {
  const { isDark } = useTheme();
  const pickRun = (name: string) => go(new Route("").with({ run: name, table: route.get("table") }, route.view));
  return (
    <header class="top">
      <h1>{index.title}</h1>
      {index.live ? <span class="chip live">live</span> : <span class="muted small">{index.date}</span>}
      <span class="spacer" />
      {index.runs.length > 1 && (
        <Picker label="Run" value={runName} options={index.runs.map(({ name }) => [name, name])} onChange={pickRun} />
      )}
      {run && run.workerNames.length > 1 && <WorkerPicker run={run} worker={worker} />}
      <button
        class="theme"
        aria-label={isDark ? "Use the light theme" : "Use the dark theme"}
        onClick={() => setDark(!isDark)}
      >
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.4" />
          <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
        </svg>
      </button>
    </header>
  );
}

/** A view that fails leaves the menu standing. */
function Guarded({ view: { Body }, ...props }: ViewProps & { view: View }) {
  const [error] = useErrorBoundary((caught) => console.error(caught)) as [unknown, unknown];
  return error ? <Problem message={`This view failed: ${messageOf(error)}`} /> : <Body {...props} />;
}

function Page({ index, problem }: { index: Index; problem: string }) {
  const route = useRoute();
  // Runs that a server finds later do not take the reader's place.
  const [firstName, setFirstName] = useState("");
  const named = (name: string) => index.runs.find((each) => each.name === name);
  const listed = named(route.get("run")) ?? named(firstName) ?? index.runs.at(index.opening);
  useEffect(() => setFirstName((known) => known || (index.runs.at(index.opening)?.name ?? "")), [index]);
  const loaded = useLoaded(async () => listed && loadRun(listed), [listed?.id, listed?.version]);
  const run = loaded.value?.listed.id === listed?.id ? loaded.value : undefined;
  const views = useMemo(() => VIEWS.filter((view) => run && view.applies(run)), [run]);
  const view = views.find(({ id }) => id === route.view) ?? views.at(0);
  const worker = run?.workerNames.includes(route.get("worker")) ? route.get("worker") : "";
  const fills = view?.id === "timeline" || (view?.id === "flame" && route.get("mode") === "time");
  useEffect(() => document.querySelector("main")?.scrollTo(0, 0), [view]);
  return (
    <>
      <Menu views={views} current={view} route={route} />
      <Header index={index} run={run} runName={listed?.name ?? ""} worker={worker} route={route} />
      <main class={fills ? "fills" : ""} data-view={view?.id}>
        {problem && <Problem message={problem} />}
        {loaded.error !== undefined && <Problem message={loaded.error} />}
        {!listed && <p class="banner">There is no trace here yet. Runs appear as they are written.</p>}
        {listed && !run && loaded.pending && <Waiting text={`Reading ${listed.name}…`} />}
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
  if (index) return <Page index={index} problem={problem} />;
  return <main>{problem ? <Problem message={problem} /> : <Waiting />}</main>;
}
