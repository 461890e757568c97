// What a change would gain: pick some work, and scale it with a slider.
import { useMemo } from "preact/hooks";
import { Bars } from "../charts/bars";
import { AXIS_MARGINS, FactorCurve } from "../charts/factor_curve";
import { marksSteps } from "../data/evidence";
import { isServed } from "../data/source";
import {
  commandOf,
  type Curve,
  curvesOf,
  isSameTarget,
  replay,
  type Replayed,
  stepAt,
  type Target,
} from "../data/whatif";
import { clamp, duration, greatest, share, shortName } from "../format";
import { adjust, type Route, select } from "../route";
import { fitNames, measurer } from "../ui/fit";
import { useLoaded, useSize } from "../ui/hooks";
import { Await, Card, Picker, Problem } from "../ui/parts";
import { SERIES } from "../ui/theme";
import type { ViewProps } from "./context";
import "../style/causes.css";

const CHANGES: Partial<Record<string, string>> = {
  op: "An op, label or kernel",
  work: "All work",
  host: "The host's work",
  device: "All kernels",
  network: "The network",
};
const FACTOR_STEPS = 20;

const LONGEST_TITLE = 100;
/** The share of a line of the list that its label has, as in causes.css, less the room between the cells. */
const [LABEL_SHARE, LABEL_MARGIN] = [0.62, 8];

function titleOf({ change, name, ranks }: Target, joint = " on ", most = Infinity): string {
  const whole = change === "op" ? shortName(name) : (CHANGES[change] ?? change);
  const what = whole.length > most ? `${whole.slice(0, most)}…` : whole;
  return ranks ? `${what}${joint}${/^\d+$/.test(ranks) ? "rank" : "ranks"} ${ranks}` : what;
}

const whatifAddress = (route: Route, { change, name, ranks }: Target, factor?: number): string =>
  route.to("whatif", { change, name, ranks, factor });

/** Under a server any change can be asked for. */
function TargetForm({ run, target }: ViewProps & { target: Target }) {
  const names = useLoaded(async () => {
    const tables = ["labels", "operators", "kernels"].filter((name) => run.has(name));
    const lists = await Promise.all(tables.map(async (name) => (await run.combined(name)).groups(["name"]).keys()));
    return [...new Set(lists.flatMap((list) => [...list].slice(0, 300)))];
  }, [run]).value;
  return (
    <div class="tools">
      <Picker
        label="Change"
        value={target.change}
        options={Object.entries(CHANGES) as [string, string][]}
        onChange={(change) => select({ ...target, change, name: change === "op" ? names?.at(0) : "" })}
      />
      {target.change === "op" && (
        <label class="picker">
          <span>Name</span>
          <input
            list="whatif-names"
            spellcheck={false}
            value={target.name}
            onChange={(event) => select({ ...target, name: event.currentTarget.value.trim() })}
          />
          <datalist id="whatif-names">
            {names?.map((name) => (
              <option value={name} />
            ))}
          </datalist>
        </label>
      )}
      {run.workerNames.length > 1 && (
        <label class="picker">
          <span>Ranks</span>
          <input
            placeholder="All, or such as 0-3,8"
            value={target.ranks}
            onChange={(event) => select({ ...target, ranks: event.currentTarget.value.trim() })}
          />
        </label>
      )}
    </div>
  );
}

interface OutcomeProps {
  beforeNs: number;
  afterNs: number;
  isRough: boolean;
  isOfStep: boolean;
}

function Outcome({ beforeNs, afterNs, isRough, isOfStep }: OutcomeProps) {
  const change = Math.abs(afterNs - beforeNs);
  return (
    <p class="outcome" role="status">
      {isOfStep ? "A step" : "The traced work"} takes {isRough && "about "}
      <b>{duration(afterNs)}</b>
      {change < beforeNs / 2000 ? (
        ", as measured."
      ) : (
        <>
          , not {duration(beforeNs)}: a {afterNs < beforeNs ? "gain" : "loss"} of{" "}
          <b class={afterNs < beforeNs ? "better" : "worse"}>{share(change / beforeNs)}</b>
        </>
      )}
    </p>
  );
}

function Limits({ replayed: { limits, trust } }: { replayed: Replayed }) {
  const bars = limits
    .slice(0, 6)
    .map(({ name, kind, worker, ns }) => ({
      label: `${shortName(name) || "Untraced code or a pause"} · ${kind}${worker && ` · mostly on ${worker}`}`,
      values: [ns],
    }));
  return (
    <Card title="What limits it after the change" about={`The longest parts of the replayed critical path. ${trust}`}>
      <Bars bars={bars} series={[{ name: "On the path", colour: SERIES[0] }]} format={duration} />
    </Card>
  );
}

