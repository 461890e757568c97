// The frame, the overview and tables.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { duration, share, shortName } from "../src/format";
import { button, click, gridOf, link, param, type Row, settled, test } from "./harness";

test("a finding links to its evidence, and Back returns", async (session, input) => {
  const page = await session.open(session.write("report", input("straggler")));
  const [finding] = session.table("findings", input("straggler"));
  assert.ok((await page.locator(".findings li").first().innerText()).includes(String(finding.message)));
  assert.equal(await page.locator(".findings code").first().innerText(), finding.command);
  assert.deepEqual(await page.locator(".stake").first().locator("*").allInnerTexts(), [
    "gain",
    share(Number(finding.gain_pct) / 100),
    duration(Number(finding.gain_ns)),
    "a step",
  ]);
  const [means] = session.table("step_means", input("straggler"), "--merge");
  assert.equal(await page.locator(".tiles dd").first().innerText(), duration(Number(means.total_ns)));
  await click(link(page, "See the evidence"));
  await click(link(page, "Open its table"));
  assert.equal((await gridOf(page))?.name, String(finding.evidence).split(" ")[2]);
  await page.goBack();
  await page.goBack();
  await page.locator(".findings").waitFor();
});

test("a table that was cut short says so above it", async (session, input) => {
  const page = await session.open(`${session.write("report", input("wide"), "--max-size", "400K")}#tables?table=spans`);
  assert.match(await page.locator(".banner.problem").innerText(), /spans.*only for the first \d+ of the 100000 rows/);
  assert.equal(await page.getByRole("heading", { name: "cut short" }).count(), 1);
});

test("a finding that an earlier release saved links by its command", async (session, input) => {
  const [finding] = session.table("findings", input("saved-1.tracelode"));
  const page = await session.open(session.write("report", input("saved-1.tracelode"), "--run", String(finding.run)));
  assert.equal(finding.evidence, null);
  assert.ok(!(await page.locator(".stake").first().innerText()).includes("gain"));
  assert.equal(await page.locator(".findings code").count(), 0);
  await click(link(page, "See the evidence"));
  assert.equal((await gridOf(page))?.name, String(finding.command).split(" ")[2]);
});

test("the overview's device figures are of a counted step on one worker", async (session, input) => {
  const page = await session.open(session.write("report", input("warming")));
  const merged = (name: string, ...more: string[]) => session.table(name, input("warming"), "--merge", ...more);
  const card = (title: string) => page.locator("section", { has: page.getByRole("heading", { name: title }) });
  const [use] = merged("step_gpu");
  const busy = share(1 - Number(use.idle_ns) / Number(use.total_ns));
  assert.notEqual(busy, share(1 - Number(merged("gpu")[0].idle_ns) / Number(merged("gpu")[0].span_ns)));
  assert.ok((await page.locator(".tiles > *", { hasText: "Device busy" }).innerText()).includes(busy));
  for (const [title, name, figure] of [
    ["Top kernels", "step_kernels", "step_ns"],
    ["Top operators", "step_operators", "device_self_ns"],
  ]) {
    const [top] = merged(name, "--sort", figure);
    assert.equal(await card(title).locator(".figure").first().innerText(), duration(Number(top[figure]) / 2));
  }
  const classes = merged("kernel_classes");
  const all = classes.reduce((sum, row) => sum + Number(row.step_ns), 0);
  const attention = Number(classes.find((row) => row.class === "attention")?.step_ns);
  assert.ok((await card("Kernels by class").innerText()).includes(`Attention ${share(attention / all)}`));
  await click(link(page, "Critical path"));
  await click(link(page, "Slack"));
  assert.equal((await gridOf(page))?.name, "slack");
});

test("the worker picker narrows tables, and a link keeps it", async (session, input) => {
  const page = await session.open(`${session.write("report", input("straggler"))}#operators`);
  await page.getByLabel("Worker", { exact: true }).selectOption("rank1");
  const again = await session.open(page.url());
  const [first] = session.table("operators", input("straggler"), "--worker", "rank1");
  const shown = (await gridOf(again))?.rows[0];
  assert.deepEqual([shown?.name, shown?.host_self_ns], [first.name, String(first.host_self_ns)]);
  assert.equal(await link(again, "Kernels").count(), 0);
});

