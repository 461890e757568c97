// The memory that an allocator holds at the end: how much is stranded, in which segments, and by whose blocks.
import { useMemo } from "preact/hooks";
import { Columns } from "../../charts/columns";
import { FigureTable, type Line } from "../../charts/figure_table";
import { zoomIn } from "../../charts/stacks";
import { sumOf, sumsBy } from "../../data/sums";
import type { Table } from "../../data/table";
import { bytes, count, greatest } from "../../format";
import { adjust, type Route } from "../../route";
import { Card, Legend } from "../../ui/parts";
import { GREW, NEUTRAL, SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { joined } from "./wording";

const MOST_HOLDERS = 8;
const [IN_USE, STRANDED, FREE] = [
  { name: "In use", colour: SERIES[0] },
  { name: "Stranded", colour: GREW },
  { name: "Free", colour: NEUTRAL },
];

function segmentLine(segments: Table, rows: number[], label: string): Line {
  const [size, free, stranded] = ["size_bytes", "free_bytes", "stranded_bytes"].map((name) =>
    sumOf(segments, name, rows),
  );
  const largest = greatest(
    rows.map((row) => segments.number("largest_free_bytes", row)),
    0,
  );
  return {
    label,
    bar: [
      [size - free, IN_USE.colour],
      [stranded, STRANDED.colour],
      [free - stranded, FREE.colour],
    ],
    figures: [count(rows.length), bytes(size), bytes(size - free), bytes(stranded), bytes(largest)],
  };
}

/** A column for each segment, the largest first. */
function SegmentColumns({ segments, route }: { segments: Table; route: Route }) {
  const [rows, stacks] = useMemo(() => {
    const order = segments.rows().sort((a, b) => segments.number("size_bytes", b) - segments.number("size_bytes", a));
    const [size, free, stranded] = ["size_bytes", "free_bytes", "stranded_bytes"].map((name) =>
      Float64Array.from(order, (row) => segments.number(name, row)),
    );
    const series = [
      { ...IN_USE, values: size.map((whole, i) => whole - free[i]) },
      { ...STRANDED, values: stranded },
      { ...FREE, values: free.map((whole, i) => whole - stranded[i]) },
    ];
    return [order, { labels: order.map((row) => segments.text("id", row)), series, format: bytes, noun: "Segment" }];
  }, [segments]);
  return (
    <Columns
      stacks={stacks}
      height={170}
      zoom={zoomIn(route.get("zoom"))}
      onZoom={(zoom) => adjust({ zoom: zoom?.join("_") })}
      hint={(_, column) => joined(segments.text("kind", rows[column]), segments.text("held_by", rows[column]))}
    />
  );
}

interface Props {
  /** Those of one device. */
  segments: Table;
  /** That device's. */
  name: string;
  route: Route;
  isBrief?: boolean;
}

export function Segments({ segments, name, route, isBrief }: Props) {
  const [worker, id] = [segments.text("worker", 0), segments.text("device", 0)];
  const holders = sumsBy(segments, "held_by", "stranded_bytes");
  const parts = holders.slice(0, MOST_HOLDERS).map(({ key, rows }) => ({
    ...segmentLine(
      segments,
      rows.filter((row) => segments.number("stranded_bytes", row) > 0),
      `Held by ${key || "a block without a stack"}`,
    ),
    isPart: true,
  }));
  return (
    <Card
      title="Segments at the end"
      about={`On ${name}. Free memory is stranded if its segment also has a block in use: it cannot be returned, and serves only requests that fit.`}
      tools={<a href={tableAddress(route, "segments", { worker, filter: id })}>Each segment</a>}
    >
      <FigureTable
        heads={["Segments", "Size", "In use", "Stranded", "Largest free"]}
        lines={[segmentLine(segments, segments.rows(), "All"), ...parts]}
      />
      {!isBrief && segments.rowCount > 1 && <SegmentColumns segments={segments} route={route} />}
      <Legend items={[IN_USE, STRANDED, FREE]} />
    </Card>
  );
}
