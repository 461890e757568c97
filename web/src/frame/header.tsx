// The bar above every view: the title, the pickers of the run and the worker, and the theme.
import { useMemo } from "preact/hooks";
import type { Index, Run } from "../data/run";
import { count } from "../format";
import { go, Route, select } from "../route";
import { useLoaded } from "../ui/hooks";
import { Picker } from "../ui/parts";
import { setDark, useTheme } from "../ui/theme";
import type { ViewProps } from "../views/context";
import type { View } from "../views/views";
import { shownTable } from "./unknown";

/** Only a published report has one. */
const siteIndex = document.querySelector("link[rel=index]")?.getAttribute("href");

/** Why picking a worker changes nothing at this address, or "" if it does. */
async function whyIdle(view: View, run: Run, route: Route): Promise<string> {
  const { ignoresWorker } = view;
  if (typeof ignoresWorker === "function" ? ignoresWorker(run, route) : ignoresWorker) return "No effect on this view";
  const table = shownTable(view, run, route);
  // Only rows of workers are merged, so this reads no table that the view does not read.
  if (!table || run.listing(table)?.hasMerged) return "";
  return (await run.rows(table)).columns[1]?.name === "worker" ? "" : "No effect on this table";
}

function WorkerPicker({ view, run, worker, route }: Omit<ViewProps, "index"> & { view: View }) {
  const idle = useLoaded(() => whyIdle(view, run, route), [view, run, route.with({})]);
  // There may be ten thousand, so it is rendered only when they change.
  const picker = useMemo(() => {
    const options = [
      ["", `All ${count(run.workerNames.length)}`] as const,
      ...run.workerNames.map((name) => [name, name] as const),
    ];
    return (
      <Picker
        label="Worker"
        value={worker}
        options={options}
        onChange={(picked) => select({ worker: picked, with: undefined, span: undefined, show: undefined })}
      />
    );
  }, [run, worker]);
  return (
    <div class={idle.value ? "workers idle" : "workers"}>
      {picker}
      <small role="status">{idle.value}</small>
    </div>
  );
}

function RunPicker({ index, route }: { index: Index; route: Route }) {
  const names = index.runs.map(({ name }) => name);
  const isKnown = names.includes(route.get("run"));
  return (
    <Picker
      label="Run"
      value={isKnown ? route.get("run") : ""}
      options={[...(isKnown ? [] : [["", "Choose…"] as const]), ...names.map((name) => [name, name] as const)]}
      onChange={(run) => go(new Route("").with({ run, table: route.get("table") }, route.view))}
    />
  );
}

export function Header({ index, run, view, worker, route }: Omit<ViewProps, "run"> & { run?: Run; view?: View }) {
  const { isDark } = useTheme();
  return (
    <header class="top">
      <div class="title">
        {siteIndex && <a href={siteIndex}>All reports</a>}
        <h1 title={index.title}>{index.title}</h1>
        {index.live ? <span class="chip live">live</span> : <span class="muted small date">{index.date}</span>}
      </div>
      <div class="pickers">
        {index.runs.length > 1 && <RunPicker index={index} route={route} />}
        {run && view && run.workerNames.length > 1 && (
          <WorkerPicker view={view} run={run} worker={worker} route={route} />
        )}
      </div>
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
