// Sorting and saving a table's rows.
import { type Column, isText, type Table } from "./table";

export const naturally = new Intl.Collator("en", { numeric: true }).compare;

function ranksOf(order: number[]): Uint32Array {
  const ranks = new Uint32Array(order.length);
  order.forEach((item, rank) => (ranks[item] = rank));
  return ranks;
}

function treeOrder({ paths }: Table, textRanks: Uint32Array): number[] {
  const children = paths.parents.map((): number[] => []);
  paths.parents.forEach((parent, path) => path && children[parent].push(path));
  const order = [];
  for (const pending = [0]; pending.length;) {
    const path = pending.pop() ?? 0;
    order.push(path);
    children[path].sort((a, b) => textRanks[paths.names[b]] - textRanks[paths.names[a]]);
    for (const child of children[path]) pending.push(child);
  }
  return order;
}

const keysByColumn = new WeakMap<Column, Float64Array>();

// Each text is compared once, however many rows have it.
function sortKeys(table: Table, column: Column): Float64Array {
  if (!isText(column) && column.type !== "label") return column.cells;
  let keys = keysByColumn.get(column);
  if (!keys) {
    const textRanks = ranksOf([...table.texts.keys()].sort((a, b) => naturally(table.texts[a], table.texts[b])));
    const ranks = column.type === "path" ? ranksOf(treeOrder(table, textRanks)) : textRanks;
    const ofLabel = (cell: number) => (cell < 0 ? 2 ** 52 + ranks[-cell] : cell);
    keys = column.cells.map((cell) =>
      Number.isNaN(cell) ? NaN : column.type === "label" ? ofLabel(cell) : ranks[cell],
    );
    keysByColumn.set(column, keys);
  }
  return keys;
}

/** Stable, with nulls last. */
export function sorted(table: Table, rows: number[], column: Column, falling: boolean): number[] {
  const keys = sortKeys(table, column);
  const known = rows.filter((row) => !Number.isNaN(keys[row]));
  known.sort(falling ? (a, b) => keys[b] - keys[a] : (a, b) => keys[a] - keys[b]);
  return known.concat(rows.filter((row) => Number.isNaN(keys[row])));
}

/** As the command line writes it: text that a spreadsheet would evaluate gets a leading quote. */
export function csvOf(table: Table, rows: number[]): string {
  const field = (column: Column, row: number) => {
    const exact = table.exact(column, row);
    const isWords = isText(column) || (column.type === "label" && column.cells[row] < 0);
    const text = isWords && /^[=+\-@\t\r]/.test(exact) ? `'${exact}` : exact;
    return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = rows.map((row) => table.columns.map((column) => field(column, row)).join(",") + "\n");
  return table.columns.map((column) => column.name).join(",") + "\n" + lines.join("");
}
