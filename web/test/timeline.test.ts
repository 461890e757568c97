// The timeline, from a file and from a server.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import type { Page } from "playwright-core";
import { button, click, drag, gridOf, param, pointOn, type Session, settled, test, tipAt } from "./harness";

const canvasOf = (page: Page) => page.locator(".stage canvas");

/** Does something, and gives the window that the address then gets. */
async function windowAfter(page: Page, act: () => Promise<unknown>): Promise<{ from: number; length: number }> {
  const before = page.url();
  await act();
  await page.waitForURL((url) => url.href !== before);
  await settled(page);
  const [from, to] = param(page, "window")[0].split("_").map(Number);
  return { from, length: to - from };
}

async function find(page: Page, text: string) {
  await page.getByLabel("Find spans").fill(text);
  await settled(page);
  await page.getByLabel("Find spans").press("Enter");
  await page.locator(".selection h2", { hasText: text }).waitFor();
  await settled(page);
}

async function moves(session: Session, address: string) {
  const page = await session.open(`${address}#timeline?window=10000000_20000000`);
  const middle = await pointOn(canvasOf(page), 0.5, 300);
  await page.mouse.move(...middle);
  const wheeled = await windowAfter(page, () => page.mouse.wheel(0, -200));
  assert.ok(wheeled.length < 7e6 && Math.abs(wheeled.from + wheeled.length / 2 - 15e6) < 5e4);
  const closer = await windowAfter(page, () => page.keyboard.press("w"));
  const later = await windowAfter(page, () => page.keyboard.press("d"));
  assert.ok(closer.length < wheeled.length && later.from > closer.from && Math.abs(later.length - closer.length) < 3);
  const dragged = await windowAfter(page, () => drag(page, middle, [middle[0] + 200, middle[1]]));
  assert.ok(dragged.from < later.from);
}

async function selects(session: Session, address: string, path: string) {
  const page = await session.open(`${address}#timeline`);
  assert.equal(await page.getByRole("button", { name: /^Remove / }).count(), 2);
  await find(page, "gemm");
  const calls = session
    .table("kernels", path, "--merge", "--match", "gemm")
    .reduce((sum, row) => sum + Number(row.calls), 0);
  assert.equal(await page.locator(".timeline [role=status]").innerText(), `${calls} spans found`);
  assert.match(await page.locator(".selection").innerText(), /Category\s+kernel\s+correlation\s+\d+/);
  assert.equal(await canvasOf(page).getAttribute("data-arrows"), "1");
  const first = param(page, "span");
  await page.getByLabel("Find spans").press("Enter");
  await page.waitForURL(() => param(page, "span")[0] !== first[0]);
  const again = await session.open(page.url());
  await settled(page);
  assert.equal(await again.locator(".selection").innerText(), await page.locator(".selection").innerText());
  await click(button(again, "Fit"));
  await click(button(again, "All arrows"));
  assert.ok(Number(await canvasOf(again).getAttribute("data-arrows")) > 5);
}

async function totals(session: Session, address: string, path: string) {
  const page = await session.open(`${address}#timeline`);
  await drag(page, await pointOn(canvasOf(page), 0.002, 20), await pointOn(canvasOf(page), 0.998, 20));
  const shown = (await gridOf(page))?.rows.map((row) => [row.name, Number(row.calls), Number(row.total_ns)]);
  const expected = session.table("spans", path, "--sort", "total_ns").filter((row) => row.name !== "ProfilerStep");
  assert.deepEqual(
    shown?.slice(0, 3),
    expected.slice(0, 3).map((row) => [row.name, row.calls, row.total_ns]),
  );
}

test("wheel, keys and drag move a file's timeline", (session, input) =>
  moves(session, session.write("report", input("job"))));
test("wheel, keys and drag move a served timeline", async (session, input) =>
  moves(session, await session.serve(input("job"))));
test("a file's spans are found, with arguments and arrows", (session, input) =>
  selects(session, session.write("report", input("job")), input("job")));
test("served spans are found, with arguments and arrows", async (session, input) =>
  selects(session, await session.serve(input("job")), input("job")));
test("a range of a file is totalled across its parts", (session, input) =>
  totals(session, session.write("report", input("long")), input("long")));
test("a served range is totalled", async (session, input) =>
  totals(session, await session.serve(input("long")), input("long")));

test("markers, counters, async spans and exact arguments are shown", async (session, input) => {
  const page = await session.open(`${session.write("report", input("marks"))}#timeline`);
  const at = (across: number, down: number) => pointOn(canvasOf(page), across, down);
  assert.match(await tipAt(page, await at(0.5, 91)), /^outer Duration 100 µs/);
  assert.match(await tipAt(page, await at(0.5, 134)), /^request Duration 40.0 µs/);
  assert.match(await tipAt(page, await at(0.5, 177)), /^tick Start 50/);
  assert.match(await tipAt(page, await at(0.9, 240)), /^queue length Value 7/);
  await page.mouse.click(...(await at(0.5, 91)));
  await settled(page);
  assert.match(
    await page.locator(".selection").innerText(),
    /id\s+18446744073709551557\s+note\s+a "b", c: \}\s+list\s+\[1, \{"x": 2\}\]/,
  );
});

test("the critical path is a track", async (session, input) => {
  const segments = session.table("critical_segments", input("job"), "--worker", "rank0", "--sort", "dur_ns");
  const [longest] = segments.filter((row) => row.name !== null);
  const from = Number(longest.start_ns);
  const page = await session.open(
    `${session.write("report", input("job"))}#timeline?worker=rank0&window=${from}_${from + Number(longest.dur_ns)}`,
  );
  const tip = await tipAt(page, await pointOn(canvasOf(page), 0.5, 91));
  assert.ok(
    tip.toLowerCase().startsWith(`${String(longest.name)} on the path as ${String(longest.kind)}`.toLowerCase()),
    tip,
  );
});

test("a report that was cut says what it left out", async (session, input) => {
  const wholeSize = statSync(new URL(session.write("report", input("long")))).size;
  const page = await session.open(
    `${session.write("report", input("long"), "--max-size", `${Math.floor(wholeSize / 1024) - 2}K`)}#timeline?range=0_9000000000`,
  );
  assert.match(await page.locator(".banner").innerText(), /leaves out part of the timeline.* every span of w from /s);
  assert.match(await page.locator(".panel h2").innerText(), /only the steps that this report kept/);
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.95, 91)), /^whole Duration/);
});
