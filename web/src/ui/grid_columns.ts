// Which of a table's columns a grid shows, and how wide.
import { mergeWord } from "../data/meaning";
import { type Column, isText, type Table } from "../data/table";
import { cellText, formatOf, greatest, heading, shownTexts } from "../format";
import { measurer } from "./fit";

/** A query's columns keep the names that the reader wrote. */
export const headingOf = (table: Table, { name }: Column): string =>
  table.about.name === "query" ? name : heading(name);

/** Both sides of a cell, as in parts.css, and a little for rounding. The first column has more. */
const PADDING = 22;
const FIRST_PADDING = 30;
const SAMPLED_ROWS = 60;
/** A text gets this much before the grid scrolls sideways; on a phone, at most this share of the screen. */
const TEXT_WIDTH = 250;
const TEXT_SHARE = 0.5;

export const paddingOf = (place: number): number => (place ? PADDING : FIRST_PADDING);

/** Less those that tell a reader nothing. */
export function tellingColumns(table: Table): Column[] {
  const isDull = ({ name, cells }: Column) =>
    name === "run" ||
    cells.every(Number.isNaN) ||
    (name === "priority" && table.about.name !== "findings" && cells.every((cell) => cell === cells[0])) ||
    (name === "cycle" && cells.every((cell) => cell === 1)) ||
    (name === "worker" && table.about.name !== "workers" && cells.every((cell) => cell === cells[0]));
  const telling = table.columns.filter((column) => !isDull(column));
  return table.rowCount && telling.length && table.about.name !== "query" ? telling : table.columns;
}

/** The one that says what a row is, and so stays in sight. */
export const namingColumn = (columns: Column[]): Column | undefined =>
  columns.find(({ name, isKey }) => isKey && (name === "name" || name === "path")) ??
  columns.find((column) => column.isKey && isText(column) && column.name !== "worker") ??
  columns.at(0);

/** Among them is the widest of all the column's figures, as those of one sign and power of ten are written alike. */
function figureTexts(table: Table, column: Column): string[] {
  const { cells, type } = column;
  const largest = new Map<number, number>();
  cells.forEach((cell, row) => {
    const size = Math.floor(Math.log10(Math.abs(cell))) + (cell < 0 ? 0.5 : 0);
    const known = largest.get(size);
    if (known === undefined || Math.abs(cell) > Math.abs(cells[known])) largest.set(size, row);
  });
  return [...largest].flatMap(([size, row]) => [
    cellText(table, column, row),
    // A round one has fewer digits than its like.
    ...(type === "real" && Number.isFinite(size)
      ? [formatOf(type)(Math.sign(cells[row]) * 1.111 * 10 ** Math.floor(size))]
      : []),
  ]);
}

/** What each column needs to show all of its figures, or of a sample of its texts. */
export function wantedWidths(table: Table, columns: Column[]): number[] {
  const count = Math.min(table.rowCount, SAMPLED_ROWS);
  const sample = Array.from({ length: count }, (_, i) => [i, Math.floor((i * table.rowCount) / count)]).flat();
  return columns.map((column, place) => {
    const texts = shownTexts(table, column, sample);
    if (!isText(column)) texts.push(...figureTexts(table, column));
    const head = [`${headingOf(table, column)} ↓`, mergeWord(table, column)].map(measurer(12, 600));
    return Math.ceil(greatest([...head, ...texts.map(measurer(13))])) + paddingOf(place);
  });
}

/** Texts give way where room is short. Figures never do. */
export function widthsIn(room: number, columns: Column[], wanted: number[]): number[] {
  const sum = (widths: number[]) => widths.reduce((a, b) => a + b, 0);
  const most = Math.min(TEXT_WIDTH, room * TEXT_SHARE);
  const narrow = wanted.map((width, i) => (isText(columns[i]) ? Math.min(width, most) : width));
  const spare = Math.max(0, room - sum(narrow));
  const given = Math.min(1, spare / (sum(wanted) - sum(narrow) || 1));
  const widths = narrow.map((width, i) => width + (wanted[i] - width) * given);
  return widths.map((width) => Math.floor(width * Math.max(1, room / sum(widths))));
}
