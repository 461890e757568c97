// A finding with its rows of the tables that explain it.
import type { Run } from "./run";
import type { Table } from "./table";

export interface Finding {
  /** Its cell in a column of `findings`. */
  text: (column: string) => string;
  number: (column: string) => number;
  /** Whether its gain and its path are of a mean step, and not of the whole trace. */
  isOfStep: boolean;
  /** Its rows of `finding_path` and `finding_workers`, if it was replayed. */
  path?: Table;
  workers?: Table;
  /** The step of its worker in which to look at it, and the span. */
  place?: { step: string; start: number; length: number; show: string };
}

const rowsIfAny = async (run: Run, name: string) => (run.has(name) ? run.rows(name) : undefined);

/** A trace without step markers is replayed as one whole. */
export async function marksSteps(run: Run): Promise<boolean> {
  const means = await rowsIfAny(run, "step_means");
  return means?.column("steps")?.cells.some((steps) => steps > 0) ?? false;
}

function placeOf(worker: string, workers?: Table, steps?: Table): Finding["place"] {
  const own = workers?.where("worker", worker);
  if (!own?.rowCount) return undefined;
  const step = own.text("step", 0);
  const row = steps?.where("worker", worker).where("step", step);
  return {
    step,
    start: row?.number("start_ns", 0) ?? NaN,
    length: row?.number("total_ns", 0) ?? NaN,
    show: own.text("span", 0),
  };
}

export async function loadFindings(run: Run): Promise<Finding[]> {
  const [findings, paths, blamed] = await Promise.all(
    ["findings", "finding_path", "finding_workers"].map((name) => rowsIfAny(run, name)),
  );
  const steps = blamed && (await rowsIfAny(run, "steps"));
  const isOfStep = await marksSteps(run);
  return (findings?.rows() ?? []).map((row) => {
    const text = (column: string) => findings?.text(column, row) ?? "";
    const [path, workers] = [paths, blamed]
      .map((table) => table?.where("priority", text("priority")))
      .map((table) => (table?.rowCount ? table : undefined));
    const number = (column: string) => findings?.number(column, row) ?? NaN;
    return { text, number, isOfStep, path, workers, place: placeOf(text("worker"), workers, steps) };
  });
}
