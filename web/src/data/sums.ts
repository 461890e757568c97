// Adds up the cells of a table, for a view that shows several rows as one.
import type { Table } from "./table";

/** NaN if no cell is known, or there is no such table. */
export function sumOf(table: Table | undefined, name: string, rows = table?.rows() ?? []): number {
  const cells = table?.column(name)?.cells ?? [];
  let sum = NaN;
  for (const row of rows) if (Number.isFinite(cells[row])) sum = (sum || 0) + cells[row];
  return sum;
}

export const meanOf = (table: Table | undefined, name: string, rows = table?.rows() ?? []): number =>
  sumOf(table, name, rows) / rows.length;

/** The row with the greatest cell, the first of equals. */
export function rowOfGreatest(table: Table, name: string, rows = table.rows()): number {
  const cells = table.column(name)?.cells ?? [];
  return rows.reduce((best, row) => (cells[row] > cells[best] || Number.isNaN(cells[best]) ? row : best), rows[0]);
}

export interface Sum {
  key: string;
  rows: number[];
  sum: number;
}

/** The sums of a figure that are above 0, the largest first. The rows go by a column, or by what a function says. */
export function sumsBy(table: Table, by: string | ((row: number) => string), figure: string): Sum[] {
  const cells = table.column(figure)?.cells ?? [];
  const sums = new Map<string, Sum>();
  for (let row = 0; row < table.rowCount; row++) {
    const key = typeof by === "string" ? table.text(by, row) : by(row);
    const sum = sums.get(key) ?? { key, rows: [], sum: 0 };
    sum.rows.push(row);
    sum.sum += cells[row] || 0;
    sums.set(key, sum);
  }
  return [...sums.values()].filter(({ sum }) => sum > 0).sort((a, b) => b.sum - a.sum);
}

export const totalOf = (sums: Sum[]): number => sums.reduce((total, { sum }) => total + sum, 0);
