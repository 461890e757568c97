// One device's memory: what is live at its peak, what is reserved beside what is allocated, and what is stranded.
import { useMemo } from "preact/hooks";
import { type Curve, Curves } from "../../charts/curves";
import { FigureTable, type Line } from "../../charts/figure_table";
import { rowOfGreatest, sumOf, sumsBy, totalOf } from "../../data/sums";
import type { Table } from "../../data/table";
import { FlameGraph } from "../../flame/graph";
import { Tree } from "../../flame/tree";
import { bytes, count, counted, duration, formatOf, share, shortName } from "../../format";
import { select } from "../../route";
import { Card, Tiles } from "../../ui/parts";
import { NEUTRAL, SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { Segments } from "./segments";
import { type CardProps, Nothing, type Wanted } from "./tables";
import { firstOf, joined, known, tile } from "./wording";

const MOST_LINES = 8;

export const MEMORY_TABLES: Wanted = {
  tables: ["profiles", "lines"],
  each: ["memory", "memory_curve", "memory_at_peak", "segments"],
};

/** A snapshot's profile is of the bytes that are live at the peak. */
export const isSnapshot = ({ run, tables }: CardProps): boolean =>
  run.has("segments") || tables.profiles?.text("event", 0) === "peak memory";

interface Device {
  worker: string;
  id: string;
  /** With its worker, if the run has several. */
  name: string;
  peak: number;
  reserved: number;
  isAbsolute: boolean;
  curve?: Table;
  live?: Table;
  segments?: Table;
}

/** The one that the address names, or else the one with the highest peak. Devices are never added up. */
function useDevice({ run, route, worker: picked, each }: CardProps): Device | undefined {
  const wanted = route.get("device");
  return useMemo(() => {
    const peaks = picked ? each.memory?.where("worker", picked) : each.memory;
    if (!peaks?.rowCount) return undefined;
    const named = peaks.rows((row) => peaks.text("device", row) === wanted);
    const row = rowOfGreatest(peaks, "peak_bytes", named.length ? named : peaks.rows());
    const [worker, id] = [peaks.text("worker", row), peaks.text("device", row)];
    const own = (table: Table | undefined) => {
      const rows = table?.where("worker", worker).where("device", id);
      return rows?.rowCount ? rows : undefined;
    };
    return {
      worker,
      id,
      name: run.workerNames.length > 1 ? `${id} of ${worker}` : id,
      peak: peaks.number("peak_bytes", row),
      reserved: peaks.number("reserved_bytes", row),
      isAbsolute: peaks.number("absolute", row) !== 0,
      curve: own(each.memory_curve),
      live: own(each.memory_at_peak),
      segments: own(each.segments),
    };
  }, [each, picked, wanted]);
}

type DeviceProps = CardProps & { device: Device };

function Peaks({ run, route, each: { memory }, device }: DeviceProps) {
  if (!memory || memory.rowCount < 2) return null;
  const rows = memory.rows().sort((a, b) => memory.number("peak_bytes", b) - memory.number("peak_bytes", a));
  const lines = rows.slice(0, MOST_LINES).map((row): Line => {
    const [worker, id] = [memory.text("worker", row), memory.text("device", row)];
    const [peak, reserved] = [memory.number("peak_bytes", row), memory.number("reserved_bytes", row)];
    const isMany = run.workerNames.length > 1;
    return {
      label: joined(isMany && worker, id),
      note: worker === device.worker && id === device.id ? "shown here" : "",
      href: route.to("memory", { worker: isMany ? worker : "", device: id }),
      bar: [
        [peak, SERIES[0]],
        [reserved - peak, NEUTRAL],
      ],
      figures: [bytes(peak), known(reserved, bytes)],
    };
  });
  return (
    <Card
      title="Peak of each device"
      about={`Pick one to see its memory.${firstOf(lines.length, rows.length)}`}
      tools={<a href={tableAddress(route, "memory")}>Table</a>}
    >
      <FigureTable heads={["Allocated", "Reserved"]} lines={lines} />
    </Card>
  );
}

function OverTime({ device: { name, curve, live } }: DeviceProps) {
  const curves = useMemo(
    () =>
      [
        { name: "Allocated", colour: SERIES[0], column: "allocated_bytes" },
        { name: "Reserved", colour: SERIES[1], column: "reserved_bytes", dashed: true },
      ].flatMap(({ column, ...look }): Curve[] =>
        curve?.column(column)?.cells.some(Boolean)
          ? [{ ...look, points: curve.rows().map((row) => [curve.number("time_ns", row), curve.number(column, row)]) }]
          : [],
      ),
    [curve],
  );
  if (!curve || curve.rowCount < 2) return null;
  const failures = curve.rows((row) => curve.number("out_of_memory", row) === 1);
  const about = [
    `On ${name}.`,
    known(live?.number("peak_time_ns", 0) ?? NaN, (at) => `The peak is at ${duration(at)}.`),
    failures.length
      ? `An allocation ${failures.length > 1 ? "first " : ""}failed at ${duration(curve.number("time_ns", failures[0]))}.`
      : "",
  ];
  return (
    <Card title={curves.length > 1 ? "Reserved and allocated" : "Allocated"} about={about.filter(Boolean).join(" ")}>
      <Curves curves={curves} levels formatX={formatOf("time")} formatY={bytes} />
    </Card>
  );
}

/** By the function that allocated it or, in a profiler's trace, by the ops from the outermost down. */
function holdersOf(props: CardProps, live: Table): { lines: Line[]; all: number; full: number } {
  const namesOf = (row: number) => live.pathNames(live.number("path", row) || 0);
  const byFunction = isSnapshot(props);
  const sums = sumsBy(live, byFunction ? (row) => live.leafName(live.number("path", row) || 0) : "path", "live_bytes");
  const lines = sums.slice(0, MOST_LINES).map(({ key, rows, sum }): Line => {
    const names = namesOf(rowOfGreatest(live, "live_bytes", rows));
    const places = byFunction ? props.tables.lines?.where("name", key) : undefined;
    const line = places?.rowCount ? places.number("line", rowOfGreatest(places, "self")) : NaN;
    return {
      label: byFunction
        ? shortName(key) + known(line, (at) => `:${at}`) || "(no stack)"
        : names.slice(0, 2).join(" › ") || "(outside any op)",
      title: names.join(" › "),
      note: byFunction
        ? names
            .slice(-2, -1)
            .map((caller) => `called by ${shortName(caller)}`)
            .join()
        : names.slice(2).join(" › "),
      bar: [[sum, SERIES[0]]],
      figures: [bytes(sum), share(sum / totalOf(sums)), known(sumOf(live, "allocations", rows), count)],
    };
  });
  return { lines, all: sums.length, full: totalOf(sums) };
}

function Holders({ isBrief, ...props }: DeviceProps & { isBrief?: boolean }) {
  const { live, name } = props.device;
  const holders = useMemo(() => live && holdersOf(props, live), [live]);
  if (!holders?.all) return null;
  return (
    <Card
      title="Live at the peak"
      about={`On ${name}, by the ${isSnapshot(props) ? "function" : "ops"} that allocated it.${firstOf(holders.lines.length, holders.all)}`}
      tools={isBrief && <a href={props.route.to("memory")}>Memory over time</a>}
    >
      <FigureTable heads={["Size", "Share", "Blocks"]} lines={holders.lines} full={holders.full} />
    </Card>
  );
}

function Stacks({ route, device: { live, name } }: DeviceProps) {
  const tree = useMemo(() => {
    const made = new Tree(name);
    if (live) made.add(live, "live_bytes", made.self);
    return made.sum();
  }, [live]);
  return tree.total[0] ? (
    <Card
      title="Call paths of the peak"
      about="Each box is as wide as the memory that was allocated in it and below it."
    >
      <div class="scrolls">
        <FlameGraph
          label={`What is live at the peak on ${name}`}
          tree={tree}
          format={bytes}
          zoomed={tree.find(route.all("at"))}
          onZoom={(node) => select({ at: tree.pathTo(node) })}
        />
      </div>
    </Card>
  ) : null;
}

/** The cards of a snapshot's overview. */
export function SnapshotCards(props: CardProps) {
  const device = useDevice(props);
  return device && isSnapshot(props) ? (
    <>
      <Holders {...props} device={device} isBrief />
      <Stacks {...props} device={device} />
      {device.segments && <Segments segments={device.segments} name={device.name} route={props.route} isBrief />}
      <Peaks {...props} device={device} />
    </>
  ) : null;
}

export function Memory(props: CardProps) {
  const device = useDevice(props);
  if (!device) return <Nothing worker={props.worker} what="peaks of memory to show" />;
  const { name, peak, reserved, isAbsolute, segments } = device;
  const stranded = sumOf(segments, "stranded_bytes");
  const stranding = segments?.rows((row) => segments.number("stranded_bytes", row) > 0).length ?? 0;
  return (
    <>
      <Tiles
        tiles={[
          ...tile(
            "Peak",
            peak,
            bytes,
            `on ${name}${isAbsolute ? "" : ", not counting what was allocated before profiling"}`,
          ),
          ...tile("Reserved", reserved || NaN, bytes, "the most that the allocator held"),
          ...tile(
            "Stranded at the end",
            stranded,
            bytes,
            `${share(stranded / sumOf(segments, "size_bytes") || 0)} of what is reserved, in ${counted(stranding, "segment")}`,
          ),
        ]}
      />
      <div class="cards">
        <Peaks {...props} device={device} />
        <Holders {...props} device={device} />
      </div>
      <OverTime {...props} device={device} />
      {segments && <Segments segments={segments} name={name} route={props.route} />}
      <Stacks {...props} device={device} />
    </>
  );
}
