// A flame graph with its controls: as called, inverted or around one function, and alone or against another side.
import type { ComponentChildren } from "preact";
import { useCallback, useMemo } from "preact/hooks";
import { counted, share, shortName } from "../format";
import { adjust, type Route, select } from "../route";
import "../style/comparisons.css";
import { useLoaded } from "../ui/hooks";
import { Await, Card, CutBanner, Legend, Picker, Search, Segments } from "../ui/parts";
import { changeOf, type Drawn, summaryOf, tipOf, titleOf } from "./figures";
import { FlameGraph, LESS, MORE, SAME } from "./graph";
import { loadComparison, loadProfile, type Profile, type Side, type Source } from "./profile";
import { callees, callers, inverted } from "./tree";

export const MODES = { down: "Top down", inverted: "Inverted", around: "Callers and callees" };
/** What the address holds of a place in one tree, which means nothing in another. */
export const NO_PLACE = { at: undefined, above: undefined, below: undefined, function: undefined };
const MOST_FUNCTIONS = 500;

interface Shown {
  profile: Profile;
  byShare: boolean;
  route: Route;
}

function Graph({ drawn, route, at, title }: { drawn: Drawn; route: Route; at: string; title: string }) {
  const { profile, tree, turn } = drawn;
  const text = route.get("find").toLowerCase();
  const test = useMemo(() => (text ? (name: string) => name.toLowerCase().includes(text) : undefined), [text]);
  const change = useCallback((node: number) => changeOf(drawn, node), [drawn]);
  const path = route.all(at);
  const zoomed = tree.find(path);
  const missing = path.at(tree.pathTo(zoomed).length);
  return (
    <>
      {missing !== undefined && (
        <p class="banner">This graph has no {shortName(missing)} there, so it shows the nearest box that it has.</p>
      )}
      <FlameGraph
        label={title}
        tree={tree}
        format={profile.extent.format}
        test={test}
        changeOf={profile.compared && change}
        describe={(node) => tipOf(drawn, node)}
        rising={turn === "callers"}
        zoomed={zoomed}
        onZoom={(node) => select({ [at]: tree.pathTo(node) })}
      />
    </>
  );
}

function Around({ profile, byShare, route }: Shown) {
  const { tree } = profile;
  const heaviest = useMemo(() => {
    const selves = new Map<string, number>();
    tree.names.forEach(
      (name, node) => node && tree.total[node] && selves.set(name, (selves.get(name) ?? 0) + tree.self[node]),
    );
    return [...selves]
      .sort((a, b) => b[1] - a[1])
      .slice(0, MOST_FUNCTIONS)
      .map(([name]) => name);
  }, [tree]);
  const name = route.get("function") || (heaviest.at(0) ?? "");
  const [above, below] = useMemo(
    (): Drawn[] => [
      { profile, byShare, turn: "callers", tree: callers(tree, name) },
      { profile, byShare, turn: "callees", tree: callees(tree, name) },
    ],
    [profile, byShare, name],
  );
  const options = [...new Set([name, ...heaviest])].map((each) => [each, shortName(each)] as const);
  return (
    <>
      <div class="tools">
        <Picker
          label="Function"
          value={name}
          options={options}
          onChange={(picked) => select({ ...NO_PLACE, function: picked })}
        />
        <span class="muted">{below.tree.total[0] ? summaryOf(below, 0) : "This profile has no such function."}</span>
      </div>
      <h3>Callers</h3>
      <Graph drawn={above} route={route} at="above" title="Callers" />
      <h3>Callees</h3>
      <Graph drawn={below} route={route} at="below" title="Callees" />
    </>
  );
}

function Whole({ profile, byShare, route, turn }: Shown & { turn: "down" | "inverted" }) {
  const tree = useMemo(() => (turn === "inverted" ? inverted(profile.tree) : profile.tree), [profile.tree, turn]);
  const drawn = useMemo(() => ({ profile, byShare, turn, tree }), [profile, byShare, tree]);
  const text = route.get("find").toLowerCase();
  const matched = useMemo(
    () =>
      (text ? profile.tree.outermost((name) => name.toLowerCase().includes(text)) : []).reduce(
        (sum, node) => sum + profile.tree.total[node],
        0,
      ),
    [profile.tree, text],
  );
  const zoomed = tree.find(route.all("at"));
  return (
    <>
      <p class="tools status" role="status">
        <span>
          <b>{titleOf(drawn, zoomed, shortName)}</b> {summaryOf(drawn, zoomed)}
        </span>
        {zoomed > 0 && <a href={route.with({ at: undefined })}>Reset zoom</a>}
        {zoomed > 0 && (
          <a href={route.with({ ...NO_PLACE, mode: "around", function: tree.names[zoomed] })}>
            Its callers and callees
          </a>
        )}
        {text && (
          <span class="muted">
            Matches: {profile.extent.format(matched)} · {share(matched / tree.total[0] || 0)} of the width, with their
            callees
          </span>
        )}
      </p>
      <Graph drawn={drawn} route={route} at="at" title="Flame graph" />
    </>
  );
}

