// The timeline of some workers, with its tools. The address holds its window and selection.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { nameTest } from "../data/tracks";
import { count, counted } from "../format";
import { adjust, useRoute } from "../route";
import { messageOf } from "../ui/hooks";
import { Problem, Search, Toggle } from "../ui/parts";
import { spanAddress, spanIn, type SpanKey, stretchIn } from "./address";
import { RangePanel, SpanPanel } from "./panels";
import { useRetried } from "./retry";
import type { Shown } from "./rows";
import { findNext, type Found, longestIn, selectionAt } from "./spans";
import type { Stage } from "./stage";
import "./timeline.css";
import { useStage } from "./use_stage";

export { stretchAddress } from "./address";

/** The span that the address names, by its place or as `show=NAME`. */
function useSelection(stage: Stage | undefined, workers: Shown[]) {
  const route = useRoute();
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

function Finder({ workers, stage, onGo }: { workers: Shown[]; stage?: Stage; onGo: (span: SpanKey) => void }) {
  const route = useRoute();
  const text = route.get("find");
  const [found, setFound] = useState<Found & { text: string; workers: Shown[] }>();
  const [problem, setProblem] = useState("");
  // Each search starts where the one before ends, however fast the key is pressed.
  const searches = useRef(Promise.resolve());
  const latest = useRef<SpanKey>(undefined);
  useLayoutEffect(() => void (latest.current = spanIn(route)), [route.get("span")]);
  const test = useMemo(() => (text ? nameTest(text) : undefined), [text]);
  useEffect(() => stage?.update({ test }), [stage, test]);

  const search = async (backwards: boolean) => {
    if (!stage || !text) return;
    const { view } = stage.frame;
    const span = workers.some(({ name }) => name === latest.current?.worker) ? latest.current : undefined;
    const match = await findNext(workers, text, span ?? (backwards ? view.to + 1 : view.from), backwards);
    setFound({ ...match, text, workers });
    setProblem("");
    if (match.span) onGo((latest.current = match.span));
  };
  const next = (backwards: boolean) => {
    searches.current = searches.current
      .then(() => search(backwards))
      .catch((error: unknown) => setProblem(messageOf(error)));
  };
  const status = () => {
    if (found?.text !== text || found.workers !== workers) return "";
    const isThere = found.span && spanAddress(found.span) === route.get("span");
    return isThere ? `${count(found.number)} of ${count(found.count)}` : `${counted(found.count, "span")} found`;
  };
  return (
    <div class="finder">
      <span class="muted" role="status">
        {problem || status()}
      </span>
      <Search label="Find spans" value={text} onEnter={next} onInput={(find) => adjust({ find })} />
      <div class="segments">
        <button aria-label="Previous match" disabled={!text} onClick={() => next(true)}>
          ‹
        </button>
        <button aria-label="Next match" disabled={!text} onClick={() => next(false)}>
          ›
        </button>
      </div>
    </div>
  );
}

export function Timeline({ workers, children }: { workers: Shown[]; children?: preact.ComponentChildren }) {
  const route = useRoute();
  const { stage, scroller, canvas, writer, problem } = useStage(route, workers);
  const { selection, sought, isPending } = useSelection(stage, workers);
  const allArrows = Boolean(route.get("arrows"));
  const range = useMemo(() => stretchIn(route, "range"), [route.get("range")]);
  const selectedWorker = workers.find(({ name }) => name === selection?.span.worker);
  useEffect(() => stage?.update({ range, allArrows }), [stage, range, allArrows]);

  const goTo = (span: SpanKey) => {
    const now = stage?.frame.selection?.span;
    if (now && spanAddress(now) === spanAddress(span)) stage.reveal(now, "if needed");
    else sought.current = spanAddress(span);
    writer.select({ span: spanAddress(span), range: undefined });
  };

  return (
    <div class="timeline" aria-busy={isPending}>
      <div class="tools">
        <div class="choices">
          {children}
          <Toggle label="All arrows" on={allArrows} onChange={(arrows) => adjust({ arrows })} />
        </div>
        <Finder workers={workers} stage={stage} onGo={goTo} />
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
      {problem && <Problem message={`Part of the picture is missing. ${problem}`} />}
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
            onGo={goTo}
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
