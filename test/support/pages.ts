import { join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { freePort } from "../rig/gateway.js";
import { afterFile } from "./afterFile.js";
import { launch } from "./program.js";

export async function openBrowser() {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  afterFile(() => browser.close());
  return browser;
}

/** A page with storage of its own, for the length of one test. A failed test prints it. `errors` collects what its scripts throw. */
export async function newPage(browser: Browser) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 760 } });
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail")
      for (const page of context.pages()) console.log(await page.locator("body").ariaSnapshot());
    await context.close();
  });
  context.setDefaultTimeout(60_000);
  const errors: Error[] = [];
  context.on("weberror", (error) => errors.push(error.error()));
  return { page: await context.newPage(), errors };
}

/** Starts one of the example pages as its reader would, and gives its address. */
export async function servePage(name: "dashboard" | "assistant", env: object) {
  const PORT = String(await freePort());
  expect(await launch(["npm", "run", name], { env: { ...env, PORT } }).prints(/ is at http/)).toBe(true);
  return `http://127.0.0.1:${PORT}`;
}

/** With SCREENSHOTS naming a folder, the tests save pictures there. The docs show dashboard.png and assistant.png. */
export async function screenshot(page: Page, name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}
