// Any table: sorted, filtered, explained and saved.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { blankNotes, blankReason } from "../data/meaning";
import { csvOf } from "../data/order";
import type { Column, Table } from "../data/table";
import { count, counted } from "../format";
import { type Arrangement, useArrangement } from "./arrangement";
import { download } from "./canvas";
import { Rows } from "./grid_rows";
import { Card, Prose, Search, Toggle } from "./parts";
import { Steady } from "./steady";

function ColumnHelp({ table }: { table: Table }) {
  const gaps = (column: Column) => {
    if (!column.cells.some(Number.isNaN)) return "";
    const reason = blankReason(table, column).replace(column.help, "");
    return `${column.cells.every(Number.isNaN) ? "Empty in every row." : "Empty in some rows."} ${reason}`;
  };
  return (
    <div class="help">
      {table.about.details && (
        <p>
          <Prose text={table.about.details} />
        </p>
      )}
      <dl class="pairs">
        {table.columns.map((column) => (
          <>
            <dt>
              <code>{column.name}</code>
            </dt>
            <dd>
              <Prose text={column.help} /> <span class="muted">{gaps(column)}</span>
            </dd>
          </>
        ))}
      </dl>
    </div>
  );
}

interface Options {
  title?: string;
  /** Says whose the figures are. */
  about?: string;
  tools?: ComponentChildren;
  mostRows?: number;
}

/** For a table whose order and filter a chart shares. */
export function ArrangedGrid({
  arrangement,
  title,
  about,
  tools,
  mostRows = 16,
}: Options & { arrangement: Arrangement }) {
  const { table, rows, filter, setFilter } = arrangement;
  const [explained, setExplained] = useState(false);
  const notes = useMemo(() => blankNotes(table, rows), [rows]);
  const kept = table.about.cut && " (cut short by --max-size)";
  const rowTotal = `${filter ? `${count(rows.length)} of ` : ""}${counted(table.rowCount, "row")}${kept}`;
  const scope = about ?? (table.isMerged ? "The workers are merged, as each heading says." : "");
  const save = () => download(`${table.about.name}.csv`, new Blob([csvOf(table, rows)], { type: "text/csv" }));
  return (
    <Card
      class="flush"
      title={title ?? rowTotal}
      about={[title && rowTotal, scope].filter(Boolean).join(". ")}
      tools={
        <>
          {tools}
          <Search label="Filter rows" value={filter} onInput={setFilter} />
          <Toggle label="Column help" on={explained} onChange={setExplained} />
          <button onClick={save}>Download CSV</button>
        </>
      }
    >
      {explained && <ColumnHelp table={table} />}
      <Steady arrangement={arrangement}>
        <Rows key={table.about.name} arrangement={arrangement} mostRows={mostRows} />
        {!rows.length && (
          <p class="waiting">
            {filter ? `No row has “${filter}”. ` : "No rows."}
            {filter && <button onClick={() => setFilter("")}>Clear the filter</button>}
          </p>
        )}
        {notes.map((note) => (
          <p class="footnote">{note}</p>
        ))}
      </Steady>
    </Card>
  );
}

/** `prefix` starts its keys in the address, where a view has several tables. */
export function Grid({ table, prefix, ...options }: Options & { table: Table; prefix?: string }) {
  return <ArrangedGrid {...options} arrangement={useArrangement(table, prefix)} />;
}
