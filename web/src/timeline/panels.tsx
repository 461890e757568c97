// What the timeline says of a selected span, or of a range.
import type { Details, Stretch } from "../data/scene";
import { tableOf } from "../data/table";
import { count, duration, instant, shortName } from "../format";
import { Grid } from "../ui/grid";
import { Await, Card } from "../ui/parts";
import { useRetried } from "./retry";
import type { Shown } from "./rows";
import type { Link, Selection, Span } from "./spans";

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

function Links({ links, onGo }: { links: Link[]; onGo: (span: Span) => void }) {
  const jump = (span: Span) => (
    <button class="jump" title={span.name} onClick={() => onGo(span)}>
      {shortName(span.name)}
    </button>
  );
  return (
    <>
      {links.map(({ label, spans, around, moreCount }) => (
        <div class="related">
          <dt>{label}</dt>
          <dd>
            {spans.map((span, i) => [i > 0 && ", ", jump(span)])}
            {around.map((span) => [" in ", jump(span)])}
            {moreCount > 0 && ` and ${count(moreCount)} more`}
          </dd>
        </div>
      ))}
    </>
  );
}

interface SpanPanelProps {
  selection: Selection;
  worker: Shown;
  onZoom: () => void;
  onGo: (span: Span) => void;
  onClose: () => void;
}

export function SpanPanel({ selection: { span, links }, worker, onZoom, onGo, onClose }: SpanPanelProps) {
  const details = useRetried(async () => ({ found: await worker.tracks.details(span) }), [span]);
  const own = [
    ["Worker", worker.name],
    ["Start", instant(span.start + worker.offset, 1)],
    ["Duration", duration(span.length)],
  ];
  return (
    <Card
      title={span.name}
      class="selection"
      tools={
        <>
          <button onClick={onZoom}>Zoom to it</button>
          <button aria-label="Close" onClick={onClose}>
            ×
          </button>
        </>
      }
    >
      <Await loaded={details}>
        {({ found }) => (
          <>
            <dl class="pairs columns">
              <Links links={links} onGo={onGo} />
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
  const totals = useRetried(() => totalsIn(range, workers), [range.from, range.to, workers]);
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
