// Load balance, the flame graph, comparisons and experiments.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { duration } from "../src/format";
import { button, click, drag, gridOf, link, param, pointOn, settled, test, tipAt } from "./harness";

const canvasOf = (page: Page, index = 0) => page.locator("main canvas").nth(index);
const picture = (page: Page) => canvasOf(page).evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());

test("the balance chart descends, and its columns add up to their region", async (session, input) => {
  const page = await session.open(`${session.write("report", input("esmf"))}#balance`);
  const crumbs = () => page.locator(".crumbs > *").allTextContents();
  assert.deepEqual(await crumbs(), ["All", "[ESMF]"]);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.1, 300)));
  await settled(page);
  assert.deepEqual(await crumbs(), ["All", "[ESMF]", "[earth] RunPhase1"]);
  const rows = session.table("regions", input("esmf"), "--worker", "0");
  const cell = (path: string, name: string) =>
    duration(Number(rows.find((row) => row.path === `[ESMF];[earth] RunPhase1${path}`)?.[name]));
  const tip = await tipAt(page, await pointOn(canvasOf(page), 0.1, 300));
  assert.ok(
    tip.startsWith(`PET 0 · ${cell("", "total_ns")}`) &&
      tip.includes(`[ATM] RunPhase1 ${cell(";[ATM] RunPhase1", "total_ns")}`),
    tip,
  );
  assert.ok(!tip.includes("[OCN] RunPhase1"), "PET 0 has no ocean");
  assert.ok((await page.locator(".legend button").allTextContents()).includes("(self)"));
  await click(link(page, "All"));
  assert.deepEqual(await crumbs(), ["All"]);
  await click(link(page, "MPI"));
  assert.deepEqual(await page.locator(".legend button").allTextContents(), ["MPI_Allreduce"]);
});

test("components share a bar only if they are known to share PETs", async (session, input) => {
  for (const [name, labels, figures] of [
    ["esmf", ["PET 0-4: ATM", "PET 5-7: OCN"], ["364 ms", "364 ms"]],
    ["ESMF_Profile.summary", ["OCN, on 3 PETs", "ATM, on 5 PETs"], ["360 ms", "132 ms"]],
  ] as const) {
    const page = await session.open(session.write("report", input(name)));
    const bars = page.locator(".bars", { hasText: labels[0] });
    assert.deepEqual(await bars.locator(".label").allTextContents(), labels);
    assert.deepEqual(await bars.locator(".figure").allTextContents(), figures);
  }
});

test("the balance chart zooms, hides, turns and saves", async (session, input) => {
  const page = await session.open(`${session.write("report", input("esmf"))}#balance`);
  const seen = new Set([await picture(page)]);
  for (const name of ["[earth] Init 1", "Show none", "Log axis", "Swap axes", "Large"]) {
    await click(button(page, name));
    assert.ok(!seen.has(await picture(page)), name);
    seen.add(await picture(page));
    await click(button(page, name.startsWith("[") || name === "Show none" ? "Show all" : name));
  }
  await drag(page, await pointOn(canvasOf(page), 0.55, 100), await pointOn(canvasOf(page), 0.98, 100));
  assert.equal(await canvasOf(page).getAttribute("data-columns"), "4");
  await canvasOf(page).press("ArrowRight");
  assert.match(await page.locator(".tip").innerText(), /^PET [4-7]/);
  await click(button(page, "Reset zoom"));
  assert.equal(await canvasOf(page).getAttribute("data-columns"), "8");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save image").click()]);
  assert.equal(readFileSync(await download.path(), "latin1").slice(1, 4), "PNG");
});

test("the flame graph zooms, searches, inverts and shows callers", async (session, input) => {
  const page = await session.open(`${session.write("report", input("stacks/before"))}#flame`);
  const status = async () => (await page.locator(".status").innerText()).replace(/\s+/g, " ");
  const weights = new Map(session.table("functions", input("stacks/before")).map((row) => [row.name, row]));
  assert.match(await status(), /^all 100 · 100.0%/);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.1, 50)));
  await settled(page);
  assert.deepEqual(param(page, "at"), ["main", "parse"]);
  assert.ok((await status()).startsWith(`parse ${String(weights.get("parse")?.total)} ·`));
  await canvasOf(page).press("Escape");
  await page.getByLabel("Find functions").fill("ALLOC");
  await settled(page);
  assert.ok((await status()).includes(`Matches: ${String(weights.get("alloc")?.total)} ·`));
  await click(link(page, "Inverted"));
  assert.match(
    await tipAt(page, await pointOn(canvasOf(page), 0.1, 30)),
    new RegExp(`^alloc Total ${String(weights.get("alloc")?.self)} `),
  );
  await click(link(page, "Callers and callees"));
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.1, 30)), /^alloc, called through parse Total 40 /);
  await page.getByLabel("Function", { exact: true }).selectOption("draw");
  await settled(page);
  assert.match(await tipAt(page, await pointOn(canvasOf(page, 1), 0.1, 30)), /^alloc Total 20 /);
});

