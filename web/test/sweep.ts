// Opens every tab of every view of an input's report, and compares each table on the way with the command line's.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { gridOf, type Row, type Session, settled } from "./harness";

/** These views show only the rows of one region or one finding. */
const NARROWED = /^#(balance|evidence)\b/;

const isSame = (shown: string, cell: Row[string]) =>
  typeof cell === "number" ? shown !== "" && Number(shown) === cell : shown === String(cell ?? "");

async function visit(page: Page, hash: string) {
  await page.evaluate((to) => (location.hash = to), hash);
  await settled(page);
}

const addressesOf = (page: Page, menu: string) =>
  page.locator(`${menu} a`).evaluateAll((links) => links.map((each) => each.getAttribute("href") ?? ""));

export async function sweep(session: Session, path: string, views: string[]): Promise<void> {
  const page = await session.open(session.write("report", path));
  const menu = await page.locator(".menu a").allTextContents();
  assert.deepEqual(
    views.filter((view) => !menu.includes(view)),
    [],
    `the menu has ${menu.join()}`,
  );
  const isMany = session.table("workers", path).length > 1;
  let compared = 0;
  for (const view of [...(await addressesOf(page, ".menu")), "#tables?table=workers&rows=merged"]) {
    await visit(page, view);
    for (const tab of [view, ...(await addressesOf(page, ".tabs")).slice(1)]) {
      if (tab !== view) await visit(page, tab);
      assert.deepEqual(await page.locator("[role=alert]").allTextContents(), [], tab);
      assert.doesNotMatch(await page.locator("main").innerText(), /\bNaN\b|Infinity|undefined/, tab);
      const grid = await gridOf(page);
      if (!grid || grid.name === "workers") continue;
      const expected = session.table(
        grid.name,
        path,
        ...(isMany && (await page.locator("[aria-pressed=true]", { hasText: /^Merged$/ }).count()) ? ["--merge"] : []),
      );
      const isPart = NARROWED.test(tab) || grid.name === "metrics";
      assert.ok(isPart ? grid.rowCount > 0 : grid.rowCount === expected.length, `${tab} has ${grid.rowCount} rows`);
      for (const row of grid.rows) {
        const isIt = (each: Row) => Object.entries(row).every(([name, shown]) => isSame(shown, each[name]));
        assert.ok(expected.some(isIt), `${tab} has ${JSON.stringify(row)}`);
        compared++;
      }
    }
  }
  assert.ok(compared > 0);
}
