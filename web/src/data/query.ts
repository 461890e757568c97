// Reads what src/serve/query.c writes.
import type { Run } from "./run";
import { getPack } from "./source";
import { type ColumnType, type Table, tableOf } from "./table";

const [ROW_FOLLOWS, ROWS_CUT] = [1, 2];
const UNITS = [undefined, "duration", "bytes"] as const;

function typeOf(unit: ColumnType | undefined, cells: (string | number)[]): ColumnType {
  if (cells.some((cell) => typeof cell === "string")) return "text";
  if (unit) return unit;
  return cells.every((cell) => Number.isInteger(cell) || Number.isNaN(cell)) ? "number" : "real";
}

export interface Result {
  table: Table;
  isCut: boolean;
}

export async function query(run: Run, sql: string, signal: AbortSignal): Promise<Result> {
  const pack = await getPack(`${run.listed.id}/query`, sql, signal);
  const failure = pack.text();
  if (failure) throw new Error(failure);
  const names = pack.list(() => pack.text());
  const units = names.map(() => UNITS[pack.count()]);
  const readers = [() => NaN, () => pack.integer(), () => pack.real(), () => pack.text()];
  const rows: (string | number)[][] = [];
  let next;
  while ((next = pack.count()) === ROW_FOLLOWS) rows.push(names.map(() => readers[pack.count()]()));
  const types = units.map((unit, i) =>
    typeOf(
      unit,
      rows.map((row) => row[i]),
    ),
  );
  const cells = rows.map((row) =>
    row.map((cell, i) => (types[i] === "text" && !Number.isNaN(cell) ? String(cell) : cell)),
  );
  return {
    table: tableOf(
      "query",
      names.map((name, i) => [name, types[i], "A column of the result."]),
      cells,
    ),
    isCut: next === ROWS_CUT,
  };
}
