// A finding's evidence, what-if, and the job at a glance.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { findingTitle } from "../src/data/finding_titles";
import { duration, share } from "../src/format";
import { click, link, param, type Row, type Session, settled, test } from "./harness";

const textOf = async (page: Page, selector: string) =>
  (await page.locator(selector).first().innerText()).replace(/\s+/g, " ");

/** What the command that the page offers says of a step. */
async function predicted(session: Session, page: Page, path: string): Promise<number> {
  const words = (await page.locator(".command code").last().innerText()).replace("PATH", path).split(" ");
  const rows = JSON.parse(session.run(...words.slice(1), "--format", "json")) as Row[];
  return rows.reduce((sum, row) => sum + Number(row.after_ns), 0) / rows.length;
}

async function slide(page: Page, key: string) {
  await page.getByLabel("Factor", { exact: true }).press(key);
  await settled(page);
}

test("a finding shows its cause in the step, on each worker and in the timeline", async (session, input) => {
  const page = await session.open(session.write("report", input("straggler")));
  assert.match(
    await textOf(page, ".step-bars"),
    /^As measured augment, mostly on rank1 150 ms .*172 ms Fixed, replayed .*gain 145 ms 27\.0 ms/,
  );
  await click(link(page, "See the evidence"));
  assert.match(await textOf(page, ".card:has(> .bars)"), /^augment on each worker .* rank1 150 ms rank0 4\.19 ms/);
  await click(link(page, "Show it in the timeline"));
  await page.locator(".selection h2", { hasText: "augment" }).waitFor();
  assert.deepEqual(param(page, "with"), ["rank1", "rank0"]);
  assert.match(await textOf(page, ".selection"), /Duration 1\d\d ms/);
});

test("findings have the terminal's titles and figures, and a trace without steps has no step", async (session, input) => {
  for (const [kind, title] of JSON.parse(readFileSync(input("finding_titles.json"), "utf8")) as string[][])
    assert.equal(findingTitle(kind), title);
  assert.deepEqual(
    [duration(1125), duration(1375), duration(100_500), share(0.1225), share(0.12853)],
    ["1.12 µs", "1.38 µs", "100 µs", "12.2%", "12.8%"],
  );
  const page = await session.open(session.write("report", input("unmarked.json")));
  assert.match(await textOf(page, ".findings li"), /^gain \S+ \S+ ms in all No tensor cores .* If the host kept up /);
  await click(link(page, "See the evidence"));
  await page.getByRole("heading", { name: "The critical path of the whole trace" }).waitFor();
  await click(link(page, "Try other changes"));
  assert.match(await textOf(page, ".outcome"), /^The traced work takes /);
  await page.evaluate(() => (location.hash = "#timeline?show=earlier"));
  await page.locator(".selection", { hasText: "launched before the recording began" }).waitFor();
});

test("a file's slider follows the curves, and its link brings it back", async (session, input) => {
  const path = input("straggler");
  const page = await session.open(session.write("report", path));
  await click(link(page, "Try other changes"));
  assert.equal(await textOf(page, ".whatif h2"), "augment on rank 1");
  await slide(page, "Home");
  assert.match(
    await textOf(page, ".outcome"),
    new RegExp(`takes ${duration(await predicted(session, page, path))}.*gain of 85`),
  );
  await click(page.locator(".choices a", { hasText: "The network" }));
  await slide(page, "End");
  await slide(page, "ArrowLeft");
  const outcome = await textOf(page, ".outcome");
  assert.match(outcome, new RegExp(`takes about ${duration(await predicted(session, page, path))}.*a loss`));
  const again = await session.open(page.url());
  assert.equal(await textOf(again, ".outcome"), outcome);
  await again.evaluate(() => (location.hash = "#whatif?change=op&name=aten::relu"));
  await again.getByText("only for the changes in its list").waitFor();
});

test("a server replays any op on any ranks", async (session, input) => {
  const path = input("grid");
  const page = await session.open(`${await session.serve(path)}#whatif`);
  for (const [label, text] of [
    ["Name", "aten::mm"],
    ["Ranks", "1,4-5"],
  ]) {
    await page.getByLabel(label, { exact: true }).fill(text);
    await page.getByLabel(label, { exact: true }).press("Enter");
    await settled(page);
  }
  await slide(page, "ArrowLeft");
  assert.match(await textOf(page, ".command"), /--scale aten::mm=0\.45 --on 1,4-5$/);
  assert.match(await textOf(page, ".outcome"), new RegExp(`takes ${duration(await predicted(session, page, path))},`));
  assert.match(await textOf(page, ".whatif"), /What limits it after the change .* mostly on \S+/);
});

test("the job's grid has each rank in its place, and the slow one stands out", async (session, input) => {
  const path = input("grid");
  const page = await session.open(`${session.write("report", path)}#job`);
  const places = await page
    .locator(".rank-grid > div")
    .evaluateAll((rows) => rows.map((row) => [...row.querySelectorAll(".box")].map((box) => box.textContent)));
  assert.deepEqual(places, [
    ["01", "23"],
    ["45", "67"],
  ]);
  const blues = await page
    .locator(".rank-grid a")
    .evaluateAll((cells) => cells.map((cell) => Number(/(\d+)\)/.exec(getComputedStyle(cell).backgroundColor)?.[1])));
  assert.deepEqual(
    blues.flatMap((blue, rank) => (blue < 200 ? rank : [])),
    [5],
  );
  const [worst] = session.table("delays", path);
  assert.ok(
    (await textOf(page, ".verdict")).includes(
      `${String(worst.worker)} makes a step about ${duration(Number(worst.delay_ns))}`,
    ),
  );
  const blocks = session.table("schedule", path);
  assert.equal(await page.locator(".stages .track a").count(), blocks.length);
  assert.ok((await textOf(page, ".stages")).includes(`Stage 1 ${String(worst.worker)}`));
  // The link is in the worker's own times, which are 50 ms ahead.
  const last = blocks.map(({ name }) => name).lastIndexOf("backward");
  await click(page.locator(".stages .track a").nth(last));
  const [from, to] = param(page, "window")[0].split("_").map(Number);
  assert.ok(Math.abs((from + to) / 2 - Number(blocks[last].start_ns) - Number(blocks[last].dur_ns) / 2 - 50e6) < 1e6);
});
