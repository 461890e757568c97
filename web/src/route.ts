// The address holds the view and what is selected in it, as "#view?key=value", so that links and Back work.
import { useLayoutEffect, useState } from "preact/hooks";

export type Changes = Record<string, string | number | boolean | string[] | undefined>;

/** What stays when the view changes. */
const LASTING = ["run", "worker"];

export class Route {
  readonly view: string;
  private readonly params: URLSearchParams;

  constructor(hash: string) {
    const [view, ...query] = hash.replace(/^#/, "").split("?");
    this.view = view;
    this.params = new URLSearchParams(query.join("?"));
  }

  get(key: string): string {
    return this.params.get(key) ?? "";
  }

  all(key: string): string[] {
    return this.params.getAll(key);
  }

  /** NaN if it is missing. */
  number(key: string): number {
    return this.get(key) ? Number(this.get(key)) : NaN;
  }

  /** The address with these changes. Empty and false values are left out. */
  with(changes: Changes, view = this.view): string {
    const params = new URLSearchParams(this.params);
    for (const [key, value] of Object.entries(changes)) {
      params.delete(key);
      for (const each of [value].flat()) if (each || each === 0) params.append(key, each === true ? "1" : String(each));
    }
    const query = params.toString();
    return `#${view}${query && "?"}${query}`;
  }

  /** The address of a view, afresh but for the run and the worker. */
  to(view: string, changes: Changes = {}): string {
    return new Route("").with({ ...Object.fromEntries(LASTING.map((key) => [key, this.get(key)])), ...changes }, view);
  }
}

// It is kept here too, as a page in a sandboxed frame may not change its address.
let current = new Route(location.hash);
const listeners = new Set<(route: Route) => void>();

function announce(hash: string) {
  current = new Route(hash);
  for (const listener of listeners) listener(current);
}

const newEntry = () => Math.random().toString(36).slice(2);

function write(how: "pushState" | "replaceState", entry: string, hash: string): string {
  try {
    history[how]({ entry }, "", location.href.split("#")[0] + hash);
  } catch {
    // The view still changes.
  }
  return entry;
}

/** Each entry of the history has a name, which it gets when the page is first on it. */
const entryHere = () =>
  (history.state as { entry?: string } | null)?.entry ?? write("replaceState", newEntry(), location.hash);

let entry = entryHere();
export const currentEntry = (): string => entry;

/** From one entry of the history to another. The old view is still in the document. */
export interface Move {
  left: string;
  from: Route;
  to: Route;
}

const followers: ((move: Move) => void)[] = [];
export const onMove = (follower: (move: Move) => void): void => void followers.push(follower);

function moveTo(next: string, hash: string) {
  const move = { left: entry, from: current, to: new Route(hash) };
  entry = next;
  for (const follower of followers) follower(move);
  announce(hash);
}

// Back, Forward, or an address that was typed.
addEventListener("popstate", () => moveTo(entryHere(), location.hash));

export function go(hash: string, replace = false): void {
  if (replace || hash === location.hash) {
    if (hash !== location.hash) write("replaceState", entry, hash);
    announce(hash);
  } else {
    moveTo(write("pushState", newEntry(), hash), hash);
  }
}

// In a notebook's frame a plain link would lead to the notebook's own address.
addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : undefined;
  if (!link?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link);
});

/** A step that Back undoes. */
export function select(changes: Changes): void {
  go(current.with(changes));
}

/** A change too small for Back, such as a letter typed or a pan. */
export function adjust(changes: Changes): void {
  go(current.with(changes), true);
}

export function useRoute(): Route {
  const [, setRoute] = useState(current);
  useLayoutEffect(() => {
    listeners.add(setRoute);
    setRoute(current);
    return () => void listeners.delete(setRoute);
  }, []);
  return current;
}
