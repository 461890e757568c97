// What the timeline says of a selected span, or of a range.
import { firstAtLeast, type Details, type Stretch } from "../data/scene";
import { tableOf } from "../data/table";
import { duration, instant } from "../format";
import type { Route } from "../route";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card } from "../ui/parts";
import type { Selected } from "./paint";
import type { Shown } from "./rows";

export const spanAddress = ({ strip, lane, index, start, worker }: Omit<Selected, "name" | "length">): string =>
  [strip, lane, index, start, worker].join("_");

/** The span that the address names, if it is still there. */
export async function spanIn(route: Route, workers: Shown[]): Promise<Selected | undefined> {
  const [, ...parts] = /^(\d+)_(\d+)_(\d+)_(-?\d+)_(.*)$/s.exec(route.get("span")) ?? [];
  const [strip, lane, index, start] = parts.map(Number);
  const worker = workers.find(({ name }) => name === parts[4]);
  const layers =
    (await worker?.tracks.layers({ from: start, to: start, grain: 0, firstStrip: strip, stripCount: 1 })) ?? [];
  for (const { scene } of layers) {
    const pieces = scene.strips[strip]?.at(lane);
    const at = pieces ? firstAtLeast(pieces.indexes, index) : 0;
    if (pieces?.indexes[at] === index)
      return {
        worker: parts[4],
        strip,
        lane,
        index,
        start,
        length: pieces.ends[at] - start,
        name: scene.names[pieces.names[at]],
      };
  }
  return undefined;
}

/** The members of an object as the trace spells them: parsing would round integers of more than 53 bits. */
function membersOf(json: string): [string, string][] {
  const members: [string, string][] = [];
  const unquoted = (text: string) => {
    try {
      return text.startsWith('"') ? (JSON.parse(text) as string) : text;
    } catch {
      return text;
    }
  };
  if (!json.startsWith("{")) return json ? [["args", json]] : [];
  let [depth, start, key] = [0, 1, ""];
  for (const { 0: token, index } of json.matchAll(/"(?:[^"\\]|\\.)*"|[[\]{}:,]/gs)) {
    if (depth === 1 && ":,}".includes(token)) {
      const text = unquoted(json.slice(start, index).trim());
      if (token === ":") key = text;
      else if (json[start - 1] === ":") members.push([key, text]);
      start = index + 1;
    }
    depth += "[{".includes(token) ? 1 : "]}".includes(token) ? -1 : 0;
  }
  return members;
}

const pairsOf = ({ category, args }: Details): [string, string][] => [
  ...(category ? [["Category", category] as [string, string]] : []),
  ...new Map(args.flatMap(membersOf)),
];

export function SpanPanel({ span, worker, onZoom }: { span: Selected; worker: Shown; onZoom: () => void }) {
  const details = useLoaded(async () => ({ found: await worker.tracks.details(span) }), [span]);
  const own = [
    ["Worker", worker.name],
    ["Start", instant(span.start + worker.offset, 1)],
    ["Duration", duration(span.length)],
  ];
  return (
    <Card title={span.name} class="selection" tools={<button onClick={onZoom}>Zoom to it</button>}>
      <Await loaded={details}>
        {({ found }) => (
          <>
            <dl class="pairs columns">
              {[...own, ...(found ? pairsOf(found) : [])].map(([key, value]) => (
                <div>
                  <dt>{key}</dt>
                  <dd>{value}</dd>
                </div>
              ))}
            </dl>
            {!found && worker.tracks.layout.strips[span.strip].kind !== "path" && (
              <p class="muted">Its arguments were left out of this report.</p>
            )}
          </>
        )}
      </Await>
    </Card>
  );
}

async function totalsIn(range: Stretch, workers: Shown[]) {
  const rows: (string | number)[][] = [];
  let isPartial = false;
  for (const { name: worker, tracks, offset } of workers) {
    const [from, to] = [
      Math.max(range.from - offset, tracks.layout.from),
      Math.min(range.to - offset, tracks.layout.to),
    ];
    isPartial ||= from < to && !tracks.whole.some((whole) => whole.from <= from && to <= whole.to);
    for (const [name, { calls, total }] of await tracks.totals({ from, to })) rows.push([worker, name, calls, total]);
  }
  const table = tableOf(
    "range",
    [
      ["worker", "text", "The worker."],
      ["name", "text", "The name of the spans."],
      ["calls", "count", "How many of them have time in the range."],
      ["total_ns", "duration", "Their time inside the range. A span counts beside those around it."],
    ],
    rows,
  );
  table.about.largestFirst = "total_ns";
  return { table, isPartial };
}

export function RangePanel({ range, workers }: { range: Stretch; workers: Shown[] }) {
  const totals = useLoaded(() => totalsIn(range, workers), [range.from, range.to, workers]);
  return (
    <Await loaded={totals}>
      {({ table, isPartial }) => (
        <Grid
          table={table}
          mostRows={5}
          title={`${duration(range.to - range.from)} selected${isPartial ? "; only the steps that this report kept are counted" : ""}`}
        />
      )}
    </Await>
  );
}
