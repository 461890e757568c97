// What a chart calls a table's rows.
import { blankName } from "../data/meaning";
import type { Table } from "../data/table";
import { prefixOf, shownText, tellingWords } from "../format";

/** Of a path, so many of the last names are shown unless it takes more to tell it from another. */
const PATH_NAMES = 2;
const MOST_PATH_NAMES = 40;

export const keysOf = (table: Table): string[] =>
  table.columns.filter(({ name, isKey }) => isKey && !["run", "cycle", "unit"].includes(name)).map(({ name }) => name);

export function labelOf(table: Table, names: string[], row: number, pathNames = PATH_NAMES): string {
  return names
    .flatMap((name) => table.column(name) ?? [])
    .flatMap((column) => {
      if (Number.isNaN(column.cells[row])) return blankName(table, column) ?? [];
      return prefixOf(column) + shownText(table, column, row, pathNames);
    })
    .join(" · ");
}

/** Rows that `names` do not tell apart get more of their paths and names, and then the other keys in which they differ. */
export function labelsOf(table: Table, names: string[], rows: number[]): string[] {
  const labels = rows.map((row) => labelOf(table, names, row));
  const refine = (better: (i: number) => string) => {
    const groups = new Map<string, number[]>();
    labels.forEach((label, i) => (groups.get(label) ?? groups.set(label, []).get(label))?.push(i));
    for (const group of groups.values()) {
      const others = group.length > 1 ? group.map(better) : [];
      if (new Set(others).size > 1) group.forEach((i, place) => (labels[i] = others[place]));
    }
  };
  const depths = (wanted: string[]) =>
    Array.from(
      { length: wanted.some((name) => table.column(name)?.type === "path") ? MOST_PATH_NAMES : 1 },
      (_, more) => PATH_NAMES + more,
    );
  for (const depth of depths(names)) refine((i) => labelOf(table, names, rows[i], depth));
  for (const column of table.columns.filter(({ name, type }) => names.includes(name) && type === "text")) {
    const words = tellingWords(rows.map((row) => table.exact(column, row)));
    refine((i) => [labels[i], words[i]].filter(Boolean).join(" · "));
  }
  for (const key of [...keysOf(table), "cycle"].filter((name) => !names.includes(name))) {
    const plain = [...labels];
    for (const depth of depths([key]))
      refine((i) => [plain[i], labelOf(table, [key], rows[i], depth)].filter(Boolean).join(" · "));
  }
  return labels;
}
