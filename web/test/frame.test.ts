// The frame: links, Back, the pickers, the menu on a phone, SQL and published reports.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { button, click, gridOf, link, param, settled, test } from "./harness";

const ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";

async function visit(page: Page, hash: string) {
  await page.evaluate((to) => (location.hash = to), hash);
  await settled(page);
}

const alertsOf = async (page: Page) => (await page.getByRole("alert").allInnerTexts()).join(" ");
const editor = (page: Page) => page.getByLabel("Query", { exact: true });

async function start(page: Page, sql: string) {
  await editor(page).fill(sql);
  await button(page, "Run query").click();
}

test("a link names its run, and still opens it when there are more", async (session, input) => {
  const folder = mkdtempSync(input("added-"));
  cpSync(input("two-runs/plain"), `${folder}/m`, { recursive: true });
  const page = await session.open(await session.serve(folder));
  assert.deepEqual(param(page, "run"), ["m"]);
  assert.equal(await link(page, "All tables").getAttribute("href"), "#tables?run=m");
  cpSync(input("two-runs/gpu"), `${folder}/a`, { recursive: true });
  await page.getByLabel("Run", { exact: true }).waitFor();
  await page.reload();
  await settled(page);
  assert.equal(await page.getByLabel("Run", { exact: true }).inputValue(), "m");
});

test("what a link names and is not there is said, as is a picker that does nothing", async (session, input) => {
  const page = await session.open(`${session.write("report", input("two-runs"))}#kernels?run=gone&table=kernels`);
  assert.match(await alertsOf(page), /no run named “gone”/);
  assert.equal(await gridOf(page), undefined);
  await click(link(page, "gpu"));
  assert.deepEqual([await alertsOf(page), (await gridOf(page))?.name], ["", "kernels"]);
  for (const [hash, said] of [
    ["#timeline?with=rank0&with=rank7", /no worker “rank7”/],
    ["#nothing", /no view named “nothing”. “Overview” is shown/],
    ["#sql", /SQL needs tracelode serve/],
    ["#kernels?run=plain", /nothing for the view “Kernels”/],
    ["#tables?run=gpu&table=nothing", /no table “nothing”/],
    ["#kernels?table=nothing", /no table “nothing”. The first tab is shown/],
    ["#kernels?table=operators", /“operators” is in another view/],
    ["#kernels?worker=rank7", /no worker “rank7”/],
  ] as const) {
    await visit(page, hash);
    assert.match(await page.getByRole("alert").innerText(), said);
  }
  await click(link(page, "Operators"));
  assert.equal(await alertsOf(page), "");

  for (const [hash, said] of [
    ["#balance", "No effect on this view"],
    ["#kernels", ""],
    ["#tables?table=balance", "No effect on this table"],
    ["#tables?table=stragglers", ""],
    ["#tables", "No effect on this view"],
  ]) {
    await visit(page, hash);
    assert.equal(await page.locator(".top [role=status]").textContent(), said, hash);
  }
  assert.equal(await link(page, "All reports").count(), 0);
});

test("Back, Forward and a reload return to where the reader had scrolled", async (session, input) => {
  const address = `${await session.serve(input("two-runs"))}#spans?run=plain`;
  const page = await session.open(address, { viewport: { width: 1280, height: 400 } });
  const scroll = (selector: string, top: number) =>
    page.locator(selector).evaluate((box, y) => box.scrollTo(0, y), top);
  const reaches = (selector: string, top: number) =>
    page.waitForFunction(([box, y]) => document.querySelector(box)?.scrollTop === y, [selector, top] as const);
  await scroll("main", 300);
  await scroll(".grid", 900);
  await click(link(page, "All tables"));
  await page.getByLabel("Run", { exact: true }).selectOption("gpu");
  await settled(page);
  await reaches("main", 0);
  await scroll("main", 200);
  await page.evaluate(() => history.go(-2));
  await reaches("main", 300);
  await reaches(".grid", 900);
  await page.reload();
  await reaches("main", 300);
  await reaches(".grid", 900);
  // Since the reload, that run has to be fetched again.
  await page.evaluate(() => history.go(2));
  await reaches("main", 200);
  await click(page.locator(".catalogue a", { hasText: /^kernels/ }));
  await reaches("main", 0);
});

