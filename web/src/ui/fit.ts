// Cuts names to the room that they have, and keeps the parts that tell them apart.

/** The width of a text in pixels. */
export type Measure = (text: string) => number;

const measurers = new Map<string, Measure>();

/** In the page's font. Tables give all digits one width, so each counts as the widest. */
export function measurer(size: number, weight = 400): Measure {
  const font = `${weight} ${size}px`;
  let measure = measurers.get(font);
  if (!measure) {
    const pen = document.createElement("canvas").getContext("2d");
    if (pen) pen.font = `${font} ${getComputedStyle(document.documentElement).fontFamily}`;
    const widthOf = (letter: string) => pen?.measureText(letter).width ?? size;
    const digits = Array.from({ length: 10 }, (_, digit) => String(digit));
    const widths = new Map(digits.map((digit) => [digit, Math.max(...digits.map(widthOf))]));
    measure = (text) => {
      let sum = 0;
      for (const letter of text) sum += widths.get(letter) ?? widths.set(letter, widthOf(letter)).get(letter) ?? 0;
      return sum;
    };
    measurers.set(font, measure);
  }
  return measure;
}

/** Between the cells of a label. With more of them than this, it is cut as one. */
const JOINT = " · ";
const MOST_CELLS = 5;
/** Of each name, so many stretches at most are kept. */
const MOST_STRETCHES = 3;
/** Cuts that differ only in their last few letters look alike. */
const FAINT = 3;
/** How far before a difference a stretch may start, to start with a word. */
const LONGEST_LEAD = 8;

/** A name's letters, from the end that matters most: the last of a path, and the first of any other. */
interface Reading {
  letters: string[];
  isBackwards: boolean;
  /** Where each of the stretches that are kept starts. */
  starts: number[];
}

/** Of calls or of files. Its end says most. */
export const isPath = (name: string): boolean => / › |^\S*[/\\]/.test(name);

function readingOf(name: string): Reading {
  const isBackwards = isPath(name);
  const letters = Array.from(name);
  return { letters: isBackwards ? letters.reverse() : letters, isBackwards, starts: [0] };
}

/** The last stretch gets the most room. */
function cut({ letters, starts }: Reading, room: number, measure: Measure): string[] {
  const kept: string[] = [];
  const dots = measure("…");
  const fitting = (from: number, width: number) => {
    while (from < letters.length && (width -= measure(letters[from])) >= 0) from++;
    return from;
  };
  let at = 0;
  for (const [i, start] of starts.entries()) {
    // Room that the rest does not need shows more of what leads up to it.
    let from = Math.max(at, start);
    if (i === starts.length - 1)
      while (from > at && fitting(from - 1, room - (from - 1 > at ? dots : 0)) === letters.length) from--;
    if (from > at) kept.push("…");
    room -= from > at ? dots : 0;
    const share = i === starts.length - 1 ? room : (room / (starts.length - i)) * 0.8;
    at = fitting(from, share) === letters.length ? letters.length : fitting(from, share - dots);
    const stretch = letters.slice(from, at);
    kept.push(...stretch);
    room -= measure(stretch.join(""));
  }
  return at < letters.length ? [...kept, "…"] : kept;
}

/** Where the word starts in which they first differ. */
function partingOf([{ letters }, ...others]: Reading[]): number {
  let at = 0;
  while (at < letters.length && others.every((other) => other.letters[at] === letters[at])) at++;
  let start = at;
  while (start > Math.max(0, at - LONGEST_LEAD) && /[\p{L}\d]/u.test(letters[start - 1])) start--;
  return start;
}

/** Names that would look alike when cut lose their middles instead. */
function fitWhole(names: string[], room: number, measure: Measure): string[] {
  const long = new Map(
    [...new Set(names)].filter((name) => measure(name) > room).map((name) => [name, readingOf(name)]),
  );
  for (let round = 1; round < MOST_STRETCHES; round++) {
    const alike = new Map<string, Reading[]>();
    for (const reading of long.values()) {
      const kept = cut(reading, room, measure);
      const look = (kept.at(-1) === "…" ? kept.slice(0, -1 - FAINT) : kept).join("");
      alike.set(look, [...(alike.get(look) ?? []), reading]);
    }
    for (const group of alike.values()) {
      const parting = group.length > 1 ? partingOf(group) : 0;
      for (const { starts } of group) if (parting > Math.max(...starts)) starts.push(parting);
    }
  }
  return names.map((name) => {
    const reading = long.get(name);
    if (!reading) return name;
    const kept = cut(reading, room, measure);
    return (reading.isBackwards ? kept.reverse() : kept).join("");
  });
}

/** The width to which the longest are cut, so that all fit. */
function levelOf(widths: number[], room: number): number {
  for (const [i, width] of [...widths].sort((a, b) => a - b).entries()) {
    if (width * (widths.length - i) > room) return Math.floor(room / (widths.length - i));
    room -= width;
  }
  return Infinity;
}

/** Each name, or as much of it as fits. Of one that joins several cells, the longest cells give way. */
export function fitNames(names: string[], room: number, measure: Measure): string[] {
  const cells = names
    .map((name) => name.split(JOINT))
    .map((own) => (own.length > MOST_CELLS ? [own.join(JOINT)] : own));
  const fitted = new Map<string, string[]>();
  return cells.map((own, row) => {
    const level = levelOf(own.map(measure), room - measure(JOINT) * (own.length - 1));
    if (level === Infinity) return names[row];
    const fit = (place: number) => {
      const key = `${place} ${level}`;
      if (!fitted.has(key))
        fitted.set(
          key,
          fitWhole(
            cells.map((each) => each.at(place) ?? ""),
            level,
            measure,
          ),
        );
      return fitted.get(key)?.[row];
    };
    return own.map((_, place) => fit(place)).join(JOINT);
  });
}
