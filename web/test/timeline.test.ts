// The timeline, from a file and from a server.
import assert from "node:assert/strict";
import { once } from "node:events";
import { statSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Page } from "playwright-core";
import { button, click, drag, gridOf, link, param, pointOn, type Session, settled, test, tipAt } from "./harness";

const canvasOf = (page: Page) => page.locator(".stage canvas");

const titlesOf = async (page: Page) => ((await canvasOf(page).getAttribute("aria-description")) ?? "").split("; ");
const panelOf = async (page: Page) => (await page.locator(".selection").innerText()).replace(/\s+/g, " ");

/** How far below the canvas's top the outline of the selected span begins, in a column of pixels that only it darkens. */
function outlineAt(page: Page, across: number): Promise<number> {
  return canvasOf(page).evaluate((canvas: HTMLCanvasElement, share) => {
    const column = canvas.getContext("2d")?.getImageData(Math.round(canvas.width * share), 0, 1, canvas.height).data;
    const isInk = (y: number) => (column?.[4 * y + 2] ?? 255) < 70;
    for (let y = 34; y < canvas.height; y++) if ([0, 1, 17, 18].every((down) => isInk(y + down))) return y + 1;
    return NaN;
  }, across);
}

/** The tooltip of what the outline lies around. */
async function outlined(page: Page, across: number): Promise<string> {
  const top = await outlineAt(page, across);
  assert.ok(top > 0, "the outline is out of sight");
  return tipAt(page, await pointOn(canvasOf(page), across, top + 9));
}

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
  assert.equal(await page.locator(".timeline [role=status]").innerText(), `1 of ${calls}`);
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
  assert.match(await tipAt(page, await at(0.5, 177)), /^request Duration 40.0 µs/);
  assert.match(await tipAt(page, await at(0.5, 134)), /^tick Start 50/);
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
  const tip = await tipAt(page, await pointOn(canvasOf(page), 0.5, 132));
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
  assert.match(await page.locator(".omissions").innerText(), /only an outline.* every span of w from /s);
  assert.match(await page.locator(".panel h2").innerText(), /only the steps that this report kept/);
  assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.95, 91)), /^whole Duration/);
});

async function showsByName(session: Session, address: string) {
  // The second worker starts 1 ms after the first, and `leaf` is longest in its second step.
  const page = await session.open(`${address}#timeline?worker=b&with=a&window=1000000_2000000&show=leaf`);
  assert.match(await panelOf(page), /^leaf .*Worker b Start 1.1\d* ms Duration 700 µs/);
  assert.deepEqual(param(page, "window"), ["1000000_2000000"]);
  assert.match(await outlined(page, 0.7), /^leaf Duration 700 µs/);
  await page.goto(`${address}#timeline?worker=b&show=leaf`);
  await page.locator(".selection", { hasText: "800 µs" }).waitFor();
  await page.goto(`${address}#timeline?worker=b&with=a&window=1000000_2000000&show=lea`);
  await page.waitForURL(() => !param(page, "show").length);
  await settled(page);
  assert.equal(await page.locator(".selection").count(), 0);
  assert.ok((await titlesOf(page)).includes("b"));
}

async function findsEveryMatch(session: Session, address: string) {
  const page = await session.open(`${address}#timeline?find=tie`);
  const seen: string[] = [];
  const step = async (key: string, status: string) => {
    await page.getByLabel("Find spans").press(key);
    await page.locator(".finder [role=status]", { hasText: status }).waitFor();
    return param(page, "span")[0];
  };
  for (let number = 1; number <= 8; number++) seen.push(await step("Enter", `${number} of 8`));
  assert.equal(new Set(seen).size, 8);
  assert.equal(await step("Enter", "1 of 8"), seen[0]);
  await page.locator(".selection h2", { hasText: "tie outer" }).waitFor();
  for (const number of [8, 7, 6, 5, 4]) assert.equal(await step("Shift+Enter", `${number} of 8`), seen[number - 1]);
  await page.locator(".selection h2", { hasText: "tie second marker" }).waitFor();

  await page.goto(`${address}#timeline?worker=a&range=0_60000`);
  await page.locator(".grid").waitFor();
  const request = (await gridOf(page))?.rows.find(({ name }) => name === "request");
  assert.deepEqual([request?.calls, request?.total_ns], ["1", "30000"]);
}

test("a file's link shows a span by its name", (session, input) =>
  showsByName(session, session.write("report", input("launches"))));
test("a served link shows a span by its name", async (session, input) =>
  showsByName(session, await session.serve(input("launches"))));
test("a file's search takes spans that start together, and its totals async spans", (session, input) =>
  findsEveryMatch(session, session.write("report", input("ties"))));
test("a served search takes spans that start together, and its totals async spans", async (session, input) =>
  findsEveryMatch(session, await session.serve(input("ties"))));

