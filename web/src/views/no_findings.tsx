// What stands in for the findings when there are none. It is good news only if the run gave the rules enough to judge.
import type { Run } from "../data/run";
import { counted } from "../format";
import { useLoaded } from "../ui/hooks";
import { Await } from "../ui/parts";
import { isWarning } from "./caveats";

const FEWEST_STEPS = 3;
const FEWEST_EVENTS = 100;

/** Why a cause may have been missed; "" if there is no reason to think so. */
async function doubtOf(run: Run): Promise<string> {
  if (run.caveats.some(({ level }) => level === "loss")) return "part of the input was lost";
  if (run.caveats.some(isWarning)) return "the input has faults";
  const first = async (name: string) => (run.has(name) ? run.combined(name) : undefined);
  const [means, profiles] = [await first("step_means"), await first("profiles")];
  const steps = means?.number("steps", 0);
  if (steps !== undefined && !(steps >= FEWEST_STEPS))
    return steps ? `the run has only ${counted(steps, "step")} to judge by` : "the run marks no steps";
  const samples = profiles?.text("unit", 0) === "samples" ? profiles.number("total", 0) : NaN;
  if (samples < FEWEST_EVENTS) return `the run has only ${counted(samples, "sample")}`;
  const events = run.workers.column("events")?.cells.reduce((sum, each) => sum + each, 0) ?? NaN;
  if (!means && !profiles && events < FEWEST_EVENTS) return `the run has only ${counted(events, "event")}`;
  return run.caveats.length ? "the run shows only part of the job" : "";
}

export function NoFindings({ run }: { run: Run }) {
  return (
    <Await loaded={useLoaded(() => doubtOf(run), [run])}>
      {(doubt) =>
        doubt ? (
          <p class="banner">
            <b>No findings,</b> but {doubt}, so a cause of lost time may have been missed.
          </p>
        ) : (
          <p class="banner good">
            <b>No findings.</b> None of the known causes of lost time stands out in this run.
          </p>
        )
      }
    </Await>
  );
}
