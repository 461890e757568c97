// Ties a stage to the address: its window, its folds and how far down it is scrolled.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { adjust, type Changes, type Route, select } from "../route";
import { useSize } from "../ui/hooks";
import { useTheme } from "../ui/theme";
import { foldsAddress, foldsIn, spanAddress, stretchAddress, stretchIn } from "./address";
import { listen } from "./gestures";
import type { Leg } from "./job";
import { Stage } from "./stage";
import type { Ensemble } from "./workers";

const ADDRESS_DELAY_MS = 200;

/** Puts moves in the address once they pause, as browsers limit how often it may change. */
class AddressWriter {
  private waiting: Record<string, string> = {};
  private readonly written = new Map<string, string>();
  private timer = 0;

  later(key: string, value: string) {
    this.waiting[key] = value;
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.flush(), ADDRESS_DELAY_MS);
  }

  flush(changes: Changes = {}) {
    for (const [key, value] of Object.entries(this.waiting)) this.written.set(key, value);
    adjust({ ...this.waiting, ...changes });
    this.forget();
  }

  forget() {
    clearTimeout(this.timer);
    this.waiting = {};
  }

  /** A step that Back undoes, to where the stage is now. */
  select(changes: Changes) {
    this.flush();
    select(changes);
  }

  /** Whether the key has changed by other means, such as Back or a link. */
  isNews(route: Route, key: string): boolean {
    const isOwn = this.written.get(key) === route.get(key);
    this.written.delete(key);
    if (!isOwn) this.forget();
    return !isOwn;
  }
}

export function useStage(route: Route, { workers, job }: Ensemble, onLeg: (leg: Leg) => void) {
  const theme = useTheme();
  const [scroller, size] = useSize<HTMLDivElement>();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [stage, setStage] = useState<Stage>();
  const [problem, setProblem] = useState("");
  const writer = useMemo(() => new AddressWriter(), []);
  const latestOnLeg = useRef(onLeg);
  latestOnLeg.current = onLeg;

  useLayoutEffect(() => {
    if (!canvas.current || !scroller.current) return;
    const element = scroller.current;
    const made: Stage = new Stage(canvas.current, element, theme, {
      onView: (view) => writer.later("window", stretchAddress(view)),
      onFolds: (folds) => {
        writer.later("down", stretchAddress(made.rowsSeen()));
        writer.flush(foldsAddress(folds));
      },
      onProblem: setProblem,
    });
    const ending = new AbortController();
    listen(
      made,
      {
        onSelect: (span) => writer.select({ span: span && spanAddress(span), range: undefined }),
        onRange: (range) => writer.select({ range: stretchAddress(range), span: undefined }),
        onLeg: (leg) => latestOnLeg.current(leg),
      },
      ending.signal,
    );
    element.onscroll = () => {
      made.update({ scroll: element.scrollTop });
      writer.later("down", stretchAddress(made.rowsSeen()));
    };
    setStage(made);
    return () => {
      element.onscroll = null;
      writer.forget();
      ending.abort();
      made.close();
    };
  }, []);

  const look = () => stage?.look(stretchIn(route, "window"));
  const scroll = () => stage?.scrollTo(stretchIn(route, "down")?.from ?? 0);
  useLayoutEffect(() => stage?.update({ theme }), [stage, theme]);
  useLayoutEffect(() => stage?.resize(size.width, size.height), [stage, size]);
  useLayoutEffect(() => stage?.layOut(foldsIn(route)), [stage, JSON.stringify([...foldsIn(route)])]);
  useLayoutEffect(() => {
    stage?.show(workers, job);
    look();
    scroll();
  }, [stage, workers]);
  useLayoutEffect(() => {
    if (writer.isNews(route, "window")) look();
  }, [route.get("window")]);
  useLayoutEffect(() => {
    if (writer.isNews(route, "down")) scroll();
  }, [route.get("down")]);
  return { stage, scroller, canvas, writer, problem };
}
