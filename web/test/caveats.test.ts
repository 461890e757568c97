// What the terminal warns of stands above every view, and comparisons show the right figures under the right names.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { Locator, Page } from "playwright-core";
import { button, click, link, param, pointOn, settled, test, tipAt } from "./harness";

type Input = (name: string) => string;

const said = (input: Input, name: string) =>
  (JSON.parse(readFileSync(input("caveats/said.json"), "utf8")) as Record<string, string>)[name];
const textOf = async (target: Locator) => (await target.innerText()).replace(/\s+/g, " ");
const banner = (page: Page) => page.locator("main > .caveats");
const canvasOf = (page: Page, index = 0) => page.locator(".flame canvas").nth(index);

async function visit(page: Page, hash: string) {
  await page.evaluate((to) => (location.hash = to), hash);
  await settled(page);
}

async function tipOf(page: Page, across: number, level: number, graph = 0) {
  await canvasOf(page, graph).scrollIntoViewIfNeeded();
  await settled(page);
  return tipAt(page, await pointOn(canvasOf(page, graph), across, level * 20 + 10));
}

/** The page names a file by its last part, and a side of a diff by its title. */
async function assertWarnsAsTerminal(page: Page, stderr: string, count: number) {
  const warnings = [...stderr.matchAll(/^tracelode: warning: (?:\S*\/)?(.*)$/gm)].map((match) =>
    match[1].replaceAll("`", ""),
  );
  assert.equal(warnings.length, count, stderr);
  const shown = ((await banner(page).textContent()) ?? "").replace(/ \((before|after)\)/g, "").toLowerCase();
  for (const warning of warnings) assert.ok(shown.includes(warning.toLowerCase()), `${warning}\nis not in ${shown}`);
}

test("a diff with a killed run has the terminal's warnings above every view", async (session, input) => {
  const page = await session.open(session.write("diff", input("caveats/slow-ocean"), input("caveats/killed")));
  const terminal = said(input, "killed");
  const first = banner(page).locator("li").first();
  assert.match(await textOf(first), /killed \(after\) was killed/);
  const [above, below] = [await first.boundingBox(), await page.locator(".tiles").boundingBox()];
  assert.ok(above && below && above.y < below.y);
  for (const view of await page.locator(".menu a").allTextContents()) {
    await click(link(page, view));
    await assertWarnsAsTerminal(page, terminal, 7);
  }
  await page.getByLabel("Run", { exact: true }).selectOption("before: slow-ocean");
  await settled(page);
  await assertWarnsAsTerminal(page, terminal, 7);
});

test("lost input is shown whichever worker is picked, and leaves the timeline its room", async (session, input) => {
  for (const address of [
    session.write("report", input("caveats/quiet")),
    await session.serve(input("caveats/quiet")),
  ]) {
    const page = await session.open(`${address}#overview?run=cut&worker=a`);
    await assertWarnsAsTerminal(page, said(input, "cut"), 1);
    assert.match(await textOf(banner(page)), /^Part of the input was lost/);
    assert.match(await textOf(page.locator("main")), /No findings, but part of the input was lost/);
    assert.equal(await page.locator(".good").count(), 0);
    if (address.startsWith("http")) continue;

    await page.setViewportSize({ width: 390, height: 844 });
    await visit(page, "#timeline?run=cut&worker=a");
    assert.ok(((await banner(page).boundingBox())?.height ?? NaN) < 40);
    await click(button(page, "2 more"));
    assert.match(await textOf(banner(page)), /b\.json: .*input_cut_short.* empty is not on this page/);

    await visit(page, "#overview?run=short");
    assert.match(await textOf(page.locator("main")), /No findings, but the run has only 5 events/);
    await visit(page, "#overview?run=whole");
    assert.match(await textOf(page.locator(".banner.good")), /^No findings\./);
    await visit(page, "#flame?run=whole&against=run:cut");
    assert.match(await textOf(page.locator(".flame .caveats")), /^cut · Part of the input was lost/);
  }
});

test("a side of several runs is named and drawn as all of them", async (session, input) => {
  const page = await session.open(session.write("diff", input("caveats/one"), input("caveats/two")));
  assert.match(await textOf(page.locator(".tiles")), /after 60.0 µs 2 runs together: a, b /);
  assert.match(await tipOf(page, 0.5, 1), /^work Before 10.0 µs .* After 60.0 µs /);
});

