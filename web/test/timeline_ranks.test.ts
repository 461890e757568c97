// What the timeline draws between the ranks of a job, whose clocks differ.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { button, click, param, pointOn, type Session, settled, test, tipAt } from "./harness";

const canvasOf = (page: Page) => page.locator(".stage canvas");
const panelOf = async (page: Page) => (await page.locator(".selection").innerText()).replace(/\s+/g, " ");
const arrowsOf = async (page: Page) => Number(await canvasOf(page).getAttribute("data-rank-arrows"));

async function joinsRanks(session: Session, address: string, path: string) {
  const [wait] = session.table("dependencies", path).filter((row) => row.worker === "rank2" && row.step === 1);
  const from = Number(wait.start_ns) - 20e6;
  const window = `window=${from}_${from + 40e6}`;
  const page = await session.open(`${address}#timeline?worker=rank2&with=rank0&compact=1&${window}&show=ncclDevKernel`);
  assert.match(await page.locator(".timeline-notes").innerText(), /match that of rank2: rank0 by \+156 ms\.$/);
  assert.match(await panelOf(page), /Waited for rank1 \(9.00 ms\) Launched by .* Worker rank2/);
  assert.equal(await arrowsOf(page), 0);
  // The path is on the rank that is not shown, until the moment when the wait ends.
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.715, 62)), /^The job waits for rank1 .*Step 1 /);

  await click(page.locator(".selection").getByRole("button", { name: "rank1" }));
  await page.locator(".selection", { hasText: "Kept waiting" }).waitFor();
  await settled(page);
  assert.match(await panelOf(page), /Kept waiting rank0 \(9.00 ms\), rank2 \(9.00 ms\) Launched by .* Worker rank1 /);
  assert.deepEqual(param(page, "with"), ["rank0", "rank2", "rank1"]);
  const start = Number(/Start ([\d.]+) ms/.exec(await panelOf(page))?.[1]);
  assert.ok(Math.abs(start * 1e6 - Number(wait.start_ns) - Number(wait.wait_ns)) < 1000, String(start));
  assert.equal(await arrowsOf(page), 2);

  await click(button(page, "Close"));
  await click(button(page, "Fit"));
  assert.equal(await arrowsOf(page), 4);
  await click(button(page, "Rank arrows"));
  assert.equal(await arrowsOf(page), 0);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.25, 62)));
  await page.locator(".selection", { hasText: /Worker\s*rank1/ }).waitFor();
}

test("a file has arrows and the critical path across ranks", (session, input) =>
  joinsRanks(session, session.write("report", input("skewed")), input("skewed")));
test("a server has arrows and the critical path across ranks", async (session, input) =>
  joinsRanks(session, await session.serve(input("skewed")), input("skewed")));

test("a pipeline's receive leads to its send", async (session, input) => {
  const [{ worker, from_worker: sender, start_ns: start, wait_ns: wait }] = session.table(
    "dependencies",
    input("stages"),
  );
  const window = `window=${start}_${Number(start) + Number(wait)}`;
  const page = await session.open(
    `${session.write("report", input("stages"))}#timeline?worker=${worker}&${window}&show=ncclDevKernel_SendRecv(ncclDevKernelArgsStorage)`,
  );
  assert.match(await panelOf(page), new RegExp(`Received from ${sender} \\(waited [\\d.]+ ms for it\\)`));
  await click(page.locator(".selection").getByRole("button", { name: String(sender) }));
  await page.locator(".selection", { hasText: `Sent to${worker}` }).waitFor();
  await settled(page);
  assert.ok((await arrowsOf(page)) > 0);
});
