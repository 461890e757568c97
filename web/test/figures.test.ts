// What the figures of tables and their charts are of, and how their rows are named, sorted and filtered.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { duration } from "../src/format";
import { button, click, gridOf, link, pointOn, type Row, settled, test, tipAt } from "./harness";

async function visit(page: Page, hash: string) {
  await page.evaluate((to) => (location.hash = to), hash);
  await settled(page);
}

async function filter(page: Page, text: string) {
  await page.getByLabel("Filter rows").fill(text);
  await settled(page);
}

const labelsOf = (page: Page) => page.locator(".bars .label").allTextContents();
const captionOf = async (page: Page) => (await page.locator(".caption").allTextContents()).join(" ");
const columnOf = async (page: Page, name: string) => (await gridOf(page))?.rows.map((row) => row[name]);
const namingCells = (page: Page) => page.locator("[role=cell].naming").allTextContents();

/** The texts of those that are cut by their box. */
const overflowing = (page: Page) =>
  page
    .locator("[role=cell], .grid .head button, .bars .label")
    .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent));

test("a step's waits are one worker's, and merged figures say how they were merged", async (session, input) => {
  const page = await session.open(`${session.write("report", input("waiting"))}#tables?table=waits`);
  const waits = session.table("waits", input("waiting"));
  const mean = (rows: Row[]) => duration(rows.reduce((sum, row) => sum + Number(row.total_ns), 0) / rows.length);
  const tip = await tipAt(page, await pointOn(page.locator("main canvas").first(), 0.25, 150));
  assert.ok(tip.startsWith(`Step 0 · ${mean(waits.filter((row) => row.step === 0))}`), tip);
  assert.equal(
    await page.locator(".bars .figure").first().innerText(),
    mean(waits.filter((row) => row.worker === "rank0")),
  );
  assert.match(await captionOf(page), /mean over the workers.*mean over its steps/);

  await visit(page, "#tables?table=kernels");
  assert.match(await captionOf(page), /all streams and devices\. Summed over 4 workers/);
  assert.deepEqual(await page.locator(".head small").allTextContents(), ["sum", "sum", "least", "greatest", "overall"]);
  await visit(page, "#tables?table=kernels&worker=rank1");
  assert.doesNotMatch(await captionOf(page), /workers/);
  assert.equal(await page.locator(".head small").count(), 0);
  await visit(page, "#tables?table=transfers&worker=rank1");
  await page.getByText("Of all 4 workers.").waitFor();
  await visit(page, "#tables?table=critical_path");
  await page.getByRole("img", { name: "A heat map of 4 workers" }).waitFor();
});

test("devices are not added up, a share is of 100%, and an empty cell says why", async (session, input) => {
  const page = await session.open(`${session.write("report", input("two-devices"))}#tables?table=memory_at_peak`);
  const root = async () => tipAt(page, await pointOn(page.locator("main canvas").first(), 0.5, 8));
  assert.match(await root(), /^all Total 2\.00 kB/);
  assert.match(await captionOf(page), /cuda:0 on rank1/);
  await page.getByLabel("Device", { exact: true }).selectOption("cuda:1");
  await settled(page);
  assert.match(await root(), /^all Total 300 B/);
  assert.match(await tipAt(page, await pointOn(page.locator("main canvas").first(), 0.5, 30)), /^\(no operator\) /);

  await visit(page, "#tables?table=gpu_summary");
  assert.equal(await page.locator(".bars .figure").first().innerText(), "12.8%");
  const filled = await page
    .locator(".bars .track")
    .first()
    .evaluate((track) => (track.firstElementChild?.clientWidth ?? 0) / track.clientWidth);
  assert.equal(Math.round(filled * 100), 13);

  await visit(page, "#tables?table=kernel_details");
  assert.equal((await labelsOf(page)).at(-1), "(no operator) · early");
  assert.match(await page.locator(".footnote").innerText(), /^\(no operator\): .*before the recording/);
  await click(page.getByRole("cell", { name: "(no operator)" }));
  assert.match(await page.locator(".tip").innerText(), /before the recording/);
  await visit(page, "#tables?table=workers&rows=merged");
  await click(button(page, "Column help"));
  assert.match(await page.locator(".help").innerText(), /rank\s.*Empty in every row\. The workers differ/);

  const many = await session.open(`${session.write("report", input("two-devices-each"))}#tables?table=devices`);
  const map = many.getByRole("img", { name: "A heat map of 26 devices" });
  assert.equal(await tipAt(many, await pointOn(map, 0.99, 8)), "rank12 · device 1 Compute 125 µs");
});

