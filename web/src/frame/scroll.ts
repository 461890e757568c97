// Back, Forward and a reload return to where the reader had scrolled. The browser does that only for the document, and
// here it is the view that scrolls, and the tables and graphs in it.
import { currentEntry, type Move, onMove } from "../route";

/** The timeline keeps its own place, in the address. */
const SCROLLERS = ["main", "main .grid", "main .scrolls", "main .figures"];
const STORED = "tracelode-scroll";
const MOST_STORED = 100;
/** How many frames a view that is not loading gets to grow, and for how many the places must then hold. */
const [PATIENT_FRAMES, STEADY_FRAMES] = [20, 2];

type Place = [selector: string, index: number, left: number, top: number];

function stored(): [string, Place[]][] {
  try {
    return JSON.parse(sessionStorage.getItem(STORED) ?? "[]") as [string, Place[]][];
  } catch {
    return []; // a sandboxed frame has no storage
  }
}

/** By entry of the history. */
const places = new Map(stored());
/** The frame that is requested while places are being restored, or else 0. */
let restoring = 0;

function stopRestoring() {
  cancelAnimationFrame(restoring);
  restoring = 0;
}

function remember(entry: string) {
  if (restoring) return;
  const now = SCROLLERS.flatMap((selector) =>
    [...document.querySelectorAll(selector)].map((box, i): Place => [selector, i, box.scrollLeft, box.scrollTop]),
  );
  places.delete(entry);
  places.set(entry, now);
}

/** Returns whether it was there already. */
function scrollTo([selector, index, left, top]: Place): boolean {
  const box = document.querySelectorAll(selector).item(index) as Element | null;
  if (!box) return false;
  const isThere = Math.abs(box.scrollLeft - left) < 1 && Math.abs(box.scrollTop - top) < 1;
  if (!isThere) box.scrollTo(left, top);
  return isThere;
}

/** It goes on for as long as anything is loading, since a view has its height only then. */
function restore(entry: string) {
  const wanted = places.get(entry);
  let [calm, steady] = [0, 0];
  const step = () => {
    calm = document.querySelector("main > *") && !document.querySelector('[aria-busy="true"]') ? calm + 1 : 0;
    steady = wanted?.map(scrollTo).every(Boolean) && calm ? steady + 1 : 0;
    restoring = steady < STEADY_FRAMES && calm < PATIENT_FRAMES ? requestAnimationFrame(step) : 0;
  };
  if (wanted) restoring = requestAnimationFrame(step);
}

function follow({ left, from, to }: Move) {
  remember(left);
  stopRestoring();
  if (from.view !== to.view || ["run", "table"].some((key) => from.get(key) !== to.get(key)))
    document.querySelector("main")?.scrollTo(0, 0);
  if (currentEntry() !== left) restore(currentEntry());
}

function store() {
  remember(currentEntry());
  try {
    sessionStorage.setItem(STORED, JSON.stringify([...places].slice(-MOST_STORED)));
  } catch {
    // A reload then starts at the top.
  }
}

/** Keys with Alt or Meta may be Back itself. */
function onKey(event: KeyboardEvent) {
  if (!event.altKey && !event.metaKey) stopRestoring();
}

export function keepScrollPlaces(): void {
  onMove(follow);
  addEventListener("pagehide", store);
  // The reader comes first.
  for (const event of ["wheel", "pointerdown"])
    addEventListener(event, stopRestoring, { capture: true, passive: true });
  addEventListener("keydown", onKey, true);
  restore(currentEntry());
}
