// The views of subjects, and the overview of each such run, against the command line.
import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { bytes, count, duration, heading, share } from "../src/format";
import { click, link, param, pointOn, type Row, type Session, settled, test, tipAt } from "./harness";

const card = (page: Page, title: string) =>
  page.locator("section", { has: page.getByRole("heading", { name: title, exact: true }) });

/** Each line of a card: its label, its note if it has one, and its figures. */
const linesOf = (target: Locator) =>
  target
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) => [...row.querySelectorAll(".name > *, .figure")].map((each) => each.textContent)),
    );

const tileOf = (page: Page, label: string) =>
  page
    .locator(".tiles > div", { has: page.getByText(label, { exact: true }) })
    .locator("dd")
    .first()
    .innerText();

const time = (cell: Row[string], divisor = 1) => duration(Number(cell) / divisor);
const percent = (cell: Row[string]) => share(Number(cell) / 100);
const sum = (rows: Row[], name: string) => rows.reduce((all, row) => all + Number(row[name]), 0);

/** Opens the overview, which must have every time, size and share that the terminal gives below its findings. */
async function openOverview(session: Session, path: string, ...options: string[]): Promise<Page> {
  const page = await session.open(session.write("report", path, ...options));
  const figuresIn = (text: string): string[] => text.match(/\b\d[\d.]* (?:[nµm]?s|[kMG]?B)\b|\b\d+\.\d%/g) ?? [];
  const sections = session
    .run("summary", path, ...options)
    .replaceAll(/ us\b/g, " µs")
    .split("\n\n");
  const told = figuresIn(sections.filter((text) => !/^(Findings|Next|Largest path|Devices)/.test(text)).join());
  const shown = figuresIn((await page.locator(".tiles, main section:not(.findings)").allInnerTexts()).join());
  // The terminal rounds a share twice.
  const isNear = (a: string, b: string) =>
    a.endsWith("%") && b.endsWith("%") && Math.abs(parseFloat(a) - parseFloat(b)) < 0.11;
  assert.ok(told.length > 0);
  assert.deepEqual(
    told.filter((figure) => !shown.some((each) => each === figure || isNear(each, figure))),
    [],
  );
  return page;
}

test("each class of kernel has its share, its kernels and its speed", async (session, input) => {
  const [path, peaks] = [input("subjects/busy"), ["--peak-tflops", "100", "--peak-gbps", "1000"]];
  const page = await openOverview(session, path, ...peaks);
  await click(link(page, "Each class"));
  const table = (name: string, ...more: string[]) => session.table(name, path, ...peaks, ...more);
  for (const [options, workers] of [
    [["--merge"], 2],
    [["--worker", "rank1"], 1],
  ] as const) {
    if (workers === 1) await page.getByLabel("Worker", { exact: true }).selectOption("rank1");
    await settled(page);
    const [classes, [speed]] = [table("kernel_classes", ...options), table("class_throughput", ...options)];
    const figures = (row: Row) => [
      heading(String(row.class)),
      time(row.step_ns),
      share(Number(row.step_ns) / sum(classes, "step_ns")),
    ];
    assert.deepEqual(await linesOf(card(page, "Kernels by class")), [
      [
        ...figures(classes[0]),
        Number(speed.tflops).toFixed(1),
        percent(speed.roofline_pct),
        percent(speed.covered_pct),
      ],
      [...figures(classes[1]), "", "", ""],
    ]);
    const products = table("class_kernels", ...options).filter((row) => row.class === "matmul");
    assert.deepEqual(
      await linesOf(card(page, "Matmul")),
      products.map((row) => [
        row.name,
        "aten::mm",
        time(row.step_ns, workers),
        share(Number(row.step_ns) / sum(products, "step_ns")),
        "1",
      ]),
    );
  }
});

