// The timeline of some workers, with its tools. The address holds its window and selection.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Stretch } from "../data/scene";
import { nameTest } from "../data/tracks";
import { counted } from "../format";
import { adjust, type Route, select, useRoute } from "../route";
import { messageOf, useLoaded, useSize } from "../ui/hooks";
import { Problem, Search, Toggle } from "../ui/parts";
import { useTheme } from "../ui/theme";
import { listen } from "./gestures";
import type { Selected } from "./paint";
import { RangePanel, spanAddress, spanIn, SpanPanel } from "./panels";
import type { Shown } from "./rows";
import { Stage } from "./stage";

const ADDRESS_DELAY_MS = 200;

function stretchIn(route: Route, key: string): Stretch | undefined {
  const [from, to] = route.get(key).split("_").map(Number);
  return Number.isFinite(to - from) && to > from ? { from, to } : undefined;
}

export const stretchAddress = ({ from, to }: Stretch): string => `${Math.floor(from)}_${Math.ceil(to)}`;

/** The nearest match in any of the workers, going round at the end, and how many there are in all. */
async function findNext(workers: Shown[], text: string, time: number, backwards: boolean) {
  const search = async (from: number) => {
    const matches = await Promise.all(workers.map(({ tracks, offset }) => tracks.find(text, from - offset, backwards)));
    const found = matches.flatMap(({ nearest }, i) =>
      nearest
        ? [{ span: { ...nearest, worker: workers[i].name, name: "" }, at: nearest.start + workers[i].offset }]
        : [],
    );
    found.sort((a, b) => (backwards ? b.at - a.at : a.at - b.at));
    return { span: found.at(0)?.span, count: matches.reduce((sum, match) => sum + match.count, 0) };
  };
  const first = await search(time);
  return first.span || !first.count ? first : search(backwards ? 2 ** 52 : -(2 ** 52));
}

function useStage(onProblem: (message: string) => void) {
  const theme = useTheme();
  const [scroller, size] = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [height, setHeight] = useState(0);
  const [stage, setStage] = useState<Stage>();
  /** The window that the stage itself last put in the address. */
  const written = useRef<string>(undefined);
  useLayoutEffect(() => {
    if (!canvas.current || !scroller.current) return;
    let timer = 0;
    const onView = (view: Stretch) => {
      clearTimeout(timer);
      timer = window.setTimeout(() => adjust({ window: (written.current = stretchAddress(view)) }), ADDRESS_DELAY_MS);
    };
    const made = new Stage(canvas.current, scroller.current, theme, { onView, onHeight: setHeight, onProblem });
    const ending = new AbortController();
    const onSelect = (span: Selected | undefined) => select({ span: span && spanAddress(span), range: undefined });
    const onRange = (range: Stretch) => select({ range: stretchAddress(range), span: undefined });
    listen(made, { onSelect, onRange }, ending.signal);
    setStage(made);
    return () => {
      clearTimeout(timer);
      ending.abort();
      made.close();
    };
  }, []);
  useLayoutEffect(() => stage?.update({ ...size, theme }), [stage, size, theme]);
  return { stage, scroller, canvas, height, written, size };
}

export function Timeline({ workers, children }: { workers: Shown[]; children?: preact.ComponentChildren }) {
  const route = useRoute();
  const [problem, setProblem] = useState("");
  const [found, setFound] = useState<{ text: string; count: number }>();
  const { stage, scroller, canvas, height, written, size } = useStage(setProblem);
  const [text, allArrows] = [route.get("find"), Boolean(route.get("arrows"))];
  const range = useMemo(() => stretchIn(route, "range"), [route.get("range")]);
  const selected = useLoaded(() => spanIn(route, workers), [route.get("span"), workers]).value;
  const selectedWorker = workers.find(({ name }) => name === selected?.worker);
  const test = useMemo(() => (text ? nameTest(text) : undefined), [text]);

  useLayoutEffect(() => {
    setProblem("");
    stage?.show(workers);
    stage?.look(stretchIn(route, "window"));
  }, [stage, workers]);
  useLayoutEffect(() => {
    if (route.get("window") !== written.current) stage?.look(stretchIn(route, "window"));
    written.current = undefined;
  }, [route.get("window")]);
  useEffect(() => stage?.update({ selected, range, test, allArrows }), [stage, selected, range, test, allArrows]);

  const next = (backwards: boolean) => {
    if (!stage || !text) return;
    const { view } = stage.frame;
    const time =
      selected && selectedWorker ? selected.start + selectedWorker.offset : backwards ? view.to + 1 : view.from - 1;
    findNext(workers, text, time, backwards).then(
      ({ span, count }) => {
        setFound({ text, count });
        if (!span) return;
        select({ span: spanAddress(span), range: undefined });
        stage.reveal(span, false);
      },
      (error: unknown) => setProblem(messageOf(error)),
    );
  };

  return (
    <div class="timeline">
      <div class="tools">
        {children}
        <span class="spacer" />
        <span class="muted" role="status">
          {found?.text === text && `${counted(found.count, "span")} found`}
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
        <div class="segments">
          <button aria-label="Zoom out" onClick={() => stage?.zoom(2)}>
            −
          </button>
          <button aria-label="Zoom in" onClick={() => stage?.zoom(0.5)}>
            +
          </button>
          <button onClick={() => stage?.move()}>Fit</button>
        </div>
        <Toggle label="All arrows" on={allArrows} onChange={(arrows) => adjust({ arrows })} />
      </div>
      {problem && <Problem message={problem} />}
      <div class="stage" ref={scroller} onScroll={(event) => stage?.update({ scroll: event.currentTarget.scrollTop })}>
        <div style={{ height: `${Math.max(height, size.height)}px` }}>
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
        {selected && selectedWorker ? (
          <SpanPanel span={selected} worker={selectedWorker} onZoom={() => stage?.reveal(selected, true)} />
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
