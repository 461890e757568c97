// Loads the several tables that a view is drawn from.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Run } from "../../data/run";
import type { Table } from "../../data/table";
import "../../style/subjects.css";
import { useLoaded } from "../../ui/hooks";
import { Await, CutBanner } from "../../ui/parts";
import type { ViewProps } from "../context";

/** One that the run lacks, or that has no row, is absent. */
export type Tables = Partial<Record<string, Table>>;

export interface Wanted {
  /** As the picked worker has them, or merged. */
  tables?: string[];
  /** With every worker's own rows, whichever is picked. */
  each?: string[];
}

export interface CardProps extends ViewProps {
  tables: Tables;
  each: Tables;
}

const isMergedOnly = (run: Run, name: string) => run.listing(name)?.hasRows === false;

async function loadAll(run: Run, names: string[], load: (name: string) => Promise<Table>): Promise<Tables> {
  const present = [...new Set(names)].filter((name) => run.has(name));
  const loaded = await Promise.all(present.map(async (name) => [name, await load(name)] as const));
  return Object.fromEntries(loaded.filter(([, table]) => table.rowCount));
}

async function load(run: Run, picked: string, { tables = [], each = [] }: Wanted) {
  // Merged rows must not pass for those of one worker.
  const lacking = [...new Set([...(picked ? tables : []), ...each])].filter((name) => isMergedOnly(run, name));
  const worker = tables.some((name) => lacking.includes(name)) ? "" : picked;
  const whole = each.filter((name) => !lacking.includes(name));
  const loaded = await Promise.all([
    loadAll(run, tables, (name) => run.combined(name, worker)),
    loadAll(run, whole, (name) => run.rows(name)),
  ]);
  return { worker, tables: loaded[0], each: loaded[1], lacking, isWidened: worker !== picked };
}

interface Props extends ViewProps {
  wanted: Wanted;
  children: (props: CardProps) => ComponentChildren;
}

export function WithTables({ wanted, children, ...props }: Props) {
  const loaded = useLoaded(() => load(props.run, props.worker, wanted), [props.run, props.worker]);
  const cuts = useMemo(
    () =>
      new Set(
        [loaded.value?.tables, loaded.value?.each]
          .flatMap((tables) => Object.values(tables ?? {}))
          .map((table) => table?.about.cut ?? ""),
      ),
    [loaded.value],
  );
  return (
    <Await loaded={loaded}>
      {({ lacking, isWidened, ...data }) => (
        <>
          {lacking.length > 0 && (
            <p class="banner">
              This report had room only for the merged rows of {lacking.join(", ")}.
              {isWidened && " The figures here are of all workers."}
            </p>
          )}
          {[...cuts].map((cut) => (
            <CutBanner cut={cut} />
          ))}
          {children({ ...props, ...data })}
        </>
      )}
    </Await>
  );
}

/** Stands in for a view, when the picked worker has nothing for it. */
export const Nothing = ({ worker, what }: { worker: string; what: string }) => (
  <p class="banner">
    {worker || "This run"} has no {what}.
  </p>
);
