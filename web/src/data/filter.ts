// Finds rows by what they say, as it is stored or as grids and charts show it.
import { cellText, prefixOf, shortName } from "../format";
import { blankName } from "./meaning";
import { type Column, isText, type Table } from "./table";

const spellingsByList = new WeakMap<string[], string[]>();

/** Each text in lower case, followed by its short form if it has one. */
function spellingsOf({ texts }: Table): string[] {
  let spellings = spellingsByList.get(texts);
  if (!spellings) {
    spellings = texts.map((text) => {
      const short = shortName(text);
      return (short === text ? text : `${text}\n${short}`).toLowerCase();
    });
    spellingsByList.set(texts, spellings);
  }
  return spellings;
}

const partsOf = (text: string, separator: RegExp) => text.split(separator).flatMap((part) => part.trim() || []);

/** By path, whether it has the names of `wanted`, one inside the other. */
function pathsWith(table: Table, wanted: string): Uint8Array {
  const { parents, names } = table.paths;
  const spellings = spellingsOf(table);
  let found = new Uint8Array(parents.length).fill(1);
  for (const name of partsOf(wanted, /[;›]/)) {
    const above = found;
    found = above.map((_, path) => +(path > 0 && above[parents[path]] === 1 && spellings[names[path]].includes(name)));
  }
  for (let path = 1; path < parents.length; path++) found[path] |= found[parents[path]];
  return found;
}

function testOf(table: Table, wanted: string): (row: number) => boolean {
  const texts = spellingsOf(table).map((text) => text.includes(wanted));
  const paths = pathsWith(table, wanted);
  const testOfCells = (column: Column): ((row: number) => boolean) => {
    const { cells, type } = column;
    if (type === "path") return (row) => paths[cells[row]] === 1;
    if (isText(column) && !prefixOf(column)) return (row) => texts[cells[row]];
    // A number is found whole, as "7" or as a chart's "stream 7". Alone, a "1" does not find every row of the first cycle.
    const answers = new Map<number, boolean>();
    const has = (row: number) => {
      const shown = cellText(table, column, row).toLowerCase();
      const isAlone = isText(column) ? texts[cells[row]] : type === "label" && shown === wanted;
      return isAlone || prefixOf(column) + shown === wanted;
    };
    return (row) => answers.get(cells[row]) ?? answers.set(cells[row], has(row)).get(cells[row]) ?? false;
  };
  const tests = table.columns
    .filter((column) => column.name !== "run" && (isText(column) || column.isKey || column.type === "label"))
    .map((column) => {
      const [test, findsBlank] = [testOfCells(column), blankName(table, column)?.includes(wanted) ?? false];
      return (row: number) => (Number.isNaN(column.cells[row]) ? findsBlank : test(row));
    });
  return (row) => tests.some((test) => test(row));
}

/** Those of the rows that have `query`, in any case. A chart joins cells by "·" and cuts names with "…". */
export function matching(table: Table, rows: number[], query: string): number[] {
  const tests = partsOf(query.toLowerCase(), /[·…]/).map((wanted) => testOf(table, wanted));
  return tests.length ? rows.filter((row) => tests.every((test) => test(row))) : rows;
}
