// What qualifies the figures, above every view: the terminal's warnings, the gravest first.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Caveat, CAVEAT_LEVELS, type Index, type Run } from "../data/run";
import type { Route } from "../route";
import "../style/caveats.css";
import { useSize } from "../ui/hooks";
import { Prose } from "../ui/parts";
import { tableAddress } from "./context";

export const isWarning = ({ level }: Caveat): boolean => level !== "note";

/** The style sheet decides how much is in sight until it is opened. `linkTo` gives the address of a table. */
export function CaveatList({ caveats, linkTo }: { caveats: Caveat[]; linkTo?: (table: string) => string | undefined }) {
  const [isOpen, setOpen] = useState(false);
  const [hidden, setHidden] = useState({ count: 0, isCut: false });
  const [box] = useSize<HTMLElement>(); // so that a change of size renders it again
  const list = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    const items = [...(list.current?.children ?? [])];
    const count = items.filter((item) => !item.clientHeight).length;
    const isCut = items.some((item) => item.scrollHeight > item.clientHeight + 1);
    if (count !== hidden.count || isCut !== hidden.isCut) setHidden({ count, isCut });
  });
  const sorted = [...caveats].sort((a, b) => CAVEAT_LEVELS.indexOf(a.level) - CAVEAT_LEVELS.indexOf(b.level));
  return (
    <aside
      ref={box}
      class={`caveats ${caveats.some(isWarning) ? "warns" : ""} ${isOpen ? "open" : ""}`}
      aria-label="What qualifies the figures"
    >
      <ul ref={list} tabIndex={isOpen ? 0 : undefined}>
        {sorted.map(({ level, text, about, table }) => {
          const href = table ? linkTo?.(table) : undefined;
          return (
            <li class={level}>
              {about && <b>{about} · </b>}
              <span>
                <Prose text={text} />
              </span>
              {href && " "}
              {href && <a href={href}>See the {table.replaceAll("_", " ")}</a>}
            </li>
          );
        })}
      </ul>
      {(isOpen || hidden.count > 0 || hidden.isCut) && (
        <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          {isOpen ? "Less" : hidden.count ? `${hidden.count} more` : "More"}
        </button>
      )}
    </aside>
  );
}

/** Those of the whole page and those of the run, whichever worker is picked. */
export function Caveats({ index, run, route }: { index: Index; run: Run; route: Route }) {
  const own = new Map(run.caveats.map((caveat) => [caveat.text, caveat]));
  // A page that compares runs has the warnings of all of them, each under its run's name.
  const isOwn = ({ about, text }: Caveat) => about === run.listed.name && own.has(text);
  const shared = new Set(index.caveats.filter(isOwn).map(({ text }) => text));
  const caveats = [
    ...index.caveats.map((each) => (isOwn(each) ? { ...each, table: own.get(each.text)?.table ?? "" } : each)),
    ...run.caveats.filter(({ text }) => !shared.has(text)),
  ];
  // The curves have the notes of the replay, but tell nothing more about them.
  const linkTo = (table: string) =>
    run.has(table) && table !== "whatif_curves" ? tableAddress(route, table, { worker: "" }) : undefined;
  return caveats.length ? <CaveatList caveats={caveats} linkTo={linkTo} /> : null;
}