function Choices({ curves, target, route }: ViewProps & { curves: Curve[]; target: Target }) {
  const gainOf = (curve: Curve) => 1 - stepAt(curve, 0) / stepAt(curve, 1);
  const [box, { width }] = useSize<HTMLDivElement>();
  const sorted = [...curves].sort((a, b) => gainOf(b) - gainOf(a));
  const labels = fitNames(
    sorted.map((curve) => titleOf(curve, " · ")),
    width ? width * LABEL_SHARE - LABEL_MARGIN : Infinity,
    measurer(13, 600),
  );
  return (
    <Card
      title="The most that each could gain"
      about="If it took no time at all. An op counts with all that it runs, on the host and on the device, so the gains overlap. Pick one."
    >
      <div ref={box} class="bars choices">
        {sorted.map((curve, place) => (
          <a
            href={whatifAddress(route, curve, route.number("factor"))}
            aria-current={isSameTarget(curve, target) || undefined}
          >
            <span class="label" title={titleOf(curve)}>
              {labels[place]}
            </span>
            <span class="track">
              <i style={{ width: `${100 * Math.max(gainOf(curve), 0)}%`, background: SERIES[0] }} />
            </span>
            <span class="figure">{share(Math.max(gainOf(curve), 0))}</span>
          </a>
        ))}
      </div>
    </Card>
  );
}

function Slider({ factor }: { factor: number }) {
  return (
    <label class="slider" style={{ margin: AXIS_MARGINS }}>
      <input
        type="range"
        aria-label="Factor"
        aria-valuetext={`${factor} times as long`}
        min="0"
        max="2"
        step={1 / FACTOR_STEPS}
        value={factor}
        onInput={(event) => adjust({ factor: event.currentTarget.value })}
      />
      <span>
        It takes <b>{factor ? `${factor} times as long` : "no time"}</b>
      </span>
    </label>
  );
}

function Scaled({ curves, isOfStep, ...props }: ViewProps & { curves: Curve[]; isOfStep: boolean }) {
  const { run, route } = props;
  const { change, name, ranks } = Object.hasOwn(CHANGES, route.get("change"))
    ? { change: route.get("change"), name: route.get("name"), ranks: route.get("ranks") }
    : (curves.find(({ finding }) => finding && finding === route.get("finding")) ?? curves[0]);
  const target = { change, name: change === "op" ? name : "", ranks };
  const asked = Number.isNaN(route.number("factor")) ? 0.5 : route.number("factor");
  const factor = Math.round(clamp(asked, 0, 2) * FACTOR_STEPS) / FACTOR_STEPS;
  const curve = curves.find((each) => isSameTarget(each, target));
  const measuredNs = stepAt(curves[0], 1);
  // A change that has no curve gets one as the slider moves.
  const seen = useMemo(() => new Map([[1, measuredNs]]), [curves, change, name, ranks]);
  const live = useLoaded(async () => {
    const replayed = isServed ? await replay(run, target, factor) : undefined;
    if (replayed) seen.set(factor, replayed.afterNs);
    return replayed;
  }, [seen, factor]);
  const cycles = greatest(run.workers.column("cycle")?.cells ?? []);
  const afterNs = seen.get(factor) ?? (curve && stepAt(curve, factor));
  const isRough = !seen.has(factor) && !curve?.points.some(([each]) => each === factor);
  return (
    <div class="whatif" aria-busy={live.pending}>
      <div>
        <Card title={titleOf(target, " on ", LONGEST_TITLE)}>
          {isServed && <TargetForm {...props} target={target} />}
          {live.error !== undefined && <Problem message={live.error} />}
          {afterNs !== undefined ? (
            <Outcome beforeNs={measuredNs} afterNs={afterNs} isRough={isRough} isOfStep={isOfStep} />
          ) : isServed ? (
            <p class="outcome muted">{live.pending && "Replaying…"}</p>
          ) : (
            <p class="banner">
              This file has curves only for the changes in its list. The command below, and <code>tracelode serve</code>
              , replay any change.
            </p>
          )}
          {(isServed || curve) && (
            <>
              <FactorCurve
                points={curve?.points ?? [...seen].sort(([a], [b]) => a - b)}
                mark={afterNs === undefined ? undefined : [factor, afterNs]}
                measuredNs={measuredNs}
              />
              <Slider factor={factor} />
            </>
          )}
          <p class="muted small command">
            {cycles > 1 && `The figures are over all ${cycles} recording cycles. `}
            It replays this change alone, without the findings' fixes. This is a prediction: make the change, record
            again, and check with <code>tracelode diff</code>. In a terminal: <code>{commandOf(target, factor)}</code>
          </p>
        </Card>
        {live.value && <Limits replayed={live.value} />}
      </div>
      <Choices {...props} curves={curves} target={target} />
    </div>
  );
}

export function Whatif(props: ViewProps) {
  const { run } = props;
  const loaded = useLoaded(
    async () => ({ curves: curvesOf(await run.rows("whatif_curves")), isOfStep: await marksSteps(run) }),
    [run],
  );
  return <Await loaded={loaded}>{(data) => <Scaled {...props} {...data} />}</Await>;
}
