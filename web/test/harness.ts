// What the browser tests, the benchmark and the pictures share: the program, a browser, and pages that must stay quiet.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { launchFirefox } from "./firefox";

const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);

export const launch = (name = "chromium"): Promise<Browser> =>
  name === "firefox"
    ? launchFirefox(PATIENCE_MS)
    : chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

export type Row = Record<string, string | number | boolean | null>;

/** Waits until the page has drawn all that it is going to. */
export async function settled(page: Page): Promise<void> {
  await page.evaluate(async () => {
    for (let calm = 0; calm < 2;) {
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      calm = document.querySelector("main > *") && !document.querySelector('[aria-busy="true"]') ? calm + 1 : 0;
    }
  });
}

/** One test's files, servers and pages. */
export class Session {
  private readonly folder = mkdtempSync(join(tmpdir(), "tracelode-page-"));
  private readonly endings: (() => Promise<unknown>)[] = [];
  private reportCount = 0;
  /** Console errors, exceptions, and requests for anything but the page's own source. */
  readonly faults: string[] = [];

  constructor(
    private readonly browser: Browser,
    /** The one that makes and serves pages, and the one whose tables they are compared with. */
    private readonly program: string,
    private readonly reference = program,
  ) {}

  run(...args: string[]): string {
    return execFileSync(this.reference, [...args, "--quiet"], { encoding: "utf8", maxBuffer: 2 ** 28 });
  }

  table(name: string, ...args: string[]): Row[] {
    return JSON.parse(this.run("table", name, ...args, "--format", "json")) as Row[];
  }

  /** Runs a command that writes a page, and gives the page's address. */
  write(...args: string[]): string {
    const file = join(this.folder, `${this.reportCount++}.html`);
    execFileSync(this.program, [...args, "--quiet", "-o", file]);
    return pathToFileURL(file).href;
  }

  async serve(...args: string[]): Promise<string> {
    const server = spawn(this.program, ["serve", ...args, "--quiet", "--port", "0"], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const exited = once(server, "exit");
    this.endings.push(async () => {
      server.kill();
      assert.deepEqual(await exited, [0, null]);
    });
    for await (const address of createInterface(server.stdout)) return address;
    throw new Error("the server did not start");
  }

  async blank(address: string, options: BrowserContextOptions = {}): Promise<Page> {
    const page = await this.browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    this.endings.push(() => page.context().close());
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("console", (message) => message.type() === "error" && this.faults.push(message.text()));
    page.on("pageerror", (error) => this.faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => this.faults.push(`a dialog: ${dialog.message()}`));
    page.on(
      "request",
      (request) =>
        request.url().startsWith(address.split("#")[0]) || this.faults.push(`a request for ${request.url()}`),
    );
    return page;
  }

  async open(address: string, options?: BrowserContextOptions): Promise<Page> {
    const page = await this.blank(address, options);
    await page.goto(address);
    await settled(page);
    return page;
  }

  async close(): Promise<void> {
    for (const end of this.endings.reverse()) await end();
    rmSync(this.folder, { recursive: true });
  }
}

export async function click(target: Locator, options?: Parameters<Locator["click"]>[0]): Promise<void> {
  await target.click(options);
  await settled(target.page());
}

export const link = (page: Page, name: string): Locator => page.getByRole("link", { name, exact: true }).first();
export const button = (page: Page, name: string): Locator => page.getByRole("button", { name, exact: true }).first();

export const param = (page: Page, key: string): string[] => new URLSearchParams(page.url().split("?")[1]).getAll(key);

/** The rows in the document of the first table, by column, each cell with its exact value. */
export function gridOf(
  page: Page,
): Promise<{ name: string; rowCount: number; rows: Record<string, string>[] } | undefined> {
  return page.evaluate(() => {
    const grid = document.querySelector(".grid");
    if (!grid) return undefined;
    const columns = [...grid.querySelectorAll<HTMLElement>(".head button")].map(({ title }) => title.split(":")[0]);
    const rows = [...grid.querySelectorAll("[role=rowgroup] > *")].map((row) =>
      Object.fromEntries(
        [...row.querySelectorAll<HTMLElement>("[role=cell]")].map((cell, i) => [
          columns[i],
          cell.matches(".null") ? "" : cell.title.replaceAll(" › ", ";"),
        ]),
      ),
    );
    return { name: grid.ariaLabel ?? "", rowCount: Number(grid.ariaRowCount) - 1, rows };
  });
}

/** The point at these fractions of an element's width, and this far below its top. */
export async function pointOn(target: Locator, across: number, down: number): Promise<[number, number]> {
  const box = await target.boundingBox();
  assert.ok(box);
  return [box.x + box.width * across, box.y + down];
}

export async function drag(page: Page, from: [number, number], to: [number, number]): Promise<void> {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
  await settled(page);
}

/** The text of the tooltip at a point. */
export async function tipAt(page: Page, [x, y]: [number, number]): Promise<string> {
  await page.mouse.move(x + 1, y); // Firefox ignores a move to where the pointer is
  await page.mouse.move(x, y);
  await settled(page);
  return (await page.locator(".tip").innerText()).replace(/\s+/g, " ");
}

/** `input` gives the path of one of the inputs that tests/web/test_page.py wrote. */
export type Test = (session: Session, input: (name: string) => string) => Promise<void>;
export const tests = new Map<string, Test>();

export function test(name: string, body: Test): void {
  tests.set(name, body);
}
