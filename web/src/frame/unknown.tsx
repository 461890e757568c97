// Says what an address names that is not here, and what is shown in its place.
import type { Index, Run } from "../data/run";
import { count } from "../format";
import type { Route } from "../route";
import { Card, Problem } from "../ui/parts";
import { tableAddress, type ViewProps } from "../views/context";
import { subjectOf } from "../views/subjects/subjects";
import { TOPICS } from "../views/topics";
import { type View, VIEWS } from "../views/views";

const MOST_RUNS = 50;

const topicOf = (view: View) => TOPICS.find(({ id }) => id === view.id);

/** The table that a view of tables shows at this address. */
export function shownTable(view: View, run: Run, route: Route): string | undefined {
  const asked = route.get("table");
  if (view.id === "tables") return run.has(asked) ? asked : undefined;
  const topic = topicOf(view);
  const tables = Object.keys(topic?.tabs ?? {}).filter((name) => run.has(name));
  return tables.includes(asked) ? asked : topic && !subjectOf(topic, run) ? tables.at(0) : undefined;
}

/** No run is shown in its place: that one's figures could be taken for those that the link was about. */
export function UnknownRun({ index, route }: { index: Index; route: Route }) {
  const asked = route.get("run");
  // A run's name grows or shrinks when another comes that it must be told from.
  const isAkin = (name: string) => Number(name.includes(asked) || asked.includes(name));
  const names = index.runs.map(({ name }) => name).sort((a, b) => isAkin(b) - isAkin(a));
  const later = index.live ? " It will open if it appears." : "";
  return (
    <>
      <Problem message={`There is no run named “${asked}” here.${later}`} />
      {names.length > 0 && (
        <Card title="Open another run">
          <ul class="other-runs">
            {names.slice(0, MOST_RUNS).map((run) => (
              <li>
                <a href={route.with({ run })}>{run}</a>
              </li>
            ))}
            {names.length > MOST_RUNS && <li class="muted">and {count(names.length - MOST_RUNS)} more, under Run</li>}
          </ul>
        </Card>
      )}
    </>
  );
}

function UnknownView({ view, route }: { view: View; route: Route }) {
  const known = VIEWS.find(({ id }) => id === route.view);
  const lack =
    known?.id === "sql"
      ? "SQL needs tracelode serve."
      : known
        ? `This run has nothing for the view “${known.name}”.`
        : `There is no view named “${route.view}”.`;
  return <Problem message={`${lack} “${view.name}” is shown instead.`} />;
}

function UnknownTable({ view, run, route }: { view: View; run: Run; route: Route }) {
  const asked = route.get("table");
  if (!asked || asked === shownTable(view, run, route) || !(topicOf(view) ?? view.id === "tables")) return null;
  const instead = topicOf(view) ? " The first tab is shown instead." : "";
  if (!run.has(asked)) return <Problem message={`This run has no table “${asked}”.${instead}`} />;
  return (
    <p class="banner problem" role="alert">
      The table “{asked}” is <a href={tableAddress(route, asked)}>in another view</a>.{instead}
    </p>
  );
}

/** `route` is the address as it was given. */
export function Unknowns({ view, run, worker, route }: Omit<ViewProps, "index"> & { view: View }) {
  const lost = route.get("worker") === worker ? "" : route.get("worker");
  const others = route.all("with").filter((name) => name !== lost && !run.workerNames.includes(name));
  const instead = route.all("with").length ? "" : " The view shows what it would with none picked.";
  return (
    <>
      {route.view && route.view !== view.id ? (
        <UnknownView view={view} route={route} />
      ) : (
        <UnknownTable view={view} run={run} route={route} />
      )}
      {lost && <Problem message={`This run has no worker “${lost}”.${instead}`} />}
      {others.length > 0 && <Problem message={`This run has no worker “${others.join("” or “")}”.`} />}
    </>
  );
}
