// The browser's part of bench/page.py: measure PROGRAM open|pan|balance|table PATH. It prints its figures as JSON.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { launch, Session, settled } from "./harness";

const [program, what, path] = process.argv.slice(2);
const viewport = { width: 1600, height: 1000 };
const quantile = (values: number[], part: number) =>
  [...values].sort((a, b) => a - b)[Math.ceil(values.length * part) - 1];
const spread = (times: number[]) => ({ median_ms: quantile(times, 0.5), p95_ms: quantile(times, 0.95) });

/** The most memory that any tab's process has had. */
async function tabMegabytes(browser: Browser): Promise<number> {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const peaks = processInfo
    .filter(({ type }) => type === "renderer")
    .map(({ id }) => /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${id}/status`, "utf8"))?.[1]);
  return (Math.max(...peaks.map(Number)) * 1024) / 1e6;
}

/** From each key or change of address to the end of the frame that has all that it asked for. */
function timeSteps(page: Page, steps: string[]): Promise<number[]> {
  return page.evaluate(async (all) => {
    const times = [];
    for (const step of all) {
      const start = performance.now();
      if (step.startsWith("#")) {
        location.hash = step;
        await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      } else if (step.startsWith("scroll ")) {
        document.querySelector(".grid")?.scrollTo(0, Number(step.slice(7)));
      } else {
        dispatchEvent(new KeyboardEvent("keydown", { key: step }));
      }
      do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      while (document.querySelector('[aria-busy="true"]'));
      times.push(performance.now() - start);
    }
    return times;
  }, steps);
}

async function measure(session: Session, browser: Browser): Promise<Record<string, number>> {
  if (what === "open") {
    const times = [];
    for (let i = 0; i < 5; i++) {
      const page = await session.blank(pathToFileURL(path).href, { viewport });
      await page.goto(pathToFileURL(path).href, { waitUntil: "commit" });
      const shown = await page.waitForFunction(() => document.querySelector(".tiles") && performance.now());
      times.push(Number(await shown.jsonValue()));
      await page.close();
    }
    return spread(times);
  }
  if (what === "pan") {
    const page = await session.open(`${await session.serve(path)}#timeline`, { viewport });
    // From the whole trace down to single spans and back, with pans at every level.
    const keys = ("wdwawd".repeat(12) + "sasdsa".repeat(12) + "wdsa".repeat(14)).split("");
    return { ...spread(await timeSteps(page, keys)), tab_mb: await tabMegabytes(browser) };
  }
  const page = await session.open(
    `${session.write("report", path)}#${what === "table" ? "tables?table=spans" : "balance"}`,
    { viewport },
  );
  await settled(page);
  const inside = "#balance?at=[ESMF]&at=[earth] RunPhase1";
  const steps = Array.from({ length: 60 }, (_, i) =>
    what === "table"
      ? `scroll ${i * 40_000}`
      : `${inside}${i % 6 ? "" : "&at=[ATM] RunPhase1&at=physics"}&zoom=${i * 70}_${10_000 - i * 70}`,
  );
  return { ...spread(await timeSteps(page, steps)), tab_mb: await tabMegabytes(browser) };
}

const browser = await launch();
const session = new Session(browser, program);
console.log(JSON.stringify(await measure(session, browser)));
await session.close();
await browser.close();