test("a server's steps are shown by phase, one by one and by batch size", async (session, input) => {
  const path = input("subjects/server");
  const page = await openOverview(session, path);
  await click(link(page, "Step by step"));
  const [whole] = session.table("serving", path);
  assert.equal(await tileOf(page, "Generated"), count(Number(whole.decode_tokens_per_s)));
  assert.equal(await tileOf(page, "Between steps"), percent(whole.gap_pct));
  const figures = (row: Row) => [
    String(row.steps),
    percent(row.share_pct),
    time(row.p50_ns),
    time(row.p99_ns),
    count(Number(row.tokens_per_s)),
  ];
  const phases = await linesOf(card(page, "By phase"));
  assert.deepEqual(
    phases.slice(0, -1).map((line) => line.slice(1)),
    session.table("serving_phases", path).map(figures),
  );
  const decodes = session.table("serving_batches", path).filter((row) => row.phase === "decode");
  assert.deepEqual(await linesOf(card(page, "Decode by batch size")), [
    ["2 requests", ...figures(decodes[0])],
    ["3–4 requests", ...figures(decodes[1])],
  ]);
  await card(page, "Step by step").locator("canvas").focus();
  for (let i = 0; i < 3; i++) {
    await page.keyboard.press("ArrowRight");
    await settled(page);
  }
  const mixed = session.table("serving_steps", path)[2];
  const tip = (await page.locator(".tip").innerText()).replace(/\s+/g, " ");
  assert.match(
    tip,
    new RegExp(`Mixed ${time(mixed.total_ns)}.*Gap before it ${time(mixed.gap_ns)}.*3 requests · 500 prompt tokens`),
  );
  await page.keyboard.press("Enter");
  await settled(page);
  const [from, to] = param(page, "window")[0].split("_").map(Number);
  assert.ok(
    from <= Number(mixed.start_ns) &&
      to - from < Number(mixed.total_ns) * 1.1 &&
      to >= Number(mixed.start_ns) + Number(mixed.total_ns),
  );
});

test("collectives of one name are hidden or exposed by what their group is for", async (session, input) => {
  const path = input("subjects/mesh");
  const page = await openOverview(session, path);
  await click(link(page, "By step and worker"));
  const [use] = session.table("step_gpu", path, "--merge");
  assert.equal(await tileOf(page, "Hidden"), time(use.hidden_ns));
  assert.equal(await tileOf(page, "Exposed"), duration(Number(use.communication_ns) - Number(use.hidden_ns)));
  const [groups, calls] = [session.table("groups", path), session.table("step_collectives", path)];
  const lines = await linesOf(card(page, "Overlap by collective"));
  for (const purpose of ["tensor", "data"]) {
    const rows = calls.filter((row) =>
      groups.some((group) => group.process_group === row.process_group && group.parallelism === purpose),
    );
    assert.equal(sum(rows, "hidden_ns") > 0, purpose === "data");
    assert.deepEqual(lines.find((line) => line[1] === `${purpose} parallel`)?.slice(2, 5), [
      time(sum(rows, "exposed_ns"), 4),
      time(sum(rows, "hidden_ns"), 4),
      share(sum(rows, "hidden_ns") / sum(rows, "step_ns")),
    ]);
  }
});

test("a snapshot shows one device at a time, with its peak and its stranded segments", async (session, input) => {
  const path = input("subjects/snapshot");
  const page = await session.open(session.write("report", path));
  const [peaks, live, segments] = ["memory", "memory_at_peak", "segments"].map((name) => session.table(name, path));
  const check = async (device: string) => {
    const [largest] = live.filter((row) => row.device === device);
    const [first] = await linesOf(card(page, "Live at the peak"));
    assert.ok(first[0]?.startsWith(String(largest.path).split(";").at(-1) ?? "?"));
    assert.deepEqual(first.slice(2, 4), [bytes(Number(largest.live_bytes)), percent(largest.share_pct)]);
  };
  await check("cuda:1");
  await click(link(page, "Memory over time"));
  await check("cuda:1");
  assert.deepEqual(
    [await tileOf(page, "Peak"), await tileOf(page, "Reserved")],
    [peaks[0].peak_bytes, peaks[0].reserved_bytes].map(Number).map(bytes),
  );
  assert.match(await card(page, "Reserved and allocated").innerText(), /An allocation failed at/);
  const own = segments.filter((row) => row.device === "cuda:1");
  const figures = (rows: Row[]) => [
    String(rows.length),
    ...[sum(rows, "size_bytes"), sum(rows, "size_bytes") - sum(rows, "free_bytes"), sum(rows, "stranded_bytes")].map(
      bytes,
    ),
  ];
  const held = (name: string) => [`Held by ${name}`, ...figures(own.filter((row) => row.held_by === name))];
  assert.deepEqual(
    (await linesOf(card(page, "Segments at the end"))).map((line) => line.slice(0, 5)),
    [["All", ...figures(own)], held("keep_result (serve.py:33)"), held("remember (serve.py:33)")],
  );
  await click(link(page, "cuda:0"));
  await check("cuda:0");
  assert.equal(await tileOf(page, "Peak"), bytes(Number(peaks[1].peak_bytes)));
  await openOverview(session, input("subjects/one-device"));
});

