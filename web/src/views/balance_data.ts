// The table `regions`, arranged for the balance chart.
import type { Series } from "../charts/columns_draw";
import type { Table } from "../data/table";
import { NEUTRAL, seriesColour } from "../ui/theme";

/** The smaller regions beyond these are one series. */
const MOST_SERIES = 29;
export const SELF = "(self)";
const REST = "#6b7686";

export interface RegionSeries extends Series {
  /** Its path, if it has regions inside. */
  into?: number;
}

export class Regions {
  private readonly rowsByPath: number[][];
  private readonly children: number[][];
  /** Each row's place among the workers. */
  private readonly places: Int32Array;

  constructor(
    readonly table: Table,
    readonly workers: string[],
  ) {
    const { parents } = table.paths;
    this.rowsByPath = parents.map(() => []);
    this.children = parents.map(() => []);
    parents.forEach((parent, path) => path && this.children[parent].push(path));
    table.column("path")?.cells.forEach((path, row) => this.rowsByPath[path].push(row));
    const placeOf = new Map(workers.map((name, place) => [name, place]));
    const ofText = table.texts.map((text) => placeOf.get(text) ?? -1);
    this.places = new Int32Array(table.column("worker")?.cells.map((text) => ofText[text]) ?? []);
  }

  /** The path that the names lead to, or as far as they do. */
  find(names: string[]): number {
    let path = 0;
    for (const name of names) {
      const child = this.children[path].find((each) => this.table.leafName(each) === name);
      if (child === undefined || !this.children[child].length) break;
      path = child;
    }
    return path;
  }

  /** Where to start: below any regions that enclose everything. */
  top(): number {
    let path = 0;
    while (this.children[path].length === 1 && this.children[this.children[path][0]].length)
      path = this.children[path][0];
    return path;
  }

  private valuesOf(paths: number[], column: string): Float64Array {
    const values = new Float64Array(this.workers.length).fill(NaN);
    const cells = this.table.column(column)?.cells ?? [];
    for (const path of paths)
      for (const row of this.rowsByPath[path]) values[this.places[row]] = (values[this.places[row]] || 0) + cells[row];
    return values;
  }

  private ranked(groups: [name: string, paths: number[]][], column: string): RegionSeries[] {
    const cells = this.table.column(column)?.cells ?? [];
    const sums = groups.map(([, paths]) =>
      paths.flatMap((path) => this.rowsByPath[path]).reduce((sum, row) => sum + (cells[row] || 0), 0),
    );
    const order = [...groups.keys()].sort((a, b) => sums[b] - sums[a]).map((i) => groups[i]);
    const series = order.slice(0, MOST_SERIES).map(([name, paths], i): RegionSeries => {
      const into = column === "total_ns" && this.children[paths[0]].length ? paths[0] : undefined;
      return { name, colour: seriesColour(i), values: this.valuesOf(paths, column), into };
    });
    const rest = order.slice(MOST_SERIES);
    if (rest.length)
      series.push({
        name: `(${rest.length} smaller regions)`,
        colour: REST,
        values: this.valuesOf(
          rest.flatMap(([, paths]) => paths),
          column,
        ),
      });
    return series;
  }

  /**
   * The children of a path in the order of these names, and then its own time: together they are its total.
   * With `only`, it is just those that are named.
   */
  inside(path: number, names: string[], only: boolean): RegionSeries[] {
    const places = new Map(names.map((name, place) => [name, place]));
    const children = this.children[path].map((child): [string, number[]] => [this.table.leafName(child), [child]]);
    const series = this.ranked(only ? children.filter(([name]) => places.has(name)) : children, "total_ns");
    series.sort((a, b) => (places.get(a.name) ?? names.length) - (places.get(b.name) ?? names.length));
    const self = () => ({ name: SELF, colour: NEUTRAL, values: this.valuesOf([path], "self_ns") });
    return path && !only ? [...series, self()] : series;
  }

  /** The self time of the regions with a matching name, wherever they are. */
  named(pattern: RegExp): RegionSeries[] {
    const groups = new Map<string, number[]>();
    for (let path = 1; path < this.children.length; path++) {
      const name = this.table.leafName(path);
      if (pattern.test(name)) (groups.get(name) ?? groups.set(name, []).get(name))?.push(path);
    }
    return this.ranked([...groups], "self_ns");
  }
}
