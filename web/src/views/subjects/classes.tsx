// What a busy device is busy with: each class of kernel, its largest kernels, and how near the device's peak it runs.
import { Bars } from "../../charts/bars";
import { FigureTable } from "../../charts/figure_table";
import { meanOf, sumOf, sumsBy, totalOf } from "../../data/sums";
import type { Table } from "../../data/table";
import { counted, duration, heading, share, shortName } from "../../format";
import { Card, Legend, Tiles } from "../../ui/parts";
import { NEUTRAL, SERIES } from "../../ui/theme";
import { tableAddress } from "../context";
import { type CardProps, Nothing, type Wanted } from "./tables";
import { joined, known, rate, STEP_TABLES, stepScope, type Tile, tile } from "./wording";

/** In the order of their colours, so that communication has the one of the charts of a step. The rest are grey. */
const COLOURED = [
  "matmul",
  "communication",
  "attention",
  "elementwise",
  "copy",
  "convolution",
  "norm",
  "optimizer",
  "reduction",
];
const TOP_KERNELS = 5;

export const CLASS_TABLES: Wanted = {
  tables: [...STEP_TABLES, "kernel_classes", "class_kernels", "class_throughput", "kernel_details", "utilisation"],
  each: ["step_means"],
};

const teraflops = (value: number) => value.toFixed(value < 1 ? 2 : value < 100 ? 1 : 0);

/** The classes that take any time, the largest first. Times are of one worker. */
function classesOf({ tables: { kernel_classes: table, class_throughput: speeds } }: CardProps) {
  const sums = table ? sumsBy(table, "class", "step_ns") : [];
  return sums.map(({ key, sum }) => {
    const speed = speeds?.where("class", key);
    const rated = sumOf(speed, "total_ns");
    return {
      id: key,
      name: heading(key),
      colour: COLOURED.includes(key) ? SERIES[COLOURED.indexOf(key)] : NEUTRAL,
      time: sum,
      part: sum / totalOf(sums),
      tflops: sumOf(speed, "flops") / rated / 1000,
      nearPeak: sumOf(speed, "unrated_ns") ? NaN : sumOf(speed, "ideal_ns") / rated,
      covered: Math.min(rated / sumOf(speed, "class_ns"), 1),
    };
  });
}

type KernelClass = ReturnType<typeof classesOf>[number];

function timeWords(props: CardProps): string {
  const { workers, devices, words } = stepScope(props);
  return (
    words(workers) + (devices > workers ? `, summed over ${workers > 1 ? "each one's" : String(devices)} devices` : "")
  );
}

export function utilisationTile({ tables: { utilisation } }: CardProps): Tile[] {
  const [covered, tflops, ofPeak] = ["covered_pct", "tflops", "peak_pct"].map((name) => meanOf(utilisation, name));
  const atLeast = covered < 5000 ? "≥ " : "";
  const speed = `${teraflops(tflops)} TFLOP/s`;
  const basis = `FLOPs are known for ${share(covered / 1e4)} of kernel time`;
  return Number.isNaN(ofPeak)
    ? tile("Utilisation", tflops, () => atLeast + speed, `per device; ${basis}`)
    : tile(
        "Utilisation",
        ofPeak / 1e4,
        (part) => atLeast + share(part),
        `of the peak: it reaches ${speed} per device; ${basis}`,
      );
}

/** One bar, of all kernels' time. */
export function ClassBar(props: CardProps) {
  const classes = classesOf(props);
  return classes.length ? (
    <Card
      title="Kernels by class"
      about={`Their time ${timeWords(props)}. Kernels that run side by side all count.`}
      tools={<a href={props.route.to("kernels")}>Each class</a>}
    >
      <Bars
        bars={[{ label: "All kernels", values: classes.map(({ time }) => time) }]}
        series={classes}
        format={duration}
      />
      <Legend items={classes.map(({ name, colour, part }) => ({ name: `${name} ${share(part)}`, colour }))} />
    </Card>
  ) : null;
}

function ClassTable({ classes, ...props }: CardProps & { classes: KernelClass[] }) {
  const { run, route, tables } = props;
  const lines = classes.map(({ name, colour, time, part, tflops, nearPeak, covered }) => ({
    label: name,
    bar: [[time, colour]] as [number, string][],
    figures: [duration(time), share(part), known(tflops, teraflops), known(nearPeak, share), known(covered, share)],
  }));
  return (
    <Card
      title="Kernels by class"
      about={`Their time ${timeWords(props)}. Kernels that run side by side all count.`}
      tools={
        tables.class_throughput &&
        run.has("throughput") && <a href={tableAddress(route, "throughput")}>Speed by shape</a>
      }
    >
      <FigureTable heads={["Time", "Share", "TFLOP/s", "Of the peak", "Known for"]} lines={lines} />
      <p class="caption">
        {!tables.class_throughput
          ? "How near the device's peak they run is not known, as this run has no FLOPs. PyTorch gives them with record_shapes=True, and JAX on a TPU."
          : classes.some(({ nearPeak }) => nearPeak >= 0)
            ? "At 100% of the peak, a class runs as fast as the device's arithmetic or its memory allows. The last column is the part of the class whose FLOPs are known, on which its speed rests."
            : "The device's peak is not known. Give it with --peak-tflops and --peak-gbps."}
      </p>
    </Card>
  );
}

/** The op behind most of a kernel's time. Many kernels differ in nothing else that can be read. */
export function launcherOf(details: Table | undefined, kernel: string): string {
  return (details && sumsBy(details.where("name", kernel), "op", "total_ns").at(0)?.key) ?? "";
}

function TopKernels({ of, ...props }: CardProps & { of: KernelClass }) {
  const table = props.tables.class_kernels?.where("class", of.id);
  if (!table?.rowCount) return null;
  const kernels = sumsBy(table, "name", "step_ns");
  const details = props.tables.kernel_details?.where("class", of.id);
  const { workers, steps } = stepScope(props);
  const lines = kernels
    .slice(0, TOP_KERNELS)
    .map(({ key, rows, sum }) => ({
      label: shortName(key),
      title: key,
      note: launcherOf(details, key),
      href: tableAddress(props.route, "kernel_details", { filter: key.slice(0, 300) }),
      bar: [[sum, of.colour]] as [number, string][],
      figures: [
        duration(sum / workers),
        share(sum / totalOf(kernels)),
        rate(sumOf(table, "calls", rows) / workers / steps),
      ],
    }));
  const about = joined(
    `${share(of.part)} of kernel time`,
    of.covered >= 0.5 && of.nearPeak >= 0 && `${share(of.nearPeak)} of the peak`,
    `${lines.length < kernels.length ? `the largest ${lines.length} of ` : ""}${counted(kernels.length, "kernel")}`,
  );
  return (
    <Card title={of.name} about={about}>
      <FigureTable heads={["Time", "Of the class", "Calls"]} lines={lines} full={totalOf(kernels)} />
    </Card>
  );
}

export function Classes(props: CardProps) {
  const classes = classesOf(props);
  if (!classes.length) return <Nothing worker={props.worker} what="kernels in its counted steps" />;
  const all = classes.reduce((sum, { time }) => sum + time, 0);
  const utilisation = utilisationTile(props);
  return (
    <>
      {utilisation.length > 0 && (
        <Tiles tiles={[...tile("Kernel time", all, duration, timeWords(props)), ...utilisation]} />
      )}
      <ClassTable {...props} classes={classes} />
      <div class="cards">
        {classes.map((each) => (
          <TopKernels {...props} of={each} />
        ))}
      </div>
    </>
  );
}
