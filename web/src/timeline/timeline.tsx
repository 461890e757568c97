// The timeline of some workers, with its tools. The address holds its window and selection.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { adjust, type Changes, type Route } from "../route";
import { messageOf } from "../ui/hooks";
import { Problem, Toggle } from "../ui/parts";
import { spanAddress, spanIn, type SpanKey, stretchIn } from "./address";
import { Finder } from "./finder";
import type { Call } from "./job";
import { RangePanel, SpanPanel } from "./panels";
import { useRetried } from "./retry";
import type { Shown } from "./rows";
import { longestIn, selectionAt, spanAt } from "./spans";
import type { Stage } from "./stage";
import "./timeline.css";
import { useStage } from "./use_stage";
import type { Ensemble } from "./workers";

export { stretchAddress } from "./address";

/** The span that the address names, by its place or as `show=NAME`. */
function useSelection(stage: Stage | undefined, workers: Shown[], route: Route) {
  /** The span to move to once it has been fetched. */
  const sought = useRef("");
  const selected = useRetried(async () => {
    const key = spanIn(route);
    const worker = workers.find(({ name }) => name === key?.worker);
    return key && worker && selectionAt(worker, key);
  }, [route.get("span"), workers]);
  const selection = selected.value;

  const [name, picked, window] = [route.get("show"), route.get("worker"), stretchIn(route, "window")];
  const searched = workers.filter((worker) => !picked || worker.name === picked);
  const shown = useRetried(
    async () => (name && searched.length ? { span: await longestIn(searched, name, window) } : undefined),
    [name, picked, workers],
  );
  useEffect(() => {
    if (!stage || !shown.value || shown.pending) return;
    const span = shown.value.span && spanAddress(shown.value.span);
    if (!span) stage.scrollToWorker(picked);
    else if (!window) sought.current = span;
    adjust({ show: undefined, span });
  }, [stage, shown.value]);

  useLayoutEffect(() => {
    stage?.update({ selection });
    if (!stage || !selection) return;
    const [{ span }, seen] = [selection, stretchIn(route, "down")];
    if (sought.current === spanAddress(span)) {
      sought.current = "";
      stage.reveal(span, "if needed");
    } else if (!seen) stage.reveal(span);
    // The link may come from a taller screen.
    else if (stage.liesIn(span, seen)) stage.scrollToSpan(span);
  }, [stage, selection]);
  return { selection, sought, isPending: selected.pending || shown.pending || Boolean(shown.value) };
}

export function Timeline({
  ensemble,
  route,
  children,
}: {
  ensemble: Ensemble;
  route: Route;
  children?: preact.ComponentChildren;
}) {
  const { workers, job } = ensemble;
  const [missed, setMissed] = useState("");
  const { stage, scroller, canvas, writer, problem } = useStage(route, ensemble, (leg) =>
    visit(leg.worker, (worker) =>
      longestIn([worker], leg.name, { from: leg.start, to: leg.start + leg.to - leg.from }),
    ),
  );
  const { selection, sought, isPending } = useSelection(stage, workers, route);
  const [allArrows, rankArrows] = [Boolean(route.get("arrows")), route.get("between") !== "off"];
  const range = useMemo(() => stretchIn(route, "range"), [route.get("range")]);
  const selectedWorker = workers.find(({ name }) => name === selection?.span.worker);
  useEffect(() => stage?.update({ range, allArrows, rankArrows }), [stage, range, allArrows, rankArrows]);

  const goTo = (span: SpanKey, changes: Changes = {}) => {
    const now = stage?.frame.selection?.span;
    if (now && spanAddress(now) === spanAddress(span)) stage.reveal(now, "if needed");
    else sought.current = spanAddress(span);
    writer.select({ span: spanAddress(span), range: undefined, ...changes });
  };
  /** Goes to a span of any worker, which joins those that are shown. */
  function visit(name: string, find: (worker: Shown) => Promise<SpanKey | undefined>) {
    const names = workers.map((worker) => worker.name);
    const changes = names.includes(name) ? {} : { with: [...names, name] };
    const go = async () => {
      const worker = await ensemble.reach(name);
      const span = worker && (await find(worker));
      setMissed(span ? "" : `This report does not have that part of ${name}.`);
      if (span) goTo(span, changes);
      else if (worker) writer.select(changes);
    };
    go().catch((error: unknown) => setMissed(messageOf(error)));
  }
  const visitCall = (call: Call) =>
    visit(call.worker, async (worker) => {
      const level = worker.tracks.layout.calls.at(call.number);
      return level && spanAt(worker, { ...level, start: call.start - worker.start });
    });
  useEffect(() => setMissed(""), [selection]);

  return (
    <div class="timeline" aria-busy={isPending}>
      <div class="tools">
        <div class="choices">
          {children}
          {workers.length > 1 && job.dependencies.length > 0 && (
            <Toggle label="Rank arrows" on={rankArrows} onChange={(on) => adjust({ between: !on && "off" })} />
          )}
          <Toggle label="All arrows" on={allArrows} onChange={(arrows) => adjust({ arrows })} />
        </div>
        <div class="moves">
          <Finder route={route} workers={workers} stage={stage} onGo={goTo} />
          <div class="segments">
            <button aria-label="Zoom out" onClick={() => stage?.zoom(2)}>
              −
            </button>
            <button aria-label="Zoom in" onClick={() => stage?.zoom(0.5)}>
              +
            </button>
            <button onClick={() => stage?.move()}>Fit</button>
          </div>
        </div>
      </div>
      <div class="troubles">
        {problem && <Problem message={`Part of the picture is missing. ${problem}`} />}
        {missed && <Problem message={missed} />}
      </div>
      <div class="stage" ref={scroller}>
        <div>
          <canvas
            ref={canvas}
            role="img"
            tabIndex={0}
            aria-busy="true"
            aria-label="Timeline. W and S zoom, A and D pan."
          />
        </div>
      </div>
      <div class="panel">
        {selection && selectedWorker ? (
          <SpanPanel
            selection={selection}
            worker={selectedWorker}
            onZoom={() => stage?.reveal(selection.span, "closely")}
            job={job}
            onGo={goTo}
            onCall={visitCall}
            onClose={() => writer.select({ span: undefined })}
          />
        ) : range ? (
          <RangePanel range={range} workers={workers} />
        ) : (
          <p class="muted small keys">
            Wheel or <kbd>W</kbd> <kbd>S</kbd> zooms · drag or <kbd>A</kbd> <kbd>D</kbd> pans · click a span for its
            arguments and arrows · drag on the ruler, or press <kbd>T</kbd>, for totals
          </p>
        )}
      </div>
    </div>
  );
}