test("a table of 100,000 rows sorts, filters, scrolls and explains itself", async (session, input) => {
  const page = await session.open(`${session.write("report", input("wide"), "--max-size", "4M")}#tables?table=spans`);
  const names = async () => (await gridOf(page))?.rows.map((row) => row.name) ?? [];
  assert.equal((await gridOf(page))?.rowCount, 100_000);
  await click(button(page, "Name"));
  assert.deepEqual((await names()).slice(0, 3), ["n0", "n1", "n2"]);
  await page.locator(".grid").evaluate((grid) => grid.scrollTo(0, 1e9));
  await settled(page);
  assert.equal((await names()).at(-1), "n99999");
  assert.ok((await names()).length < 40);
  await page.getByLabel("Filter rows").fill("N7777");
  await settled(page);
  assert.deepEqual(await names(), ["n7777", ...Array.from({ length: 10 }, (_, digit) => `n7777${digit}`)]);
  await click(button(page, "Column help"));
  assert.match(
    await page.locator(".help").innerText(),
    /self_ns\s+Self time: the total without the time in child spans/,
  );
});

test("names stay text, and the CSV is the command line's", async (session, input) => {
  const page = await session.open(session.write("report", input("markup")));
  await page.getByLabel("Run", { exact: true }).selectOption({ index: 1 });
  const [run] = param(page, "run");
  assert.match(run, /<img/);
  for (const view of ["Overview", "Timeline", "Flame graph", "All tables"]) {
    await click(link(page, view));
    assert.equal(await page.locator("img, main script").count(), 0);
  }
  await click(page.locator(".catalogue a", { hasText: /^spans/ }));
  assert.ok((await gridOf(page))?.rows.some((row) => row.name === "</script><img src=x onerror=alert(1)>"));
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  assert.equal(
    readFileSync(await download.path(), "utf8"),
    session.run("table", "spans", input("markup"), "--run", "*img*", "--format", "csv"),
  );
});

test("many workers are a heat map", async (session, input) => {
  const page = await session.open(session.write("report", input("many")));
  const map = page.getByRole("img", { name: "A heat map of 40 workers" });
  const width = (await map.boundingBox())?.width ?? 0;
  await click(map, { position: { x: width - 2, y: 8 } });
  assert.deepEqual(param(page, "worker"), ["rank39"]);
});

test("it fits a phone, follows the dark theme, and works by keyboard", async (session, input) => {
  const page = await session.open(session.write("report", input("job")), {
    viewport: { width: 380, height: 720 },
    colorScheme: "dark",
  });
  for (const view of await page.locator(".menu a").all()) {
    await view.focus();
    await page.keyboard.press("Enter");
    await settled(page);
    assert.equal(await view.getAttribute("aria-current"), "page");
    assert.ok(await page.locator("main").evaluate((main) => main.scrollWidth <= 380), await view.innerText());
  }
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), "rgb(14, 18, 25)");
  await click(button(page, "Use the light theme"));
  assert.equal(await background(), "rgb(245, 246, 248)");
});

test("a served page shows runs as they appear and grow", async (session, input) => {
  const folder = input("growing");
  mkdirSync(`${folder}/a`, { recursive: true });
  const page = await session.open(await session.serve(folder));
  await page.getByText("There is no trace here yet").waitFor();
  cpSync(input("job/rank0.json"), `${folder}/a/rank0.json`);
  await page.locator(".tiles div", { hasText: /^Workers1/ }).waitFor();
  cpSync(input("job/rank1.json"), `${folder}/a/rank1.json`);
  await page.locator(".tiles div", { hasText: /^Workers2/ }).waitFor();
});

test("long C++ names keep what tells them apart", () => {
  const name =
    "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::clamp_kernel(at::TensorIterator&)::{lambda()#1}::operator()() const::{lambda(float)#1}, at::detail::Array<char*, 2> >(int, at::detail::Array<char*, 2>)";
  assert.equal(shortName(name), "vectorized_elementwise_kernel<4, clamp_kernel, Array>");
  assert.equal(
    shortName("autograd::engine::evaluate_function: ConvolutionBackward0"),
    "autograd::engine::evaluate_function: ConvolutionBackward0",
  );
  return Promise.resolve();
});

test("a served page answers SQL, within its limits", async (session, input) => {
  const page = await session.open(`${await session.serve(input("job"), "--query-seconds", "2")}#sql`);
  const ask = async (sql: string) => {
    await page.getByLabel("Query", { exact: true }).fill(sql);
    await click(button(page, "Run query"));
  };
  const sql = "SELECT name, sum(dur_ns) AS total_ns, 1 << 62 AS big FROM events GROUP BY name ORDER BY 2 DESC LIMIT 1";
  await ask(sql);
  const [expected] = JSON.parse(session.run("query", sql, input("job"), "--format", "json")) as Row[];
  assert.deepEqual((await gridOf(page))?.rows, [
    { name: expected.name, total_ns: String(expected.total_ns), big: "4611686018427387904" },
  ]);
  await ask("SELECT nothing_here FROM kernels");
  assert.match(await page.getByRole("alert").innerText(), /nothing_here/);
  await ask("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n");
  assert.match(await page.getByRole("alert").innerText(), /ran past its limit of 2 s/);
});
