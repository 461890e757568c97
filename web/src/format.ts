// Figures and names for people.
import { blankName } from "./data/meaning";
import type { Column, ColumnType, Table } from "./data/table";

/** As C's printf, which rounds a tie to the even digit, so that the page has the terminal's figures. */
function fixed(value: number, decimals: number): string {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return (isTie ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

function scaled(value: number, units: string[]): string {
  let place = 0;
  for (; Math.abs(value) >= 999.5 && place + 1 < units.length; place++) value /= 1000;
  const size = Math.abs(value);
  const decimals = (!place && Number.isInteger(value)) || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${fixed(value, decimals)} ${units[place]}`.trim();
}

export function duration(ns: number): string {
  if (Math.abs(ns) >= 999.5e9) return Math.abs(ns) < 7200e9 ? scaled(ns / 60e9, ["min"]) : scaled(ns / 3600e9, ["h"]);
  return ns ? scaled(ns, ["ns", "µs", "ms", "s"]) : "0";
}

export const bytes = (size: number): string => scaled(size, ["B", "kB", "MB", "GB", "TB", "PB"]);
export const roughCount = (value: number): string => scaled(value, ["", "k", "M", "G", "T", "P"]);
const grouped = new Intl.NumberFormat("en-US");
export const count = (value: number): string => grouped.format(Math.round(value));
export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
/** By way of hundredths of a percent, in which tables hold a share. */
export const share = (fraction: number): string => `${fixed(Math.round(fraction * 1e4) / 100, 1)}%`;
export const signed = (text: string, value: number): string => (value > 0 ? `+${text}` : text.replace("-", "−"));

export function real(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e7) return roughCount(value);
  if (size >= 999.5) return count(value);
  return size && size < 1e-4 ? value.toExponential(1) : String(Number(value.toPrecision(4)));
}

/** An instant, with as many digits as tell it from one that is `step` away. */
export function instant(ns: number, step: number): string {
  const [unit, name] = (
    [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "µs"],
    ] as const
  ).find(([unit]) => Math.abs(ns) >= unit) ?? [1, "ns"];
  const decimals = Math.max(0, Math.min(9, Math.ceil(Math.log10(unit / Math.max(step, 1)) - 1e-9)));
  return ns ? `${(ns / unit).toFixed(decimals)} ${name}` : "0";
}

export type Format = (value: number) => string;

export function formatOf(type: ColumnType): Format {
  if (type === "duration") return duration;
  if (type === "time") return (ns) => instant(ns, Math.abs(ns) / 1e4);
  if (type === "bytes") return bytes;
  if (type === "percent") return (hundredths) => share(hundredths / 1e4);
  return type === "real" ? real : type === "count" ? count : String;
}

/** For the weights of stack samples. */
export const formatOfUnit = (unit: string): Format => (unit === "ns" ? duration : unit === "bytes" ? bytes : count);

/** For an axis, whose ticks are round: "2 ms" rather than "2.00 ms", and "1,000 s" rather than "16.7 min". */
export function tickText(format: Format, value: number): string {
  if (format === duration && value >= 1e12) return `${count(value / 1e9)} s`;
  return format(value)
    .replace(/(\.\d*?)0+(?!\d)/, "$1")
    .replace(/\.(?!\d)/, "");
}

const DEEPEST_SHOWN = 40;

export function cellText(table: Table, column: Column, row: number): string {
  const cell = column.cells[row];
  if (Number.isNaN(cell)) return blankName(table, column) ?? "–";
  if (column.type === "path") return table.pathNames(cell, DEEPEST_SHOWN).join(" › ");
  if (column.type === "flag") return cell ? "yes" : "no";
  return ["text", "date", "label"].includes(column.type) ? table.exact(column, row) : formatOf(column.type)(cell);
}

/** As `cellText`, with long C++ names made short. Of a path it has the last `most` names. */
export function shownText(table: Table, column: Column, row: number, most = DEEPEST_SHOWN): string {
  const cell = column.cells[row];
  return column.type === "path" && !Number.isNaN(cell)
    ? table.pathNames(cell, most).map(shortName).join(" › ")
    : shortName(cellText(table, column, row));
}

/** What goes before a cell that would say nothing alone, as in "stream 7". */
export function prefixOf({ name, type }: Column): string {
  if (name === "process_group") return "group ";
  return ["label", "number", "count"].includes(type) ? `${name.replaceAll("_", " ")} ` : "";
}

const WORDS: Record<string, string | undefined> = {
  gpu: "GPU",
  cpu: "CPU",
  sm: "SM",
  hlo: "HLO",
  pet: "PET",
  pets: "PETs",
  mpi: "MPI",
  io: "I/O",
  gbps: "GB/s",
  tflops: "TFLOP/s",
  dataloader: "data loader",
};

/** "host_self_ns" is "Host self". */
export function heading(name: string): string {
  if (name === "cpu_ns") return "Host ops"; // as the summary calls it
  const words = name.replace(/_ns$/, "").replace(/_pct$/, " %").split("_");
  const text = words.map((word) => (Object.hasOwn(WORDS, word) ? WORDS[word] : word)).join(" ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A long C++ name without its return type, parameters and namespaces, and with only the outer template arguments. */
export function shortName(name: string): string {
  if (name.length <= 48 || !/^void |::.*[<(]/.test(name)) return name;
  let plain = "";
  let [angles, parens] = [0, 0];
  for (const letter of name.slice(0, 4000).replace(/^void |\(anonymous namespace\)::/g, "")) {
    if (letter === "(" || letter === "{") parens++;
    if (letter === ">" && !parens) angles--;
    if (!parens && angles < 2) plain += letter;
    if (letter === "<" && !parens) angles++;
    if (letter === ")" || letter === "}") parens--;
  }
  return (
    plain
      .replace(/::operator( const)?(?![\w<])|::(?=::|[,> ]|$)/g, "")
      .replace(/::(?=::|[,> ]|$)|(\w+::)+(?=\w)/g, "")
      .replaceAll("<>", "")
      .replace(/ >/g, ">")
      .trim() || name
  );
}

/** For each name, a word of it that tells it from the others with the same short name; empty if there are none. */
export function tellingWords(names: string[]): string[] {
  const alike = new Map<string, Set<string>>();
  const shorts = names.map(shortName);
  names.forEach((name, i) => alike.set(shorts[i], (alike.get(shorts[i]) ?? new Set<string>()).add(name)));
  const wordsOf = (name: string) => new Set(name.match(/\w+/g));
  return names.map((name, i) => {
    const others = [...(alike.get(shorts[i]) ?? [])].filter((other) => other !== name).map(wordsOf);
    if (!others.length) return "";
    const words = [...wordsOf(name)];
    const sharers = words.map((word) => others.filter((other) => other.has(word)).length);
    const fewest = least(sharers, others.length - 1);
    const rare = words.filter((_, at) => sharers[at] === fewest);
    // The innermost functor comes last, and the short words after it are C++'s own.
    return rare.filter((word) => word.length > "operator".length).at(-1) ?? rare.at(0) ?? "";
  });
}

/** As `shownText` for each of these rows, with a word more where short names would be the same. */
export function shownTexts(table: Table, column: Column, rows: number[]): string[] {
  const words = column.type === "text" ? tellingWords(rows.map((row) => table.exact(column, row))) : [];
  return rows.map((row, i) => shownText(table, column, row) + (words[i] ? ` · ${words[i]}` : ""));
}

/** Round values between the two, about `wanted` of them. */
export function ticks(low: number, high: number, wanted: number): number[] {
  const rough = (high - low) / Math.max(wanted, 1);
  if (!(rough > 0) || !Number.isFinite(rough)) return [];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

export const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(value, most));

/** Of the values that are not NaN; Math.max cannot take many. */
export function greatest(values: Iterable<number>, atLeast = -Infinity): number {
  for (const value of values) if (value > atLeast) atLeast = value;
  return atLeast;
}

export function least(values: Iterable<number>, atMost = Infinity): number {
  for (const value of values) if (value < atMost) atMost = value;
  return atMost;
}