test("SQL is kept, is not run by a link, holds up no other run and can be cancelled", async (session, input) => {
  const address = await session.serve(input("two-runs"), "--query-seconds", "86400");
  const page = await session.open(`${address}#sql?run=plain&sql=${encodeURIComponent(ENDLESS)}`);
  assert.equal(await editor(page).inputValue(), ENDLESS);
  assert.ok(await button(page, "Run query").isEnabled());
  const draft = "SELECT 'a & b?' -- #1\nAS text";
  await editor(page).fill(draft);
  await click(link(page, "Overview"));
  await click(link(page, "SQL"));
  assert.deepEqual([await editor(page).inputValue(), ...param(page, "sql")], [draft, draft]);

  await start(page, ENDLESS);
  await link(page, "Overview").click();
  await page.getByLabel("Run", { exact: true }).selectOption("gpu");
  await link(page, "Kernels").waitFor();
  await page.getByLabel("Run", { exact: true }).selectOption("plain");
  await link(page, "Kernels").waitFor({ state: "detached" });
  await link(page, "SQL").click();
  await button(page, "Cancel").click();
  await page.getByText("The query was cancelled.").waitFor();
  await start(page, ENDLESS);
  await page.keyboard.press("Escape");
  await page.getByText("The query was cancelled.").waitFor();
  // The server runs four at once, so the last would wait for ever unless these are really stopped.
  for (let i = 0; i < 3; i++) {
    await start(page, ENDLESS);
    await button(page, "Cancel").click();
  }
  await start(page, draft);
  await settled(page);
  await click(link(page, "Overview"));
  await page.goBack();
  await page.getByRole("cell", { name: "a & b?" }).waitFor();
});

test("a column of a result has the unit of its expression, whatever its name", async (session, input) => {
  const page = await session.open(`${await session.serve(input("two-runs/plain"))}#sql`);
  await start(
    page,
    "SELECT count(dur_ns), max(dur_ns) AS most, max(self_ns) / min(dur_ns), count(*) AS n_ns FROM events",
  );
  await settled(page);
  assert.deepEqual(await page.getByRole("cell").allInnerTexts(), ["200", "9.00 µs", "9", "200"]);
  assert.match(await page.getByRole("columnheader").first().innerText(), /^count\(dur_ns\)/);
});

test("a published report links back to its index", async (session, input) => {
  const folder = mkdtempSync(input("site-"));
  execFileSync("git", ["init", "--quiet", "--bare", "--initial-branch=main", `${folder}/site.git`]);
  const path = session.run("publish", input("two-runs/plain"), "--repo", `${folder}/site.git`, "--name", "First");
  execFileSync("git", ["clone", "--quiet", `${folder}/site.git`, `${folder}/site`]);
  const site = pathToFileURL(`${folder}/site/`).href;
  const page = await session.blank(site);
  await page.goto(site + path.trim());
  await link(page, "All reports").click();
  await link(page, "First").click();
  await page.getByRole("heading", { name: "First" }).waitFor();
});

test("on a phone the menu shows the current view, and unfolds to show all", async (session, input) => {
  const address = `${session.write("report", input("two-runs"), "--name", "A long title ".repeat(5))}#tables`;
  const page = await session.open(address, { viewport: { width: 360, height: 700 } });
  const outOfSight = (selector: string) =>
    page.locator(selector).evaluateAll((all) =>
      all.flatMap((each) => {
        const { left, right, bottom, width } = each.getBoundingClientRect();
        return left < 0 || right > innerWidth || bottom > innerHeight || !width ? [each.textContent] : [];
      }),
    );
  assert.deepEqual(await outOfSight(".menu [aria-current], .top :is(h1, select, button, small, .picker span)"), []);
  await click(button(page, "All views"));
  assert.deepEqual(await outOfSight(".menu a"), []);
  await click(link(page, "Operators"));
  assert.equal((await gridOf(page))?.name, "operators");
  assert.equal(await button(page, "All views").getAttribute("aria-expanded"), "false");
  assert.deepEqual(await outOfSight(".menu [aria-current]"), []);
});
