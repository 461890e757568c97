// The changes that what-if offers: their curves from the table `whatif_curves`, and a server's own replays.
import type { Run } from "./run";
import { getPack } from "./source";
import type { Table } from "./table";

export interface Target {
  /** "op", "work", "host", "device" or "network". */
  change: string;
  name: string;
  /** As for `--on`; empty for all. */
  ranks: string;
}

export interface Curve extends Target {
  /** The finding that it mends, if any. */
  finding: string;
  /** By rising factor. */
  points: [factor: number, stepNs: number][];
}

export const isSameTarget = (a: Target, b: Target): boolean =>
  a.change === b.change && a.name === b.name && a.ranks === b.ranks;

export function curvesOf(table: Table): Curve[] {
  return [...table.groups(["change", "name", "ranks", "priority"]).values()].map((rows) => ({
    change: table.text("change", rows[0]),
    name: table.text("name", rows[0]),
    ranks: table.text("ranks", rows[0]),
    finding: table.text("priority", rows[0]),
    points: rows.map((row) => [table.number("factor", row), table.number("step_ns", row)]),
  }));
}

/** The curve is straight between its points. NaN beyond them. */
export function stepAt({ points }: Curve, factor: number): number {
  const next = points.findIndex(([each]) => each >= factor);
  if (next < 0) return NaN;
  const [[from, fromNs], [to, toNs]] = [points[Math.max(next - 1, 0)], points[next]];
  return to === factor ? toNs : fromNs + ((toNs - fromNs) * (factor - from)) / (to - from);
}

/** The options of the command that take the factor. */
const optionsOf = ({ change }: Target) => (change === "work" ? ["host", "device"] : [change]);

const shellWord = (text: string) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export function commandOf(target: Target, factor: number): string {
  const options = optionsOf(target).map((option) =>
    option === "op" ? `--scale ${shellWord(`${target.name}=${factor}`)}` : `--${option} ${factor}`,
  );
  return ["tracelode whatif PATH", ...options, ...(target.ranks ? [`--on ${shellWord(target.ranks)}`] : [])].join(" ");
}

export interface Replayed {
  beforeNs: number;
  afterNs: number;
  /** Sentences on how far to trust it. */
  trust: string;
  /** The longest parts of the critical path then. */
  limits: { name: string; kind: string; worker: string; ns: number }[];
}

let queue: Promise<unknown> = Promise.resolve();
let newest = 0;

/** Reads what src/serve/whatif.c writes. One request is out at a time, and of those that wait only the last is sent. */
export function replay(run: Run, target: Target, factor: number): Promise<Replayed | undefined> {
  const number = ++newest;
  const factors = ["host", "device", "network", "op"].map((option) =>
    Math.round(100 * (optionsOf(target).includes(option) ? factor : 1)),
  );
  const ask = async () => {
    if (number !== newest) return undefined;
    const pack = await getPack(`${run.listed.id}/whatif/${factors.join("/")}`, `${target.ranks}\n${target.name}`);
    return {
      beforeNs: pack.integer(),
      afterNs: pack.integer(),
      trust: pack.text(),
      limits: pack.list(() => ({ name: pack.text(), kind: pack.text(), worker: pack.text(), ns: pack.integer() })),
    };
  };
  const answer = queue.then(ask, ask);
  queue = answer;
  return answer;
}
