// The tasks that block a web page for longest.
import { FigureTable, type Line } from "../../charts/figure_table";
import { sumOf } from "../../data/sums";
import type { Table } from "../../data/table";
import { counted, duration } from "../../format";
import { Card } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress, type ViewProps } from "../context";
import { stretchOnTimeline } from "../subjects/wording";

const TOP_TASKS = 5;

export function LongTasks({ tasks, run, route }: ViewProps & { tasks: Table }) {
  const rows = tasks.rows().sort((a, b) => tasks.number("total_ns", b) - tasks.number("total_ns", a));
  const lines = rows.slice(0, TOP_TASKS).map((row): Line => {
    const [start, length] = [tasks.number("start_ns", row), tasks.number("total_ns", row)];
    const [name, span] = [tasks.text("function", row), tasks.text("span", row)];
    return {
      label: name.replace(/(^| - )(\/|\S*:\/\/)\S*\/(?=[^/:])/, "$1") || span,
      title: name || span,
      note: name && span && `mostly in ${span}`,
      href: run.drawn.length
        ? stretchOnTimeline(route, start, length, { worker: tasks.text("worker", row) })
        : undefined,
      bar: [[length, SERIES[0]]],
      figures: [duration(length), duration(start)],
    };
  });
  return (
    <Card
      title="Long tasks"
      about={`${counted(tasks.rowCount, "task")} of more than 50 ms, blocking the page for ${duration(sumOf(tasks, "blocking_ns"))}.`}
      tools={<a href={tableAddress(route, "long_tasks")}>All</a>}
    >
      <FigureTable heads={["Took", "At"]} lines={lines} />
    </Card>
  );
}