test("a hang shows which ranks are missing from which call", async (session, input) => {
  const path = input("subjects/hang");
  const page = await session.open(session.write("report", path));
  const rows = session.table("last_calls", path);
  const stops = () =>
    page
      .locator(".stops li")
      .evaluateAll((items) =>
        items.map((item) =>
          [
            (item as HTMLElement).style.getPropertyValue("--depth"),
            ...[...item.children].map((part) => part.textContent),
          ].join("|"),
        ),
      );
  const expected = [
    "0|rank1|Culprit|After nccl:all_reduce number 1 of group 0 default_pgFloat[8]",
    "0|rank4|Culprit|No dump",
    `1|rank0,rank2-3|Waiting for ${String(rows[0].missing)}|In nccl:all_reduce number 2 of group 0 default_pgFloat[8]`,
    `2|rank5|Waiting for ${String(rows[5].missing)}|In nccl:broadcast number 1 of group 7Float[8]`,
  ];
  assert.deepEqual(await stops(), expected);
  await click(link(page, "Who waits for whom"));
  assert.deepEqual(await page.locator(".tiles > div").first().locator("dd").allInnerTexts(), [
    "2 ranks",
    session.table("findings", path)[0].workers,
  ]);
  assert.deepEqual(await page.locator(".blamed").allInnerTexts(), ["rank1", "rank4"]);
  // A hang is of the whole job, so picking a worker only marks it.
  await page.getByLabel("Worker", { exact: true }).selectOption("rank2");
  await settled(page);
  assert.deepEqual(await stops(), expected);
  assert.equal(await page.locator(".stops [aria-current] .ranks").textContent(), "rank0,rank2-3");
});

test("a build shows its jobs over time, its longest chain and its costly headers", async (session, input) => {
  const path = input("subjects/build");
  const page = await openOverview(session, path);
  await click(link(page, "Longest chain"));
  assert.doesNotMatch(await page.locator(".top").innerText(), /No effect/);
  const [build] = session.table("build", path);
  const steps = session.table("build_steps", path);
  const chain = steps.filter((row) => row.chain).sort((a, b) => Number(a.chain) - Number(b.chain));
  assert.deepEqual(
    await linesOf(card(page, "Longest chain")),
    chain.map((row) => [
      row.name,
      time(row.start_ns),
      time(row.total_ns),
      share(Number(row.total_ns) / Number(build.length_ns)),
    ]),
  );
  const [header] = session.table("headers", path, "--sort", "charged_ns");
  const whole = sum(session.table("compilations", path), "total_ns");
  assert.deepEqual((await linesOf(card(page, "Costly headers")))[0], [
    "<regex>",
    "through src/common.h › src/logging.h",
    time(header.charged_ns),
    share(Number(header.charged_ns) / whole),
    "1",
  ]);
  const jobs = card(page, "Jobs over time").locator("canvas");
  assert.match(await tipAt(page, await pointOn(jobs, 0.28, 10)), /^a\.o .*Took 2\.00 s/);
  assert.match(await tipAt(page, await pointOn(jobs, 0.28, 36)), /^c\.o .*Took 1\.00 s/);
  await jobs.focus();
  for (const key of ["ArrowLeft", "Enter"]) {
    await page.keyboard.press(key);
    await settled(page);
  }
  await page.getByRole("heading", { name: "b.o", exact: true }).waitFor();
});

test("the overview of JAX has what the terminal tells, and where each op comes from", async (session, input) => {
  const page = await openOverview(session, input("jax"));
  const [op] = session.table("hlo_ops", input("jax"));
  assert.deepEqual((await linesOf(card(page, "Top operators")))[0].slice(0, 2), [
    op.name,
    `${String(op.source)} · ${String(op.scope)}`,
  ]);
  assert.equal(await card(page, "By device").locator(".bars > *").count(), 2);
  assert.equal(await card(page, "Top kernels").count(), 0);
  await openOverview(session, input("subjects/jax-gpu"));
  await openOverview(session, input("subjects/jax-cpu"));
});
