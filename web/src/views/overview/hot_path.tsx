// The heaviest path through sampled stacks.
import { FigureTable, type Line } from "../../charts/figure_table";
import type { Table } from "../../data/table";
import { count, formatOfUnit, share, shortName } from "../../format";
import { Card } from "../../ui/parts";
import { SERIES } from "../../ui/theme";
import { tableAddress, type ViewProps } from "../context";

const MOST_CALLS = 8;

export function HotPath({ path, route }: ViewProps & { path: Table }) {
  const format = formatOfUnit(path.text("unit", 0));
  const lines = path
    .rows()
    .slice(-MOST_CALLS)
    .map((row): Line => ({
      label: shortName(path.text("name", row)),
      title: path.text("name", row),
      bar: [[path.number("total_pct", row), SERIES[0]]],
      figures: [path.text("depth", row), format(path.number("total", row)), share(path.number("total_pct", row) / 1e4)],
    }));
  const some = lines.length < path.rowCount ? ` The last ${lines.length} of ${count(path.rowCount)}.` : "";
  return (
    <Card
      title="Hottest path"
      about={`Each is the heaviest callee of the one above, in the stacks of all workers.${some}`}
      tools={<a href={tableAddress(route, "hot_path")}>All</a>}
    >
      <FigureTable heads={["Depth", "Total", "Share"]} lines={lines} full={1e4} />
    </Card>
  );
}