/** What the widths and the colours are. */
function aboutOf({ extent, compared, isMean }: Profile, source: Source, byShare: boolean): string {
  const isSpans = source.table === "regions";
  const amount = { ns: "time", samples: "samples", bytes: "bytes" }[extent.unit] ?? "weight";
  const over = [isSpans && "all threads", extent.workers > 1 && counted(extent.workers, "worker")].filter(Boolean);
  const width = `${amount}${isSpans ? " in the whole trace" : ""}${over.length ? `, summed over ${over.join(" and ")}` : ""}`;
  if (!compared) return `Width is ${width}. Click to zoom.`;
  const figure = `${byShare ? "share of the " : ""}${amount}${isMean ? ", as a mean over the workers that have the box" : ""}`;
  return `Width is ${width}. Colour is the change in ${figure}.`;
}

function ComparisonTools({ profile: { compared }, byShare, route }: Shown) {
  if (!compared) return null;
  const [before, after] = compared;
  return (
    <>
      <div class="tools comparing">
        <span class="muted">Width</span>
        <Segments
          label="Width"
          value={route.get("width") === "before" ? "before" : ""}
          options={[
            ["before", before.label],
            ["", after.label],
          ]}
          onChange={(width) => select({ width })}
        />
        {before.unit === after.unit && <span class="muted">Colour</span>}
        {before.unit === after.unit && (
          <Segments
            label="Colour"
            value={byShare ? "share" : "amount"}
            options={[
              ["amount", after.unit === "ns" ? "Time" : "Weight"],
              ["share", "Share"],
            ]}
            onChange={(colour) => select({ colour })}
          />
        )}
        <Legend
          items={[
            { name: byShare ? "Larger share" : "Grew", colour: MORE },
            { name: "The same", colour: SAME },
            { name: byShare ? "Smaller share" : "Shrank", colour: LESS },
          ]}
        />
      </div>
      {!byShare && before.steps !== after.steps && (
        <p class="banner">
          The sides do not do the same work: they have {before.steps} and {counted(after.steps, "step")}.
        </p>
      )}
    </>
  );
}

/** Amounts are compared where both sides are likely to do the same work. Samples may cover any length of time. */
function isByShare({ compared }: Profile, source: Source, side: Side, route: Route): boolean {
  if (!compared || compared[0].unit !== compared[1].unit) return true;
  if (route.get("colour")) return route.get("colour") === "share";
  return source.table === "stacks" ? !side.weight : compared[0].steps !== compared[1].steps;
}

interface Props {
  title: string;
  route: Route;
  /** The first is the default. */
  sources: Source[];
  /** These two must keep their identity for as long as they mean the same. */
  side: Side;
  before?: Side;
  tools?: ComponentChildren;
  /** Above the graph. */
  children?: ComponentChildren;
}

export const sourceOf = (sources: Source[], route: Route): Source =>
  sources.find(({ table }) => table === route.get("of")) ?? sources[0];

export function FlameCard({ title, route, sources, side, before, tools, children }: Props) {
  const source = sourceOf(sources, route);
  const drawn = route.get("width") === "before" ? 0 : 1;
  const loaded = useLoaded(
    async () => ({
      source,
      profile: await (before ? loadComparison(source, [before, side], drawn) : loadProfile(source, side)),
    }),
    [source, side, before, drawn],
  );
  const { value } = loaded;
  const byShare = value ? isByShare(value.profile, value.source, side, route) : false;
  const allTools = (
    <>
      {sources.length > 1 && (
        <Segments
          label="Source"
          value={source.table}
          options={sources.map(({ table, name }) => [table, name])}
          onChange={(of) => select({ ...NO_PLACE, of })}
        />
      )}
      {tools}
      <Search label="Find functions" value={route.get("find")} onInput={(find) => adjust({ find })} />
    </>
  );
  const mode = route.get("mode");
  return (
    <Card title={title} about={value && aboutOf(value.profile, value.source, byShare)} tools={allTools} class="flame">
      {children}
      <Await loaded={loaded}>
        {({ profile }) => (
          <>
            <CutBanner cut={profile.cut} />
            {before && !profile.compared && !loaded.pending && (
              <p class="banner">One of the two has nothing of this kind, so nothing is compared.</p>
            )}
            <ComparisonTools profile={profile} byShare={byShare} route={route} />
            {mode === "around" ? (
              <Around profile={profile} byShare={byShare} route={route} />
            ) : (
              <Whole profile={profile} byShare={byShare} route={route} turn={mode === "inverted" ? mode : "down"} />
            )}
          </>
        )}
      </Await>
    </Card>
  );
}
