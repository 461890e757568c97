// Starts the machine's own Firefox, and fills the gaps in Playwright's support for it, so that tests need not know.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import playwright, { type Browser, type BrowserType, type Page } from "playwright-core";

/** Playwright's `firefox` needs a patched build. This one speaks WebDriver BiDi, as every Firefox does. */
const stockFirefox = (playwright as unknown as { _bidiFirefox: BrowserType })._bidiFirefox;

/** Firefox calls home in many ways. These settings send all but loopback to a proxy of ours, which hangs up. */
async function offline() {
  const proxy = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  proxy.unref();
  return {
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks_port": (proxy.address() as AddressInfo).port,
    "network.proxy.socks5_remote_dns": true,
    "network.proxy.failover_direct": false,
    "network.proxy.allow_bypass": false,
    "network.dns.disabled": true,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": false,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
  };
}

/** Playwright cannot set the colour scheme, so the page's question about it is answered here. */
function preferDark() {
  const ask = matchMedia.bind(window);
  window.matchMedia = (query) => ask(query === "(prefers-color-scheme: dark)" ? "all" : query);
}

/** Firefox does not report going back to an address without a "#", but it reports this. */
function reportBack() {
  if (window === top) addEventListener("popstate", () => history.replaceState(history.state, "", location.href));
}

/** After a change of only the part behind "#", Playwright would wait for a new document. */
function mendGoto(page: Page) {
  const goto = page.goto.bind(page);
  page.goto = async (url, options) => {
    if (!url.startsWith(`${page.url().split("#")[0]}#`)) return goto(url, options);
    await page.evaluate((to) => location.assign(to), url);
    return null;
  };
}

/** Playwright misses a download that a script starts, so the folder is watched. It gives only `path` and the name. */
function mendDownloads(page: Page, folder: string, patienceMs: number) {
  async function downloaded() {
    const end = Date.now() + patienceMs;
    while (Date.now() < end) {
      await sleep(20);
      // The file is empty until its ".part" takes its place.
      const [name, ...others] = readdirSync(folder);
      if (!name || others.length || name.endsWith(".part") || !statSync(join(folder, name)).size) continue;
      const path = join(mkdtempSync(`${folder}-`), name);
      renameSync(join(folder, name), path);
      return { path: () => Promise.resolve(path), suggestedFilename: () => name };
    }
    assert.fail("nothing was downloaded");
  }
  const waitFor = page.waitForEvent.bind(page) as (...args: unknown[]) => unknown;
  Object.assign(page, {
    waitForEvent: (...args: unknown[]) => (args[0] === "download" ? downloaded() : waitFor(...args)),
  });
}

export async function launchFirefox(patienceMs: number): Promise<Browser> {
  const home = mkdtempSync(join(tmpdir(), "tracelode-firefox-"));
  process.on("exit", () => rmSync(home, { recursive: true, force: true }));
  const downloads = join(home, "downloads");
  mkdirSync(downloads);
  const browser = await stockFirefox.launch({
    executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr",
    // Without the second, a release build ignores services.settings.server.
    env: { ...process.env, HOME: home, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    firefoxUserPrefs: {
      ...(await offline()),
      "browser.download.folderList": 2,
      "browser.download.dir": downloads,
      "browser.download.alwaysOpenPanel": false,
      // As Playwright sets up Chromium: scrolling is at once, and Back loads a document again.
      "general.smoothScroll": false,
      "browser.sessionhistory.max_total_viewers": 0,
      // Spare processes would only take the CPU from the tests.
      "dom.ipc.processPrelaunch.enabled": false,
    },
  });
  const newPage = browser.newPage.bind(browser);
  browser.newPage = async (options) => {
    const page = await newPage(options);
    if (options?.colorScheme === "dark") await page.addInitScript(preferDark);
    await page.addInitScript(reportBack);
    mendGoto(page);
    mendDownloads(page, downloads, patienceMs);
    return page;
  };
  return browser;
}
