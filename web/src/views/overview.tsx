// The first view: the findings, key figures, a card for each subject that the run has, and what reading met.
import { ComponentsChart } from "../charts/components";
import type { Run } from "../data/run";
import { Card, Tiles } from "../ui/parts";
import type { ViewProps } from "./context";
import { Findings } from "./findings";
import { HotPath } from "./overview/hot_path";
import { LongTasks } from "./overview/long_tasks";
import { Notices } from "./overview/notices";
import { STEP_TOP_TABLES, StepTops } from "./overview/step_tops";
import { Steps } from "./overview/steps";
import { tilesOf } from "./overview/tiles";
import { Top, topTablesOf } from "./overview/tops";
import { BUILD_TABLES, BuildCards } from "./subjects/build";
import { ClassBar } from "./subjects/classes";
import { HANG_TABLES, Stops } from "./subjects/hang";
import { MEMORY_TABLES, SnapshotCards } from "./subjects/memory";
import { Collectives } from "./subjects/overlap";
import { Phases } from "./subjects/serving";
import { type CardProps, type Wanted, WithTables } from "./subjects/tables";
import { STEP_TABLES } from "./subjects/wording";

const OF_THE_RUN = ["notices", "layout", "profiles", "memory", "components", "stages", "long_tasks", "hot_path"];
const OF_DEVICES = ["steps", "gpu", "devices", "utilisation", "kernel_classes", "step_collectives", "groups"];
const OF_A_SERVER = ["serving", "serving_phases", "serving_batches"];

function wantedOf(run: Run): Wanted {
  const lists = [OF_THE_RUN, OF_DEVICES, OF_A_SERVER, STEP_TABLES, STEP_TOP_TABLES, topTablesOf(run)];
  const own = { tables: lists.flat(), each: ["step_means"] };
  const all: Wanted[] = [own, BUILD_TABLES, HANG_TABLES, run.has("segments") ? MEMORY_TABLES : {}];
  return { tables: all.flatMap(({ tables = [] }) => tables), each: all.flatMap(({ each = [] }) => each) };
}

function Cards(props: CardProps) {
  const { run, route, tables } = props;
  return (
    <>
      {(run.has("findings") || !run.has("metrics")) && <Findings {...props} />}
      <Tiles tiles={tilesOf(props)} />
      <Stops {...props} isBrief />
      <Phases {...props} isBrief />
      <Steps {...props} />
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
      <ClassBar {...props} />
      <Collectives {...props} isBrief />
      <SnapshotCards {...props} />
      <BuildCards {...props} isBrief />
      {tables.long_tasks && <LongTasks {...props} tasks={tables.long_tasks} />}
      <div class="cards">
        <StepTops {...props} />
        {topTablesOf(run).map((name) => tables[name] && <Top {...props} table={tables[name]} />)}
        {tables.hot_path && topTablesOf(run).includes("functions") && <HotPath {...props} path={tables.hot_path} />}
      </div>
      {tables.notices && <Notices {...props} notices={tables.notices} />}
    </>
  );
}

export function Overview(props: ViewProps) {
  return (
    <WithTables {...props} wanted={wantedOf(props.run)}>
      {(loaded) => <Cards {...loaded} />}
    </WithTables>
  );
}
