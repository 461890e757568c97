// The evidence for a replayed finding: its cause on each worker, and the parts of a step before and after the fix.
import { Bars } from "../charts/bars";
import { type Finding, loadFindings } from "../data/evidence";
import { findingTitle } from "../data/finding_titles";
import type { Table } from "../data/table";
import { count, duration, shortName } from "../format";
import { Grid } from "../ui/grid";
import { useLoaded } from "../ui/hooks";
import { Await, Card, Legend, Problem, Tabs } from "../ui/parts";
import { GREW, SHRANK } from "../ui/theme";
import { tableAddress, type ViewProps } from "./context";
import { FindingItem } from "./finding";

/** Our own commands quote a word as 'text', with '\'' for a quote. */
function wordsOf(command: string): string[] {
  return (command.match(/(?:'[^']*'|\\.|[^\s'\\])+/gs) ?? []).map((word) => word.replace(/'([^']*)'|\\(.)/gs, "$1$2"));
}

/** Where the page has the rows that the finding's `table` command would print. */
function rowsAddress({ run, route }: ViewProps, finding: Finding): string {
  const words = wordsOf(finding.text("evidence") || finding.text("command"));
  const option = (name: string) =>
    words.includes(name) ? words[words.indexOf(name) + 1].replace(/\\(.)/gs, "$1") : "";
  const [table, worker, filter] = [words.at(2) ?? "", option("--worker"), option("--match")];
  // Imbalance shows best beside the other workers, among the children of the region's parent.
  if (["regions", "balance"].includes(table) && run.has("regions") && run.workerNames.length > 1 && !run.has("steps"))
    return route.to("balance", { worker: undefined, at: finding.text("subject").split(";").slice(0, -1) });
  if (!run.has(table)) return tableAddress(route, "findings", { worker: "" });
  return tableAddress(route, table, { worker: run.workerNames.includes(worker) ? worker : "", filter });
}

export const evidenceAddress = (props: ViewProps, finding: Finding): string =>
  finding.path ? props.route.to("evidence", { finding: finding.text("priority") }) : rowsAddress(props, finding);

const SIDES: Partial<Record<string, string>> = {
  host: "The host's work",
  device: "The device's work",
  transfers: "Transfers",
};
const SERIES = [
  { name: "Left after the fix", colour: SHRANK },
  { name: "Taken away by the fix", colour: GREW },
];
const [MOST_BLAMED, MOST_OTHERS] = [8, 6];

/** The rows come longest first. Of the others it shows the longest, so that they cannot flatter the finding. */
function ByWorker({ workers, extent }: { workers: Table; extent: string }) {
  const firstOf = (isCause: number, most: number) =>
    workers.rows((row) => workers.number("is_cause", row) === isCause).slice(0, most);
  const rows = [...firstOf(1, MOST_BLAMED), ...firstOf(0, MOST_OTHERS)];
  const bars = rows.map((row) => {
    const [before, after] = [workers.number("before_ns", row), workers.number("after_ns", row)];
    return { label: workers.text("worker", row), values: [Math.min(before, after), Math.max(before - after, 0)] };
  });
  const what = shortName(workers.text("name", 0)) || (SIDES[workers.text("kind", 0)] ?? "");
  const some =
    rows.length < workers.rowCount
      ? ` These are ${rows.length} of ${count(workers.rowCount)}: the longest of those that the finding names, and of the others.`
      : "";
  return (
    <Card title={`${what} on each worker`} about={`Its time in ${extent}, without waiting.${some}`}>
      <Bars bars={bars} series={SERIES} format={duration} />
      <Legend items={SERIES} />
    </Card>
  );
}

function Chosen({ findings, ...props }: ViewProps & { findings: Finding[] }) {
  const asked = props.route.get("finding") || findings[0]?.text("priority");
  const finding = findings.find((each) => each.text("priority") === asked);
  const isRepeated = (one: Finding) => findings.some((each) => each !== one && each.text("kind") === one.text("kind"));
  const tabs = findings.map((each) => ({
    id: each.text("priority"),
    name: `${each.text("priority")}. ${findingTitle(each.text("kind"))}${isRepeated(each) ? `: ${each.text("workers") || shortName(each.text("subject"))}` : ""}`,
    href: evidenceAddress(props, each),
  }));
  if (!finding?.path) return <Problem message={`This run has no replayed finding number ${asked}.`} />;
  const extent = finding.isOfStep ? "a mean step" : "the whole trace";
  return (
    <>
      <Tabs tabs={tabs} current={asked} />
      <Card class="findings">
        <ol>
          <FindingItem {...props} finding={finding}>
            <a href={rowsAddress(props, finding)}>Open its table</a>
          </FindingItem>
        </ol>
      </Card>
      {finding.workers?.text("kind", 0) && finding.workers.rowCount > 1 && (
        <ByWorker workers={finding.workers} extent={extent} />
      )}
      <Grid title={`The critical path of ${extent}`} table={finding.path} />
    </>
  );
}

export function Evidence(props: ViewProps) {
  const loaded = useLoaded(async () => (await loadFindings(props.run)).filter(({ path }) => path), [props.run]);
  return <Await loaded={loaded}>{(findings) => <Chosen {...props} findings={findings} />}</Await>;
}
