// Where the time of a step goes: in a typical one, step by step, and by worker or device.
import { FigureTable, type Line } from "../../charts/figure_table";
import { GroupedChart, partsOf, StackChart } from "../../charts/stacks";
import { meanOf, rowOfGreatest } from "../../data/sums";
import type { Table } from "../../data/table";
import { duration, least, share } from "../../format";
import { go } from "../../route";
import { Card } from "../../ui/parts";
import { tableAddress } from "../context";
import type { CardProps } from "../subjects/tables";
import { stepScope, stretchOnTimeline } from "../subjects/wording";
import { BUSY, STEP_PARTS } from "../topics";

/** A part whose share rounds to under 0.10% on every worker gets no line. */
const LEAST_SHARE = 0.00095;

function Parts({ means, all, ...props }: CardProps & { means: Table; all?: Table }) {
  const total = meanOf(means, "total_ns");
  const mostOf = (name: string) => (all ? all.number(name, rowOfGreatest(all, name)) : meanOf(means, name));
  const extremesOf = (name: string) =>
    all
      ? [
          duration(least(all.column(name)?.cells ?? [])),
          duration(mostOf(name)),
          all.text("worker", rowOfGreatest(all, name)),
        ]
      : [];
  const lines = STEP_PARTS.filter((name) => mostOf(name) >= total * LEAST_SHARE).flatMap((name) => {
    const time = meanOf(means, name);
    return partsOf(all ?? means, [name]).map(({ name: label, colour }): Line => ({
      label,
      bar: [[time, colour]],
      figures: [duration(time), share(time / total), ...extremesOf(name)],
    }));
  });
  if (all) lines.unshift({ label: "All", bar: [], figures: [duration(total), "", ...extremesOf("total_ns")] });
  const { workers, words } = stepScope(props);
  return (
    <Card
      title="Where the time goes"
      about={`The time ${words(workers)}.${props.tables.step_gpu ? " Overlapping time counts in the upper row." : ""}`}
      tools={<a href={tableAddress(props.route, "step_means")}>Table</a>}
    >
      <FigureTable heads={[all ? "Mean" : "Time", "Share", "Min", "Max", "On"]} lines={lines} full={total} />
    </Card>
  );
}

export function Steps(props: CardProps) {
  const { run, route, worker, tables, each } = props;
  const { steps, step_means: means } = tables;
  const isMany = run.workerNames.length > 1;
  const open = (row: number) => {
    if (steps && run.drawn.length)
      go(stretchOnTimeline(route, steps.number("start_ns", row), steps.number("total_ns", row)));
  };
  return (
    <>
      {means && <Parts {...props} means={means} all={isMany && !worker ? each.step_means : undefined} />}
      <div class="cards">
        {steps && steps.rowCount > 1 && (
          <Card
            title="By step"
            about={isMany && !worker ? "The mean of the workers." : "Where the time of each step went."}
            tools={<a href={tableAddress(route, "steps")}>Table</a>}
          >
            <GroupedChart
              table={steps}
              parts={STEP_PARTS}
              by="step"
              onPick={open}
              hint={run.drawn.length ? "Click for its timeline" : undefined}
            />
          </Card>
        )}
        {isMany && each.step_means && (
          <Card
            title="By worker"
            about="Each one's average step."
            tools={<a href={tableAddress(route, "step_means")}>Table</a>}
          >
            <StackChart table={each.step_means} parts={STEP_PARTS} />
          </Card>
        )}
        {(!isMany || worker) && tables.devices && tables.devices.rowCount > 1 && (
          <Card
            title="By device"
            about="From its first event to its last."
            tools={<a href={tableAddress(route, "devices")}>Table</a>}
          >
            <StackChart table={tables.devices} parts={BUSY} />
          </Card>
        )}
      </div>
    </>
  );
}
