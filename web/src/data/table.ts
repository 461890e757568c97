// A table with its declaration, as src/output/page/tables.c packs it.
import { type Pack, unzigzag } from "./pack";

const FIGURES = ["count", "duration", "bytes", "percent", "real"] as const;
export type ColumnType = (typeof FIGURES)[number] | "text" | "path" | "label" | "number" | "time" | "date" | "flag";

/** How workers combine in a column, in the order of `enum merge_rule`. */
const MERGES = ["key", "sum", "mean", "min", "max", "follows", "same", "derived", "none"] as const;
export type Merge = (typeof MERGES)[number];

export interface Column {
  name: string;
  type: ColumnType;
  isKey: boolean;
  /** A table of the page's own has none. */
  merge?: Merge;
  help: string;
  /** NaN is null. Texts and paths are numbers in the table's lists, and a percentage is in hundredths. */
  cells: Float64Array;
}

/** Whether it is an amount, which a bar could show. */
export const isFigure = (column: Column): boolean => (FIGURES as readonly string[]).includes(column.type);
export const isText = (column: Column): boolean => ["text", "path", "date"].includes(column.type);

/** Path 0 is the empty one, and a parent comes before its children. */
export interface Paths {
  parents: number[];
  names: number[];
}

export interface About {
  name: string;
  help: string;
  details: string;
  largestFirst: string;
  /** Says what a report left out of the table for want of room; empty if it is whole. */
  cut: string;
}

export class Table {
  constructor(
    readonly about: About,
    readonly rowCount: number,
    readonly columns: Column[],
    readonly texts: string[],
    readonly paths: Paths = { parents: [0], names: [0] },
  ) {}

  column(name: string): Column | undefined {
    return this.columns.find((column) => column.name === name);
  }

  /** Its column `worker`, if each row is of one worker until they are merged. */
  get workerColumn(): Column | undefined {
    return this.columns.find(({ name }, i) => name === "worker" && i === 1);
  }

  /** Whether its rows combine those of several workers. */
  get isMerged(): boolean {
    const column = this.workerColumn;
    return column?.merge === "none" && Number.isNaN(column.cells[0]);
  }

  /** Whether some rows are of one worker and some of another. */
  get isOfSeveral(): boolean {
    return this.workerColumn?.cells.some((cell, _, cells) => !Object.is(cell, cells[0])) ?? false;
  }

  /** NaN if the cell is null, or there is no such column. */
  number(name: string, row: number): number {
    return this.column(name)?.cells[row] ?? NaN;
  }

  text(name: string, row: number): string {
    const column = this.column(name);
    return column ? this.exact(column, row) : "";
  }

  /** The cell as `tracelode table --format csv` has it. */
  exact({ type, cells }: Column, row: number): string {
    const cell = cells[row];
    if (Number.isNaN(cell)) return "";
    if (type === "text" || type === "date") return this.texts[cell];
    if (type === "path") return this.pathNames(cell).join(";");
    if (type === "label" && cell < 0) return this.texts[-cell];
    if (type === "flag") return String(cell !== 0);
    return type === "percent" ? (cell / 100).toFixed(2) : String(cell);
  }

  leafName(path: number): string {
    return this.texts[this.paths.names[path]];
  }

  pathNames(path: number, most = Infinity): string[] {
    const names = [];
    for (; path && names.length < most; path = this.paths.parents[path]) names.push(this.leafName(path));
    return names.reverse();
  }

  rows(wanted: (row: number) => boolean = () => true): number[] {
    const rows = [];
    for (let row = 0; row < this.rowCount; row++) if (wanted(row)) rows.push(row);
    return rows;
  }

  /** A table of just these rows. */
  pick(rows: number[]): Table {
    const columns = this.columns.map((column) => {
      const cells = new Float64Array(rows.length);
      for (let i = 0; i < rows.length; i++) cells[i] = column.cells[rows[i]];
      return { ...column, cells };
    });
    return new Table(this.about, rows.length, columns, this.texts, this.paths);
  }

  where(name: string, text: string): Table {
    const column = this.column(name);
    return column ? this.pick(this.rows((row) => this.exact(column, row) === text)) : this;
  }

  /** The rows by what these columns say, in the order in which each first appears. */
  groups(names: string[]): Map<string, number[]> {
    const columns = names.flatMap((name) => this.column(name) ?? []);
    const groups = new Map<string, number[]>();
    for (let row = 0; row < this.rowCount; row++) {
      const parts = columns.map((column) => this.exact(column, row));
      const key = parts.length === 1 ? parts[0] : parts.filter(Boolean).join(" · ");
      const rows = groups.get(key);
      if (rows) rows.push(row);
      else groups.set(key, [row]);
    }
    return groups;
  }
}

function readColumn(pack: Pack, rowCount: number): Column {
  const column = { name: pack.text(), type: pack.text() as ColumnType, merge: MERGES[pack.count()], help: pack.text() };
  const cells = new Float64Array(rowCount);
  if (column.type === "real") {
    for (let row = 0; row < rowCount; row++) cells[row] = pack.real();
  } else {
    for (let row = 0; row < rowCount; row++) {
      const code = pack.count();
      cells[row] = code ? unzigzag(code - 1) : NaN;
    }
  }
  return { ...column, isKey: column.merge === "key", cells };
}

export function readTable(pack: Pack): Table {
  const about = {
    name: pack.text(),
    help: pack.text(),
    details: pack.text(),
    largestFirst: pack.text(),
    cut: pack.text(),
  };
  const rowCount = pack.count();
  const columns = pack.list(() => readColumn(pack, rowCount));
  const texts = ["", ...pack.list(() => pack.text())];
  const paths = { parents: [0], names: [0] };
  for (let count = pack.count(); count > 0; count--) {
    paths.parents.push(pack.count());
    paths.names.push(pack.count());
  }
  return new Table(about, rowCount, columns, texts, paths);
}

/** A table of the page's own, for what did not come as one. */
export function tableOf(name: string, heads: [string, ColumnType, string][], rows: (string | number)[][]): Table {
  const texts = [""];
  const columns = heads.map(([name, type, help], index) => {
    const cells = Float64Array.from(rows, ({ [index]: cell }) =>
      typeof cell === "string" ? texts.push(cell) - 1 : cell,
    );
    return { name, type, help, isKey: type === "text", cells };
  });
  return new Table({ name, help: "", details: "", largestFirst: "", cut: "" }, rows.length, columns, texts);
}
