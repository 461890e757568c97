// A job that hangs: the ranks that hold it up, and under them the calls that they are missing from.
import { useMemo } from "preact/hooks";
import type { Table } from "../../data/table";
import { count, counted } from "../../format";
import { Card, Tiles } from "../../ui/parts";
import { tableAddress } from "../context";
import type { CardProps, Wanted } from "./tables";
import { firstOf, joined, known, type Tile, tile } from "./wording";

const [DEEPEST_INDENT, MOST_NAMED] = [5, 8];
/** The column `missing` lists no more ranks. */
const MOST_MISSING = 64;
/** Ranks that agree in these have stopped at one place. */
const PLACE = ["verdict", "waits_for", "missing", "call", "process_group", "number", "finished", "has_dump"];

export const HANG_TABLES: Wanted = { each: ["last_calls"] };

/** The rows of the ranks at one place, and how many waits lie between them and a cause. */
interface Stop {
  rows: number[];
  depth: number;
}

const isCause = (calls: Table, row: number) => !["", "waiting"].includes(calls.text("verdict", row));

/** As in "rank0,rank2-3", of names that are in order. */
function ranges(names: string[]): string {
  const runs: { first: string; stem: string; last: number; length: number }[] = [];
  for (const name of names) {
    const stem = name.replace(/\d{1,15}$/, "");
    const [run, number] = [runs.at(-1), stem === name ? NaN : Number(name.slice(stem.length))];
    if (run?.stem === stem && run.last + 1 === number) Object.assign(run, { last: number, length: run.length + 1 });
    else runs.push({ first: name, stem, last: number, length: 1 });
  }
  return runs.map(({ first, last, length }) => (length > 1 ? `${first}-${last}` : first)).join(",");
}

/** Whether all of a range such as "rank2-3" are among the names. */
function isAmong(range: string, names: Set<string>): boolean {
  const [, stem = "", first = "", last = ""] = /^(.*?)(\d+)-(\d+)$/.exec(range) ?? [];
  if (names.has(range) || !last) return names.has(range);
  for (let number = Number(first); number <= Number(last); number++) if (!names.has(`${stem}${number}`)) return false;
  return true;
}

/** It may break after its commas. */
function Ranks({ text, blamed = new Set() }: { text: string; blamed?: Set<string> }) {
  return (
    <>
      {text.split(",").map((range, i) => (
        <>
          {i > 0 && ","}
          <wbr />
          <span class={isAmong(range, blamed) ? "blamed" : ""}>{range}</span>
        </>
      ))}
    </>
  );
}

const causesOf = (calls: Table) => calls.rows((row) => isCause(calls, row)).map((row) => calls.text("worker", row));

/** The causes first, each followed by those that wait for it. */
function stopsOf(calls: Table): Stop[] {
  const places = new Map<string, number[]>();
  const placeOf = new Map<string, number[]>();
  for (const row of calls.rows()) {
    const columns = calls.text("verdict", row) === "mismatched" ? [...PLACE, "inputs"] : PLACE;
    const key = columns.map((name) => calls.number(name, row)).join();
    const rows = places.get(key) ?? [];
    rows.push(row);
    places.set(key, rows);
    placeOf.set(calls.text("worker", row), rows);
  }
  const waiters = new Map([...places.values()].map((rows): [number[], number[][]] => [rows, []]));
  for (const rows of places.values())
    if (!isCause(calls, rows[0])) waiters.get(placeOf.get(calls.text("waits_for", rows[0])) ?? [])?.push(rows);
  const stops = new Map<number[], Stop>();
  const roots = [...places.values()].sort((a, b) => +isCause(calls, b[0]) - +isCause(calls, a[0]));
  for (const pending = roots.reverse().map((rows) => ({ rows, depth: 0 })); pending.length;) {
    const stop = pending.pop();
    if (!stop || stops.has(stop.rows)) continue;
    stops.set(stop.rows, stop);
    for (const rows of [...(waiters.get(stop.rows) ?? [])].reverse()) pending.push({ rows, depth: stop.depth + 1 });
  }
  return [...stops.values()];
}

