// The findings, each with a link to its evidence.
import { loadFindings } from "../data/evidence";
import { useLoaded } from "../ui/hooks";
import { Await, Card } from "../ui/parts";
import type { ViewProps } from "./context";
import { evidenceAddress } from "./evidence";
import { FindingItem } from "./finding";
import { NoFindings } from "./no_findings";

export function Findings(props: ViewProps) {
  const { run } = props;
  return (
    <Await loaded={useLoaded(() => loadFindings(run), [run])}>
      {(findings) =>
        findings.length ? (
          <Card title="Findings" class="findings">
            <ol>
              {findings.map((finding) => (
                <FindingItem {...props} finding={finding}>
                  <a href={evidenceAddress(props, finding)}>See the evidence</a>
                </FindingItem>
              ))}
            </ol>
          </Card>
        ) : (
          <NoFindings run={run} />
        )
      }
    </Await>
  );
}
