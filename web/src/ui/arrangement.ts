// The order and the filter of a table's rows. They are in the address, and a chart shares them with its grid.
import { useMemo } from "preact/hooks";
import { matching } from "../data/filter";
import { sorted } from "../data/order";
import type { Column, Table } from "../data/table";
import { adjust, useRoute } from "../route";

export interface Arrangement {
  table: Table;
  /** Those that pass the filter, in order. */
  rows: number[];
  /** A column's name, after "-" if the largest is first; empty for the table's own order. */
  sort: string;
  sortedBy?: Column;
  filter: string;
  setSort: (sort: string) => void;
  setFilter: (filter: string) => void;
}

/** `prefix` starts its keys in the address, where a view has several tables. */
export function useArrangement(table: Table, prefix = "", largestFirst = table.about.largestFirst): Arrangement {
  const route = useRoute();
  const columnOf = (sort: string) => table.column(sort.replace(/^-/, ""));
  const sort = [route.get(`${prefix}sort`), `-${largestFirst}`].find(columnOf) ?? "";
  const filter = route.get(`${prefix}filter`);
  const sortedBy = columnOf(sort);
  const ordered = useMemo(
    () => (sortedBy ? sorted(table, table.rows(), sortedBy, sort.startsWith("-")) : table.rows()),
    [table, sort],
  );
  const rows = useMemo(() => matching(table, ordered, filter), [ordered, filter]);
  return {
    table,
    rows,
    sort,
    sortedBy,
    filter,
    setSort: (order) => adjust({ [`${prefix}sort`]: order }),
    setFilter: (text) => adjust({ [`${prefix}filter`]: text }),
  };
}
