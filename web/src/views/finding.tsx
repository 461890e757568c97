// One finding in words: its gain, what was seen, what to do, and the step before and after.
import type { ComponentChildren } from "preact";
import { StepBars } from "../charts/step_bars";
import type { Finding } from "../data/evidence";
import { findingTitle } from "../data/finding_titles";
import { duration, share } from "../format";
import { Prose } from "../ui/parts";
import type { ViewProps } from "./context";
import { placeAddress } from "./places";

/** What mending it gains in a step or, where nothing was replayed, the time that it costs in all. */
function Stake({ finding }: { finding: Finding }) {
  const isGain = !Number.isNaN(finding.number("gain_ns"));
  const time = finding.number(isGain ? "gain_ns" : "at_stake_ns");
  const part = finding.number(isGain ? "gain_pct" : "at_stake_pct") / 1e4;
  return (
    <div class="stake">
      {isGain && <span>gain</span>}
      <b>{Number.isNaN(part) ? "!" : share(part)}</b>
      {!Number.isNaN(time) && <span>{duration(time)}</span>}
      {!Number.isNaN(time) && <span>{isGain && finding.isOfStep ? "a step" : "in all"}</span>}
    </div>
  );
}

/** Beside the worker that causes it stands one that waits for it, if there is one. */
function timelineOf(props: ViewProps, finding: Finding): string | undefined {
  const { place, workers } = finding;
  const waiting = workers?.where("is_cause", "false").text("worker", 0);
  const show = place?.show ?? finding.text("subject").split(";").at(-1);
  return placeAddress(props, finding.text("worker"), { ...place, show, others: waiting ? [waiting] : [] });
}

/** The slider starts at the pace that the fix assumes. */
function whatifOf({ run, route }: ViewProps, { workers, text }: Finding): string | undefined {
  const blamed = workers?.where("is_cause", "true");
  if (!blamed?.text("kind", 0) || !run.has("whatif_curves")) return undefined;
  // Its curve is of the most exposed collective, with the host's calls; its gain is of all transfers.
  if (text("command").endsWith(" --network 0")) return route.to("whatif", { change: "network", factor: 0 });
  const factor = (blamed.number("after_ns", 0) / blamed.number("before_ns", 0) || 0).toFixed(2);
  return route.to("whatif", { finding: blamed.text("priority", 0), factor });
}

/** What the replay changed before it came to this fix. */
const startOf = (finding: Finding) =>
  finding.text("message").includes("provided that the host") ? "If the host kept up" : "Other fixes first";

export function FindingItem({
  finding,
  children,
  ...props
}: ViewProps & { finding: Finding; children?: ComponentChildren }) {
  const [worker, command] = [finding.text("worker"), finding.text("command")];
  const [timeline, whatif] = [timelineOf(props, finding), whatifOf(props, finding)];
  return (
    <li>
      <Stake finding={finding} />
      <div>
        <h3>
          {findingTitle(finding.text("kind"))}
          {worker && props.run.workerNames.length > 1 && (
            <span class="chip">
              {/^\d/.test(worker) && "worker "}
              {finding.text("workers") || worker}
            </span>
          )}
        </h3>
        <p>{finding.text("message")}</p>
        {finding.path && <StepBars path={finding.path} start={startOf(finding)} />}
        <p class="muted">
          <Prose text={finding.text("advice")} />
        </p>
        {command.startsWith("tracelode whatif ") && (
          <p class="muted">
            {finding.text("kind") === "slow_component" ? "Split the PETs" : "Replay it"}: <code>{command}</code>
          </p>
        )}
        <p class="links">
          {children}
          {timeline && <a href={timeline}>Show it in the timeline</a>}
          {whatif && <a href={whatif}>Try other changes</a>}
        </p>
      </div>
    </li>
  );
}
