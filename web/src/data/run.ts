// The index of runs, and what each one holds.
import type { Pack } from "./pack";
import { getPack, Recent } from "./source";
import { readTable, type Table } from "./table";

const DATA_VERSION = 2;

/** The gravest first, as in src/output/caveats.h. */
export const CAVEAT_LEVELS = ["doubt", "loss", "warning", "note"] as const;

/** A sentence that qualifies the figures. */
export interface Caveat {
  level: (typeof CAVEAT_LEVELS)[number];
  text: string;
  /** The worker or run that it is of, or "". */
  about: string;
  /** The table that tells more, or "". */
  table: string;
}

const readCaveats = (pack: Pack): Caveat[] =>
  pack.list(() => ({ level: CAVEAT_LEVELS[pack.count()], text: pack.text(), about: pack.text(), table: pack.text() }));

export interface ListedRun {
  name: string;
  id: string;
  /** Under a server, it changes when the run's files do. */
  version: string;
}

export interface Index {
  title: string;
  date: string;
  live: boolean;
  /** Which of the runs to show first. */
  opening: number;
  runs: ListedRun[];
  /** Those of the whole page. */
  caveats: Caveat[];
}

export async function loadIndex(): Promise<Index> {
  const pack = await getPack("index");
  if (pack.count() !== DATA_VERSION) throw new Error("The server is of another version. Reload the page.");
  return {
    title: pack.text(),
    date: pack.text(),
    live: pack.flag(),
    opening: pack.count(),
    runs: pack.list(() => ({ name: pack.text(), id: pack.text(), version: pack.text() })),
    caveats: readCaveats(pack),
  };
}

export interface ListedTable {
  name: string;
  help: string;
  rowCount: number;
  hasRows: boolean;
  hasMerged: boolean;
}

const DEPTHS = ["none", "outline", "part", "whole", "left out"] as const;

export interface Worker {
  name: string;
  /** The start of the names of its packs. */
  id: string;
  timeline: (typeof DEPTHS)[number];
}

export class Run {
  private readonly loaded = new Recent<Table>(24);

  constructor(
    readonly listed: ListedRun,
    readonly fileBytes: number,
    readonly tables: ListedTable[],
    readonly caveats: Caveat[],
    /** Those that may have a timeline. */
    readonly drawn: Worker[],
    /** The table `workers`. */
    readonly workers: Table,
    readonly workerNames = [...workers.groups(["worker"]).keys()],
  ) {}

  listing(name: string): ListedTable | undefined {
    return this.tables.find((table) => table.name === name);
  }

  has(...names: string[]): boolean {
    return names.some((name) => this.listing(name));
  }

  private load(kind: "rows" | "merged", name: string): Promise<Table> {
    const key = `${this.listed.id}/${kind}/${name}`;
    return this.loaded.get(key, async () => readTable(await getPack(key)));
  }

  /** The rows of one worker or of all; only the merged ones if the report had no room for those. */
  async rows(name: string, worker = ""): Promise<Table> {
    if (this.listing(name)?.hasRows === false) return this.load("merged", name);
    const table = await this.load("rows", name);
    return worker && table.columns[1]?.name === "worker" ? table.where("worker", worker) : table;
  }

  /** The rows of one worker, or all workers merged. */
  combined(name: string, worker = ""): Promise<Table> {
    return !worker && this.listing(name)?.hasMerged ? this.load("merged", name) : this.rows(name, worker);
  }
}

const runs = new Recent<Run>(3);

export function loadRun(listed: ListedRun): Promise<Run> {
  return runs.get(`${listed.id} ${listed.version}`, async () => {
    const pack = await getPack(`${listed.id}/contents`);
    const fileBytes = pack.count();
    const tables = pack.list(() => ({
      name: pack.text(),
      help: pack.text(),
      rowCount: pack.count(),
      hasRows: pack.flag(),
      hasMerged: pack.flag(),
    }));
    const caveats = readCaveats(pack);
    const workers = pack.list(() => ({
      name: pack.text(),
      id: `${listed.id}/${pack.text()}`,
      timeline: DEPTHS[pack.count()],
    }));
    const drawn = workers.filter((worker) => worker.timeline !== "none");
    return new Run(listed, fileBytes, tables, caveats, drawn, readTable(await getPack(`${listed.id}/rows/workers`)));
  });
}