test("a chart has its table's order and filter, and a link brings them back", async (session, input) => {
  const page = await session.open(`${session.write("report", input("two-devices"))}#operators`);
  const agree = async (shown: Page, names: string[]) => {
    assert.deepEqual(await labelsOf(shown), names);
    assert.deepEqual((await columnOf(shown, "name"))?.slice(0, names.length), names);
  };
  await agree(page, ["aten::mul", "aten::add"]);
  await filter(page, "aten");
  await click(button(page, "Host self"));
  await agree(page, ["aten::add", "aten::mul"]);
  await click(button(page, "Name"));
  await click(button(page, "Name"));
  const again = await session.open(page.url());
  await agree(again, ["aten::mul", "aten::add"]);
  assert.equal(await again.getByLabel("Largest by").inputValue(), "host_self_ns");

  await filter(page, "add");
  await click(link(page, "In a step"));
  await agree(page, ["aten::add"]);
  assert.equal((await gridOf(page))?.rowCount, 1);

  await visit(page, "#tables?table=kernel_details");
  const [label] = await labelsOf(page);
  assert.match(label, /^aten::mul · vectorized_elementwise_kernel<4, Mul/);
  await filter(page, label);
  assert.deepEqual(await columnOf(page, "op"), ["aten::mul"]);
  await filter(page, "no operator");
  assert.deepEqual(await columnOf(page, "name"), ["early"]);
  await visit(page, "#tables?table=regions");
  await filter(page, "aten::add › cudaLaunch");
  assert.deepEqual(await columnOf(page, "path"), ["ProfilerStep;aten::add;cudaLaunchKernel"]);
  assert.match(await tipAt(page, await pointOn(page.locator("main canvas").first(), 0.5, 8)), /^all Total 10\.0 µs/);
  await visit(page, "#tables?table=devices&filter=device 1&sort=-worker");
  assert.deepEqual(await labelsOf(page), ["rank1 · device 1", "rank0 · device 1"]);
  await filter(page, "nothing");
  await click(button(page, "Clear the filter"));
  assert.equal((await labelsOf(page)).length, 4);
});

test("the balance chart has its table's order and filter", async (session, input) => {
  const page = await session.open(`${session.write("report", input("esmf"))}#balance?sort=-path`);
  const agree = async (more: string[]) =>
    assert.deepEqual(await page.locator(".legend button").allTextContents(), [
      ...((await columnOf(page, "path")) ?? []).map((path) => path.split(";").at(-1)),
      ...more,
    ]);
  await agree(["(self)"]);
  await click(button(page, "Path"));
  await agree(["(self)"]);
  await filter(page, "init");
  await agree([]);
  await click(link(page, "Timing summary"));
  assert.equal(await page.getByLabel("Filter rows").inputValue(), "init");
});

test("figures are whole, and names keep what tells them apart", async (session, input) => {
  const page = await session.open(`${session.write("report", input("long-names"))}#tables?table=spans`);
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 800 });
    await visit(page, "#tables?table=spans");
    for (const names of [await labelsOf(page), await namingCells(page)])
      assert.match(names.slice(0, 6).join(), /first\.h,.*second\.h,sm90.*128x.*,sm90.*256x.*,vec.*Add.*,vec.*Mul/);
    assert.deepEqual(await overflowing(page), []);
    await visit(page, "#tables?table=balance&filter=projection");
    for (const names of [await labelsOf(page), await namingCells(page)])
      assert.match(names.join(), /0.*name,.*1.*name$/);
    await visit(page, "#tables?table=regions&sort=-calls");
    assert.equal((await columnOf(page, "calls"))?.[0], "1001");
    assert.deepEqual(await overflowing(page), []);
  }
  // What a canvas writes is not in the document.
  await page.evaluate(() => {
    CanvasRenderingContext2D.prototype.fillText = (text) => void (document.title += ` ${text}`);
  });
  await filter(page, ".h");
  assert.match(await page.title(), /…\S*first\.h …\S*second\.h/);
});

test("on a phone, sorting and filtering move nothing, and rows keep their names", async (session, input) => {
  const page = await session.open(`${session.write("report", input("two-devices"))}#kernels?table=kernel_details`, {
    viewport: { width: 390, height: 600 },
  });
  const boxes = (selector: string) =>
    page.locator(selector).evaluateAll((all) =>
      all.map((each) => {
        const { left, right, top } = each.getBoundingClientRect();
        return { left, right, top };
      }),
    );
  const isInSight = async (selector: string) =>
    (await boxes(selector)).every(({ left, right }) => left >= 0 && right <= 390);
  assert.ok(await isInSight(".tabs a, [aria-sort]"));
  const [track] = await boxes(".bars .track");
  assert.ok(track.right - track.left > 300);

  await button(page, "Max").focus();
  await settled(page);
  const before = await boxes(".head > *, input[type=search]");
  for (const order of ["descending", "ascending"]) {
    await page.keyboard.press("Enter");
    await settled(page);
    assert.equal(await page.locator(":has(> :focus)").getAttribute("aria-sort"), order);
    assert.deepEqual(await boxes(".head > *, input[type=search]"), before);
  }
  assert.ok(await isInSight(".naming, [aria-sort]"));
  await page.getByLabel("Filter rows").focus();
  const place = await boxes("input[type=search]");
  await filter(page, "mul");
  assert.deepEqual(await boxes("input[type=search]"), place);
});
