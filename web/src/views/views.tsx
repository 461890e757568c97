// The views, in the order of the menu. Each appears only if the run has something for it.
import type { ComponentChildren } from "preact";
import type { Run } from "../data/run";
import { isServed } from "../data/source";
import type { Route } from "../route";
import { Balance } from "./balance";
import type { ViewProps } from "./context";
import { Diff } from "./diff";
import { Evidence } from "./evidence";
import { Experiment, isOnlyExperiment } from "./experiment";
import { Flame, showsSamples } from "./flame";
import { Job } from "./job";
import { Overview } from "./overview";
import { Sql } from "./sql";
import { AllTables, TopicView } from "./tables";
import { TimelineView } from "./timeline";
import { TOPICS } from "./topics";
import { Whatif } from "./whatif";

export interface View {
  id: string;
  name: string;
  /** The heading of the menu under which it stands. */
  group: string;
  applies: (run: Run) => boolean;
  /** Whether picking a worker changes nothing in it. The frame itself knows that of a table without workers. */
  ignoresWorker?: boolean | ((run: Run, route: Route) => boolean);
  Body: (props: ViewProps) => ComponentChildren;
}

export const VIEWS: View[] = [
  { id: "diff", name: "Diff", group: "", applies: (run) => run.has("diff"), ignoresWorker: true, Body: Diff },
  { id: "experiment", name: "Experiment", group: "", applies: (run) => run.has("runs"), Body: Experiment },
  { id: "overview", name: "Overview", group: "", applies: (run) => !isOnlyExperiment(run), Body: Overview },
  {
    id: "evidence",
    name: "Evidence",
    group: "",
    applies: (run) => run.has("finding_path"),
    ignoresWorker: true,
    Body: Evidence,
  },
  {
    id: "whatif",
    name: "What if",
    group: "",
    applies: (run) => run.has("whatif_curves"),
    ignoresWorker: true,
    Body: Whatif,
  },
  { id: "job", name: "Job", group: "", applies: (run) => run.has("delays") && run.has("layout"), Body: Job },
  { id: "timeline", name: "Timeline", group: "", applies: (run) => run.drawn.length > 0, Body: TimelineView },
  {
    id: "flame",
    name: "Flame graph",
    group: "",
    applies: (run) => run.has("stacks", "regions"),
    ignoresWorker: showsSamples,
    Body: Flame,
  },
  {
    id: "balance",
    name: "Load balance",
    group: "",
    applies: (run) =>
      run.has("balance") &&
      (run.workerNames.length > 1 || !run.has("spans") || /esmf/i.test(run.workers.text("format", 0))),
    ignoresWorker: (_, route) => route.get("tab") !== "memory",
    Body: Balance,
  },
  ...TOPICS.map((topic) => ({
    id: topic.id,
    name: topic.name,
    group: "Breakdowns",
    applies: (run: Run) => run.has(...Object.keys(topic.tabs)),
    Body: (props: ViewProps) => <TopicView {...props} topic={topic} />,
  })),
  {
    id: "tables",
    name: "All tables",
    group: "Data",
    applies: () => true,
    ignoresWorker: (run, route) => !run.has(route.get("table")),
    Body: AllTables,
  },
  { id: "sql", name: "SQL", group: "Data", applies: () => isServed, ignoresWorker: true, Body: Sql },
];