test("a clicked kernel stays in sight, and its launch is drawn though its level is folded", async (session, input) => {
  const address = `${session.write("report", input("launches"))}#timeline?worker=a&window=0_1000000`;
  const page = await session.open(address, { viewport: { width: 390, height: 640 } });
  assert.deepEqual((await titlesOf(page)).slice(0, 4), ["a", "Critical path", "thread 1", "GPU 0 · stream 7"]);
  assert.equal(await page.evaluate(() => document.querySelector("main")?.scrollWidth), 390);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.7, 320)));
  await settled(page);
  assert.match(await panelOf(page), /^gemm .*Launched by cudaLaunchKernel in leaf in level 29 /);
  assert.match(await outlined(page, 0.7), /^gemm /);

  const wide = await session.open(`${address}&span=${param(page, "span")[0]}`);
  const lastShown = 34 + 28 + 43 + 20 + 7 * 18 + 9;
  assert.match(await tipAt(wide, await pointOn(canvasOf(wide), 0.25, lastShown)), /^level 6 /);
  assert.match(await tipAt(wide, await pointOn(canvasOf(wide), 0.25, lastShown + 18)), /^cudaLaunchKernel /);
  await click(button(wide, "cudaLaunchKernel"));
  assert.match(await panelOf(wide), /^cudaLaunchKernel .*Launches gemm /);
  assert.match(await outlined(wide, 0.35), /^cudaLaunchKernel /);
});

test("a link and Back bring back the timeline's folds and scroll", async (session, input) => {
  const page = await session.open(`${session.write("report", input("launches"))}#timeline?window=0_1000000`);
  const scrollOf = (each: Page) => each.locator(".stage").evaluate((stage) => stage.scrollTop);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.5, 72)));
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.5, 92)));
  for (let i = 0; i < 5; i++) await page.keyboard.press("ArrowDown");
  await settled(page);
  await page.mouse.click(...(await pointOn(canvasOf(page), 0.7, 34 + 28 + 20 + 20 + 31 * 18 + 9 - 300)));
  await settled(page);
  assert.match(await outlined(page, 0.7), /^leaf /);

  const again = await session.open(page.url());
  assert.equal(await scrollOf(again), 300);
  assert.equal(await outlineAt(again, 0.7), await outlineAt(page, 0.7));
  assert.match(await outlined(again, 0.7), /^leaf /);
  await click(link(again, "Overview"));
  await again.goBack();
  await again.locator(".selection").waitFor();
  assert.equal(await scrollOf(again), 300);
});

test("tracks are named and ordered, with sampled JavaScript under its thread", async (session, input) => {
  const browser = await session.open(`${session.write("report", input("devtools"))}#timeline`);
  assert.deepEqual(await titlesOf(browser), [
    "w",
    "Renderer · Main",
    "Renderer · Main · sampled stacks",
    "Browser · thread 1",
    "Browser · thread 2",
    "Browser · thread 0 · markers",
  ]);
  assert.match(await tipAt(browser, await pointOn(canvasOf(browser), 0.5, 134)), /^render /);
  const model = await session.open(`${session.write("report", input("esmf"))}#timeline`);
  assert.deepEqual((await titlesOf(model)).slice(0, 2), ["PET 0", "Regions"]);
  const tpu = await session.open(`${session.write("report", input("jax"))}#timeline`);
  assert.ok((await titlesOf(tpu)).includes("/device:TPU:1 · XLA Modules"), String(await titlesOf(tpu)));
});

test("the timeline mends itself after the network drops", async (session, input) => {
  const served = new URL(await session.serve(input("long")));
  const sockets = new Set<Socket>();
  let isDown = false;
  const proxy = createServer((near) => {
    if (isDown) return void near.destroy();
    const far = connect(Number(served.port), served.hostname);
    for (const socket of [near, far]) sockets.add(socket.on("error", () => near.destroy()));
    near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const drop = () => {
    isDown = true;
    for (const socket of sockets) socket.destroy();
  };
  try {
    const address = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}${served.pathname}`;
    const page = await session.open(`${address}#timeline?window=0_1000000`);
    drop();
    await click(button(page, "Fit"));
    const banner = page.locator(".timeline .problem");
    assert.match(await banner.innerText(), /^Part of the picture is missing/);
    isDown = false;
    await banner.waitFor({ state: "detached" });
    await settled(page);
    assert.match(await tipAt(page, await pointOn(canvasOf(page), 0.9, 109)), /short spans, such as s/);
    await page.goto("about:blank");
    const faults = session.faults.splice(0);
    assert.deepEqual(
      faults.filter((fault) => !/ERR_|NetworkError|about:blank/.test(fault)),
      [],
    );
  } finally {
    drop();
    proxy.close();
  }
});
