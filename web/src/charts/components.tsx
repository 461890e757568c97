// A bar for each group of PETs that run the same components: the work of each, and then the group's waiting.
import type { Table } from "../data/table";
import { duration } from "../format";
import { Legend } from "../ui/parts";
import { NEUTRAL, seriesColour } from "../ui/theme";
import { Bars } from "./bars";

export function ComponentsChart({ table }: { table: Table }) {
  const names = [...table.groups(["component"]).keys()];
  const series = [...names.map((name, i) => ({ name, colour: seriesColour(i) })), { name: "Waiting", colour: NEUTRAL }];
  const bars = [...table.groups(["group"]).values()].map((rows) => {
    const work = new Map(rows.map((row) => [table.text("component", row), table.number("work_ns", row)]));
    return {
      label: `PET ${table.text("pets", rows[0])}: ${[...work.keys()].join(", ")}`,
      values: [...names.map((name) => work.get(name) ?? NaN), table.number("waiting_ns", rows[0])],
    };
  });
  return (
    <>
      <Bars bars={bars} series={series} format={duration} />
      <Legend items={series} />
    </>
  );
}