test("an experiment with too few runs says so, with its failures and what run warned of", async (session, input) => {
  const page = await session.open(session.write("report", input("caveats/few")));
  const sentences = said(input, "few").match(/(?<=^ {2})(Too few runs|old: ).*$/gm) ?? [];
  assert.equal(sentences.length, 2);
  assert.match(await textOf(page.locator(".verdicts")), /too few runs/);
  assert.doesNotMatch(await textOf(page.locator("main")), /no difference shown/);
  assert.match(await textOf(page.locator(".tiles")), /Runs 7 1 failed/);
  await click(link(page, "All tables"));
  const shown = await textOf(banner(page));
  for (const sentence of [...sentences, "tool has changed since earlier runs"])
    assert.ok(shown.includes(sentence), shown);
});

test("an experiment opens on its verdict, effect and cause", async (session, input) => {
  const page = await session.open(session.write("report", input("caveats/explained")));
  const [{ ratio_low: low, ratio_high: high }] = session.table("comparisons", input("caveats/explained"));
  const saving = (ratio: unknown) => `−${((1 - Number(ratio)) * 100).toFixed(1)}%`;
  const verdict = /^ {2}(new is .*)$/m.exec(said(input, "explained"))?.[1] ?? assert.fail("the summary has no verdict");
  const shown = await textOf(page.locator("main section").first());
  for (const text of [
    verdict,
    `−19.9% against the baseline 95% interval ${saving(low)} to ${saving(high)}`,
    "new saves most time in parse: 20.0 ms against 30.0 ms",
  ])
    assert.ok(shown.includes(text), `${text}\nis not in ${shown}`);
  assert.match(await textOf(page.locator(".tiles")), /Subjects 2 old, new Runs 16 none failed/);
  assert.match(await textOf(page.locator(".grid")), / 50\.4 ms /);
  assert.equal(await link(page, "Overview").count(), 0);
  assert.equal(await banner(page).count(), 0);
});

test("turned flame graphs have each function's own weights, and come back from a link", async (session, input) => {
  const page = await session.open(`${session.write("report", input("caveats/calls"))}#flame?mode=inverted`);
  const parse = session.table("functions", input("caveats/calls")).find(({ name }) => name === "parse");
  assert.deepEqual([parse?.total, parse?.self], [78, 38]);
  assert.equal(await tipOf(page, 0.7, 1), "parse Total 78 · 78.0% Self 38 · 38.0%");
  assert.equal(await tipOf(page, 0.1, 2), "alloc, called through parse Self 40 · 40.0%");
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.7, 30)));
  await settled(page);
  await page.reload();
  await settled(page);
  assert.match(await textOf(page.locator(".status")), /^parse self 38 · 38.0%/);

  await click(link(page, "Its callers and callees"));
  await page.reload();
  await settled(page);
  assert.equal(await tipOf(page, 0.5, 1), "parse Total 78 · 78.0% Self 38 · 38.0%");
  assert.equal(await tipOf(page, 0.5, 0), "parse, called through main Total 78 · 78.0% Self 38 · 38.0%");
  await visit(page, "#flame?at=main&at=gone");
  assert.match(await textOf(page.locator(".flame .banner")), /no gone/);
});

test("an ocean that takes twice as long on half the PETs has grown", async (session, input) => {
  const page = await session.open(session.write("diff", input("caveats/balanced"), input("caveats/slow-ocean")));
  await page.getByLabel("Show", { exact: true }).selectOption("around");
  await page.getByLabel("Function", { exact: true }).selectOption("mixing");
  await settled(page);
  assert.match(await tipOf(page, 0.5, 0, 1), /^mixing Before 100 ms .* After 200 ms .* Change \+100 ms \(\+100\.0%\)/);
  const [red, , blue] = await canvasOf(page, 1).evaluate((canvas: HTMLCanvasElement) => [
    ...(canvas.getContext("2d")?.getImageData(canvas.width / 2, 4, 1, 1).data ?? []),
  ]);
  assert.ok(red > blue);

  await click(button(page, "Share"));
  await click(page.locator(".flame").getByRole("button", { name: "Before" }));
  await page.reload();
  await settled(page);
  assert.deepEqual(param(page, "function"), ["mixing"]);
  assert.deepEqual(await page.locator('.flame [aria-pressed="true"]').allTextContents(), ["Before", "Share"]);
  assert.match(await tipOf(page, 0.5, 0, 1), /Change of share/);
});
