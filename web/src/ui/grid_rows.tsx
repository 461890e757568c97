// A grid's headings and rows. Only the rows in sight are in the document.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { blankReason, mergeWord } from "../data/meaning";
import { type Column, isFigure, isText, type Table } from "../data/table";
import { cellText, clamp, shownTexts } from "../format";
import type { Arrangement } from "./arrangement";
import { fitNames, measurer } from "./fit";
import { headingOf, namingColumn, paddingOf, tellingColumns, wantedWidths, widthsIn } from "./grid_columns";
import { useSize } from "./hooks";
import { hideTip, showTip } from "./tip";

const ROW = 30;
/** The line under the headings of a merged table. */
const MERGE_LINE = 12;
const SCROLLBAR = 18;
const SPARE_ROWS = 6;
/** Browsers cannot make an element much taller. Past it, a pixel of scrolling is more than a pixel of rows. */
const TALLEST = 8_000_000;

const classOf = (column: Column, naming: Column | undefined) =>
  `${isText(column) ? "" : "figure"} ${column === naming ? "naming" : ""}`;

interface CellProps {
  table: Table;
  column: Column;
  row: number;
  text: string;
  class: string;
}

/** A finger cannot hover, so a tap too tells all of it, or why it is empty. */
function Cell({ table, column, row, text, class: more }: CellProps) {
  const isNull = Number.isNaN(column.cells[row]);
  const whole = cellText(table, column, row);
  const reason = isNull ? blankReason(table, column) : undefined;
  const tell = (event: MouseEvent) => {
    if (isNull || text !== whole) showTip(event, { title: isNull ? headingOf(table, column) : whole, note: reason });
  };
  return (
    <div
      role="cell"
      class={`${more} ${isNull ? "null" : ""}`}
      title={reason ?? (isText(column) ? whole : table.exact(column, row))}
      onClick={tell}
      onPointerLeave={hideTip}
    >
      <bdi>{text}</bdi>
    </div>
  );
}

/** Scrolls sideways no further than it takes to show the heading that the rows are sorted by. */
function showSorted(grid: HTMLElement) {
  const heading = grid.querySelector<HTMLElement>("[aria-sort]:not(.naming)");
  if (!heading) return;
  const covered = grid.querySelector<HTMLElement>(".naming")?.offsetWidth ?? 0;
  const [start, end] = [heading.offsetLeft, heading.offsetLeft + heading.offsetWidth];
  grid.scrollLeft = Math.max(end - grid.clientWidth, Math.min(grid.scrollLeft, start - covered));
}

export function Rows({ arrangement, mostRows }: { arrangement: Arrangement; mostRows: number }) {
  const { table, rows, sort, filter } = arrangement;
  const [box, { width }] = useSize<HTMLDivElement>();
  const [scrolled, setScrolled] = useState(0);
  const [isAside, setAside] = useState(false);
  const columns = useMemo(() => tellingColumns(table), [table]);
  const wanted = useMemo(() => wantedWidths(table, columns), [table]);
  const widths = widthsIn(width, columns, wanted);
  const naming = namingColumn(columns);

  const clickedSort = useRef("");
  useLayoutEffect(() => {
    if (box.current) box.current.scrollTop = 0;
    setScrolled(0);
  }, [sort, filter]);
  useLayoutEffect(() => {
    if (box.current && width && sort !== clickedSort.current) showSorted(box.current);
  }, [sort, width > 0]);

  const shown = Math.min(rows.length, mostRows);
  const height = Math.min(rows.length * ROW, TALLEST);
  const top = clamp(scrolled, 0, height - shown * ROW);
  const place = (top / (height - shown * ROW || 1)) * (rows.length - shown);
  const first = Math.max(0, Math.floor(place) - SPARE_ROWS);
  const drawn = rows.slice(first, Math.ceil(place) + shown + SPARE_ROWS);
  const texts = columns.map((column, i) => {
    const whole = shownTexts(table, column, drawn);
    return isText(column) && width ? fitNames(whole, widths[i] - paddingOf(i), measurer(13)) : whole;
  });
  const template = { gridTemplateColumns: widths.map((each) => `${each}px`).join(" ") };
  const headHeight = ROW + (table.isMerged ? MERGE_LINE : 0);
  return (
    <div
      ref={box}
      class={`grid ${isAside ? "aside" : ""}`}
      role="table"
      tabIndex={0}
      aria-label={table.about.name}
      aria-rowcount={rows.length + 1}
      style={{ maxHeight: `${headHeight + mostRows * ROW + SCROLLBAR}px` }}
      onScroll={({ currentTarget }) => {
        setScrolled(currentTarget.scrollTop);
        setAside(currentTarget.scrollLeft > 0);
      }}
    >
      <div role="row" class="head" style={{ ...template, height: `${headHeight}px` }}>
        {columns.map((column) => {
          const order = sort === column.name ? "ascending" : sort === `-${column.name}` ? "descending" : undefined;
          const next = `${(order ? order === "ascending" : isFigure(column)) ? "-" : ""}${column.name}`;
          return (
            <div role="columnheader" aria-sort={order} class={classOf(column, naming)}>
              <button
                title={`${column.name}: ${column.help}`}
                onClick={() => arrangement.setSort((clickedSort.current = next))}
              >
                {headingOf(table, column)}
              </button>
              {mergeWord(table, column) && <small>{mergeWord(table, column)}</small>}
            </div>
          );
        })}
      </div>
      <div role="rowgroup" style={{ height: `${height}px` }}>
        {drawn.map((row, i) => (
          <div
            key={row}
            role="row"
            aria-rowindex={first + i + 2}
            style={{ ...template, top: `${Math.round(top + (first + i - place) * ROW)}px` }}
          >
            {columns.map((column, c) => (
              <Cell table={table} column={column} row={row} text={texts[c][i]} class={classOf(column, naming)} />
            ))}
          </div>
        ))}
      </div>
    </div>
  );
}
