// The box that finds spans by name, and steps through them.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { nameTest } from "../data/tracks";
import { count, counted } from "../format";
import { adjust, type Route } from "../route";
import { messageOf } from "../ui/hooks";
import { Search } from "../ui/parts";
import { spanAddress, spanIn, type SpanKey } from "./address";
import type { Shown } from "./rows";
import { findNext, type Found } from "./spans";
import type { Stage } from "./stage";

interface FinderProps {
  route: Route;
  workers: Shown[];
  stage?: Stage;
  onGo: (span: SpanKey) => void;
}

export function Finder({ route, workers, stage, onGo }: FinderProps) {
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
