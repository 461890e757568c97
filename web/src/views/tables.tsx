// The views that are tabs of tables, and the list of all tables.
import { counted } from "../format";
import { Prose, Tabs } from "../ui/parts";
import type { ViewProps } from "./context";
import { subjectOf, SubjectView } from "./subjects/subjects";
import { TableView } from "./table_view";
import type { Topic } from "./topics";

export function TopicView({ topic, ...props }: ViewProps & { topic: Topic }) {
  const { run, route } = props;
  const tabs = Object.entries(topic.tabs).flatMap(([id, name]) =>
    run.has(id) ? [{ id, name, href: route.to(topic.id, { table: id, filter: route.get("filter") }) }] : [],
  );
  const subject = subjectOf(topic, run);
  if (subject) tabs.unshift({ id: "", name: subject.name, href: route.to(topic.id, { filter: route.get("filter") }) });
  const { id } = tabs.find((tab) => tab.id === route.get("table")) ?? tabs[0];
  return (
    <>
      <Tabs tabs={tabs} current={id} />
      {subject && !id ? <SubjectView {...props} subject={subject} /> : <TableView {...props} name={id} />}
    </>
  );
}

export function AllTables(props: ViewProps) {
  const { run, route } = props;
  const name = route.get("table");
  if (run.has(name))
    return (
      <>
        <nav class="crumbs" aria-label="Tables">
          <a href={route.to("tables")}>All tables</a>
          <span>{name}</span>
        </nav>
        <TableView {...props} name={name} />
      </>
    );
  return (
    <div class="catalogue">
      {run.tables.map(({ name, help, rowCount }) => (
        <a class="card" href={route.to("tables", { table: name })}>
          <b>{name}</b>
          <span class="muted small">{counted(rowCount, "row")}</span>
          <p class="muted">
            <Prose text={help} />
          </p>
        </a>
      ))}
    </div>
  );
}
