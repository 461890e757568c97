// The findings, each with its gain and a link to its evidence.
import type { Table } from "../data/table";
import { duration, share } from "../format";
import { Card } from "../ui/parts";
import { tableAddress, type ViewProps } from "./context";
import { NoFindings } from "./no_findings";

/** Our own commands quote a word as 'text', with '\'' for a quote. */
function wordsOf(command: string): string[] {
  return (command.match(/(?:'[^']*'|\\.|[^\s'\\])+/gs) ?? []).map((word) => word.replace(/'([^']*)'|\\(.)/gs, "$1$2"));
}

/** Where the page has the rows that the finding's `table` command would print. */
function evidenceOf({ run, route }: ViewProps, findings: Table, row: number): string {
  const words = wordsOf(findings.text("evidence", row) || findings.text("command", row));
  const option = (name: string) =>
    words.includes(name) ? words[words.indexOf(name) + 1].replace(/\\(.)/gs, "$1") : "";
  const [table, worker, filter] = [words.at(2) ?? "", option("--worker"), option("--match")];
  const subject = findings.text("subject", row);
  // Imbalance shows best beside the other workers, among the children of the region's parent.
  if (["regions", "balance"].includes(table) && run.has("regions") && run.workerNames.length > 1 && !run.has("steps"))
    return route.to("balance", { worker: undefined, at: subject.split(";").slice(0, -1) });
  if (!run.has(table)) return tableAddress(route, "findings", { worker: "" });
  return tableAddress(route, table, { worker: run.workerNames.includes(worker) ? worker : "", filter });
}

/** What mending it gains in a step or, where nothing was replayed, the time that it costs in all. */
function Stake({ findings, row }: { findings: Table; row: number }) {
  const isGain = !Number.isNaN(findings.number("gain_ns", row));
  const time = findings.number(isGain ? "gain_ns" : "at_stake_ns", row);
  const part = findings.number(isGain ? "gain_pct" : "at_stake_pct", row) / 1e4;
  return (
    <div class="stake">
      {isGain && <span>gain</span>}
      <b>{Number.isNaN(part) ? "!" : share(part)}</b>
      {!Number.isNaN(time) && <span>{duration(time)}</span>}
      {!Number.isNaN(time) && <span>{isGain ? "a step" : "in all"}</span>}
    </div>
  );
}

export function Findings({ findings, ...props }: ViewProps & { findings?: Table }) {
  if (!findings?.rowCount) return <NoFindings run={props.run} />;
  return (
    <Card title="Findings" class="findings">
      <ol>
        {findings.rows().map((row) => {
          const command = findings.text("command", row);
          const worker = findings.text("worker", row);
          const kind = findings.text("kind", row).replaceAll("_", " ").replace("gpu", "GPU");
          return (
            <li>
              <Stake findings={findings} row={row} />
              <div>
                <h3>
                  {kind.charAt(0).toUpperCase() + kind.slice(1)}
                  {worker && props.run.workerNames.length > 1 && (
                    <span class="chip">
                      {/^\d/.test(worker) && "worker "}
                      {findings.text("workers", row) || worker}
                    </span>
                  )}
                </h3>
                <p>{findings.text("message", row)}</p>
                <p class="muted">{findings.text("advice", row)}</p>
                {wordsOf(command).at(1) === "whatif" && (
                  <p class="muted">
                    {findings.text("kind", row) === "slow_component" ? "Split the PETs" : "Replay it"}:{" "}
                    <code>{command}</code>
                  </p>
                )}
                <p class="links">
                  <a href={evidenceOf(props, findings, row)}>See the evidence</a>
                  {props.run.drawn.some(({ name }) => name === worker) && (
                    <a href={props.route.to("timeline", { worker })}>Open the timeline</a>
                  )}
                </p>
              </div>
            </li>
          );
        })}
      </ol>
    </Card>
  );
}
