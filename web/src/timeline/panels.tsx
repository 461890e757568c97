// What the timeline says of a selected span, or of a range.
import type { Details, Stretch } from "../data/scene";
import { tableOf } from "../data/table";
import { count, duration, instant, shortName } from "../format";
import { Grid } from "../ui/grid";
import { Await, Card } from "../ui/parts";
import { type Call, isCallOf, type Job } from "./job";
import { useRetried } from "./retry";
import type { Shown } from "./rows";
import type { Link, Selection, Span } from "./spans";

const MOST_PARTNERS = 4;
/** A value of more letters gets a line of its own. */
const LONG_VALUE = 60;
/** The categories of work that a host launches, unlike the labels on a device. */
const LAUNCHED = /kernel|memcpy|memset/i;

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

/** The calls on other workers that the span needed, and those that needed it. */
function Partners({ span, worker, job, onCall }: Pick<SpanPanelProps, "worker" | "job" | "onCall"> & { span: Span }) {
  const partners = new Map<string, { call: Call; note: string }[]>();
  const add = (label: string, call: Call, note: string) => {
    if (!partners.get(label)?.push({ call, note })) partners.set(label, [{ call, note }]);
  };
  const waits = (own: Call, other: Call) =>
    own.wait ? ` (waited ${duration(own.wait)} for it)` : other.wait ? ` (it waited ${duration(other.wait)})` : "";
  for (const { isMessage, from, to } of job.dependencies) {
    const waited = ` (${duration(to.wait)})`;
    if (isCallOf(span, worker, to))
      add(isMessage ? "Received from" : "Waited for", from, isMessage ? waits(to, from) : waited);
    if (isCallOf(span, worker, from))
      add(isMessage ? "Sent to" : "Kept waiting", to, isMessage ? waits(from, to) : waited);
  }
  return (
    <>
      {[...partners].map(([label, calls]) => (
        <div class="related">
          <dt>{label}</dt>
          <dd>
            {calls.slice(0, MOST_PARTNERS).map(({ call, note }, i) => (
              <>
                {i > 0 && ", "}
                <button class="jump" onClick={() => onCall(call)}>
                  {call.worker}
                </button>
                {note}
              </>
            ))}
            {calls.length > MOST_PARTNERS && ` and ${count(calls.length - MOST_PARTNERS)} more`}
          </dd>
        </div>
      ))}
    </>
  );
}

interface SpanPanelProps {
  job: Job;
  onCall: (call: Call) => void;
  selection: Selection;
  worker: Shown;
  onZoom: () => void;
  onGo: (span: Span) => void;
  onClose: () => void;
}

export function SpanPanel({
  selection: { span, arrows, links },
  worker,
  job,
  onZoom,
  onGo,
  onCall,
  onClose,
}: SpanPanelProps) {
  const details = useRetried(async () => ({ found: await worker.tracks.details(span) }), [span]);
  const { isDevice, kind } = worker.tracks.layout.strips[span.strip];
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
              <Partners span={span} worker={worker} job={job} onCall={onCall} />
              <Links links={links} onGo={onGo} />
              {isDevice && !arrows.length && found && LAUNCHED.test(found.category) && (
                <div class="related">
                  <dt>Launched by</dt>
                  <dd>
                    No call in the trace: it was launched before the recording began, or the launch was not recorded.
                  </dd>
                </div>
              )}
              {[...own, ...(found ? pairsOf(found) : [])].map(([key, value]) => (
                <div class={value.length > LONG_VALUE ? "related" : undefined}>
                  <dt>{key}</dt>
                  <dd>{value}</dd>
                </div>
              ))}
            </dl>
            {!found && kind !== "path" && <p class="muted">Its arguments were left out of this report.</p>}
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