function State({ calls, row, causes }: { calls: Table; row: number; causes: Set<string> }) {
  const verdict = calls.text("verdict", row);
  const awaited = calls.number("waits_for_ranks", row);
  const isListed = calls.text("missing", row) !== "" && awaited <= MOST_MISSING;
  const missing = isListed
    ? calls.text("missing", row)
    : calls.text("waits_for", row) + (awaited > 1 ? ` and ${count(awaited - 1)} more` : "");
  if (verdict === "waiting" || verdict === "deadlocked")
    return (
      <span class="state">
        {verdict === "deadlocked" ? "Deadlocked with " : calls.number("finished", row) ? "Waited for " : "Waiting for "}
        <Ranks text={missing} blamed={causes} />
      </span>
    );
  const words = { culprit: "Culprit", mismatched: `Call differs from ${calls.text("awaited_by", row)}'s` }[verdict];
  return <span class="state">{words ?? "Not behind"}</span>;
}

function Call({ calls, rows }: { calls: Table; rows: number[] }) {
  const [row] = rows;
  const shared = (name: string) =>
    rows.every((each) => calls.text(name, each) === calls.text(name, row)) && calls.text(name, row);
  if (!calls.text("call", row))
    return <span class="call">{calls.number("has_dump", row) ? "No call in its dump" : "No dump"}</span>;
  const group = [calls.text("process_group", row), calls.text("description", row)].filter(Boolean).join(" ");
  return (
    <span class="call">
      {calls.number("finished", row) ? "After" : "In"} <b>{calls.text("call", row)}</b>
      {known(calls.number("number", row), (number) => ` number ${count(number)}`)}
      {group && ` of group ${group}`}
      <small>{joined(shared("inputs"), shared("location"))}</small>
    </span>
  );
}

export function hangTiles({ each: { last_calls: calls } }: CardProps): Tile[] {
  if (!calls) return [];
  const causes = causesOf(calls);
  const tally = (name: string, text: string) => calls.where(name, text).rowCount || NaN;
  return [
    ...tile(
      "Holding up the job",
      causes.length || NaN,
      (ranks) => (ranks > 1 ? counted(ranks, "rank") : causes[0]),
      causes.length > 1 && causes.length <= MOST_NAMED ? ranges(causes) : undefined,
    ),
    ...tile("Waiting", tally("verdict", "waiting"), (ranks) => counted(ranks, "rank"), `of ${count(calls.rowCount)}`),
    ...tile("Without a dump", tally("has_dump", "false"), (ranks) => counted(ranks, "rank")),
  ];
}

export function Stops({ isBrief, route, worker, each: { last_calls: calls } }: CardProps & { isBrief?: boolean }) {
  const all = useMemo(() => (calls ? stopsOf(calls) : []), [calls]);
  if (!calls) return null;
  const causes = new Set(causesOf(calls));
  // Where not all fit, those nearest to a cause stay.
  const kept = new Set([...all].sort((a, b) => a.depth - b.depth).slice(0, isBrief ? 12 : 300));
  const about = all.some(({ rows }) => calls.text("verdict", rows[0]))
    ? "Where each rank stopped. Under a rank are those that wait for it, in the call that it is missing from."
    : calls.column("finished")?.cells.includes(0)
      ? "No rank here is behind. If the job hung, suspect the network or a rank without a dump."
      : "No rank is behind, and every call has finished.";
  return (
    <Card
      title="Last calls"
      about={about + firstOf(kept.size, all.length)}
      tools={
        isBrief ? (
          <a href={route.to("hang")}>Who waits for whom</a>
        ) : (
          <a href={tableAddress(route, "last_calls")}>Each rank</a>
        )
      }
    >
      <ol class="stops">
        {all
          .filter((stop) => kept.has(stop))
          .map(({ rows, depth }) => {
            const names = rows.map((row) => calls.text("worker", row));
            return (
              <li
                class={isCause(calls, rows[0]) ? "cause" : ""}
                style={{ "--depth": String(Math.min(depth, DEEPEST_INDENT)) }}
                aria-current={names.includes(worker) || undefined}
              >
                <b class={depth ? "ranks held" : "ranks"}>
                  <Ranks text={ranges(names)} />
                </b>
                <State calls={calls} row={rows[0]} causes={causes} />
                <Call calls={calls} rows={rows} />
              </li>
            );
          })}
      </ol>
    </Card>
  );
}

export function Hang(props: CardProps) {
  const tiles = hangTiles(props);
  return (
    <>
      {tiles.length > 0 && <Tiles tiles={tiles} />}
      <Stops {...props} />
    </>
  );
}