test("the overview of samples has their library calls and hottest path", async (session, input) => {
  const path = input("library.folded");
  const page = await session.open(session.write("report", path));
  const textOf = async (title: string) =>
    (await page.locator(".card", { has: page.getByRole("heading", { name: title }) }).innerText()).replace(/\s+/g, " ");
  assert.match(await textOf("Library calls"), /dumps .* called by save .* 300 75\.0%$/);
  assert.match(await textOf("Hottest path"), /main .* 1 400 100\.0% save .* 2 300 75\.0% dumps .* 3 300 75\.0%$/);
  assert.equal(await page.getByRole("heading", { name: "Threads" }).count(), 0);
});

test("workers on clocks of their own have the length of the longest", async (session, input) => {
  const page = await session.open(session.write("report", input("apart")));
  assert.match(
    (await page.locator(".tiles").innerText()).replace(/\s+/g, " "),
    /Length 2\.00 ms of the longest worker/,
  );
});

test("samples are shown in time order", async (session, input) => {
  const page = await session.open(`${session.write("report", input("stacks/before"))}#flame?mode=time&window=0_100000`);
  const secondLane = 34 + 28 + 20 + 18 + 9;
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.3, secondLane)), /^parse Duration 70.0 µs/);
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.9, secondLane - 18)), /^main /);
});

test("a flame graph is compared with another run's", async (session, input) => {
  const page = await session.open(`${session.write("report", input("stacks"))}#flame?run=after`);
  await page.getByLabel("Compare with").selectOption("run:before");
  await settled(page);
  assert.match(
    await tipAt(page, await pointOn(canvasOf(page), 0.1, 50)),
    /^draw Other 30 .* This 130 .* Change of share \+35.0 points/,
  );
});

test("a stack of any depth is drawn and turned", async (session, input) => {
  const page = await session.open(`${session.write("report", input("deep"))}#flame?mode=inverted`);
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.1, 30)), /^f\d Total /);
  await click(link(page, "Timeline"));
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.5, 90)), /^f0 /);
});

test("a diff has the command line's changes", async (session, input) => {
  const sides = [input("job"), input("slower")];
  const page = await session.open(session.write("diff", ...sides, "--format", "html"));
  const [first] = JSON.parse(session.run("diff", ...sides, "--format", "json")) as {
    name: string;
    change_ns: number;
  }[];
  const shown = (await gridOf(page))?.rows[0];
  assert.deepEqual([shown?.name, shown?.change_ns], [first.name, String(first.change_ns)]);
  assert.equal(await page.locator(".bars .figure").first().innerText(), `+${duration(first.change_ns)}`);
  assert.match(await page.locator(".tiles").innerText(), /beyond its noise/);
  await page.getByText("Colour is the change in time").waitFor();
  const mixed = await session.open(session.write("diff", input("quick.json"), input("slow.json"), "--format", "html"));
  assert.deepEqual(await mixed.locator(".bars .label").allTextContents(), [
    "(outside every op)outside ops",
    "aten::mmhost",
    "gemmkernel",
  ]);
});

test("a diff of stacks is of weights, and leads with the fix", async (session, input) => {
  const sides = [input("stacks/after"), input("stacks/before")];
  const page = await session.open(session.write("diff", ...sides, "--format", "html"));
  assert.match(await page.locator(".tiles").innerText(), /−100 ms \(−50\.0%\)/);
  assert.deepEqual(await page.locator(".bars .label").allInnerTexts(), ["draw"]);
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.5, 5)), /Change −100\b/);
  const shares = await session.open(session.write("diff", ...sides, "--shares", "--format", "html"));
  await shares.getByText("Larger share").waitFor();
  assert.match(await shares.locator(".bars .figure").first().innerText(), /^[+−]\d+\.\d points$/);
});

test("an experiment shows its points, intervals, verdict and drift", async (session, input) => {
  const page = await session.open(session.write("report", input("experiment")));
  const metrics = session.table("metrics", input("experiment"));
  for (const [i, subject] of (await page.locator(".subject").all()).entries()) {
    assert.equal(await subject.locator("circle").count(), metrics[i].runs);
    const tip = await tipAt(page, await pointOn(subject, 0.5, 30));
    assert.ok(
      tip.includes(`interval ${duration(Number(metrics[i].mean_low))} to ${duration(Number(metrics[i].mean_high))}`),
      tip,
    );
  }
  assert.equal(await page.locator(".subject").count(), 2);
  assert.equal(
    await page.locator(".notices .chip").innerText(),
    session.table("comparisons", input("experiment"))[0].verdict,
  );
  await page.locator(".u-over").hover();
  assert.match(await page.locator(".tip").innerText(), /^run \d+/);
});
