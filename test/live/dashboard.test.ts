import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { expect, it } from "vitest";
import { freePort } from "../rig/gateway.js";
import { script } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { write } from "../support/environments.js";
import { launch } from "../support/program.js";
import { newRepo } from "../support/repo.js";
import { askWhere, exec } from "../support/runs.js";
import { target } from "../support/target.js";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
afterFile(() => browser.close());
const { url, token, workspace } = await target();

async function serve(env: object) {
  const PORT = String(await freePort());
  expect(await launch(["npm", "run", "dashboard"], { env: { ...env, PORT } }).prints(/dashboard is at/)).toBe(
    true,
  );
  return `http://127.0.0.1:${PORT}`;
}
const onRealGateway = await serve({ OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token });

async function startRun(address: string, prompt: string, repo = "") {
  const page = await browser.newPage({ viewport: { width: 1280, height: 680 } });
  page.setDefaultTimeout(60_000);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(address);
  if (address === onRealGateway) {
    // Even on loopback, the Gateway's owner has to approve a browser.
    const requestId = /devices approve ([\w-]+)/.exec((await page.getByRole("alert").textContent())!)![1];
    const owner = await openWire({ url, token });
    await owner.ok("device.pair.approve", { requestId }).finally(owner.close);
    await page.getByRole("button", { name: "Try again" }).click();
  }
  await page.getByText("Gateway connected").waitFor();
  await page.getByLabel("Repository").fill(repo);
  await page.getByLabel("Prompt").fill(prompt);
  await page.keyboard.press("Control+Enter");
  const status = (text: string) => page.getByLabel("Run status").getByText(text).waitFor();
  /** A request's card takes the focus, so the keyboard goes on from there. */
  const answer = async (card: string, ...keys: string[]) => {
    await page.getByLabel(card, { exact: true }).waitFor();
    for (const key of keys) await page.keyboard.press(key);
  };
  return { page, errors, status, answer };
}

it("starts a run, approves a command, reloads mid-text and shows the whole answer once", async () => {
  const { page, errors, status, answer } = await startRun(
    onRealGateway,
    script(exec("ls"), { words: 500, delayMs: 25 }),
  );
  await answer("Approval", "Tab", "Enter");
  await page.locator(".message").getByText("w20 ").waitFor();
  expect(await page.locator(".message").textContent()).not.toContain("w499");
  await page.reload();
  await status("completed");
  const whole = Array.from({ length: 500 }, (_, at) => `w${at}`).join(" ");
  expect((await page.locator(".message").allTextContents()).map((text) => text.trim())).toEqual([whole]);
  expect(await page.locator(".tool .badge").allTextContents()).toEqual(["completed"]);
  expect(errors).toEqual([]);
});

it("keeps its device across a reload, and so can still deny and cancel", async () => {
  const { page, status, answer } = await startRun(onRealGateway, script(exec("ls"), { hangMs: 120_000 }));
  await answer("Approval");
  await page.reload();
  await answer("Approval", "Tab", "Tab", "Enter");
  await page.locator(".tool").getByText("user-denied").waitFor();
  await page.getByRole("button", { name: "Cancel run" }).click();
  await status("cancelled");
  expect(await page.locator(".tool .badge").allTextContents()).toEqual(["failed"]);
});

it("answers a question, shows the diff as text and downloads the patch", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  const steps = script(askWhere(), write("page.html", `${markup}\n`), { text: markup });
  const { page, status, answer } = await startRun(onRealGateway, steps, newRepo(workspace));
  await answer("Question", "Tab", "Space", "Enter");
  await status("completed");
  await page.getByLabel("Changes").getByText(`+${markup}`).waitFor();
  expect([await page.locator(".message").textContent(), await page.locator("img").count()]).toEqual([
    markup,
    0,
  ]);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByLabel("Download changes.patch").click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toContain(`+${markup}`);
});

// SCREENSHOT=docs/dashboard.png saves the picture that the README shows.
it("runs on the fake when no Gateway is given", async () => {
  const { page, status, answer } = await startRun(await serve({}), "Run the tests and fix what fails");
  await answer("Approval", "Tab", "Enter");
  await page.getByLabel("Changes").getByText("a + b").waitFor();
  await answer("Question", "Tab", "Space");
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await page.keyboard.press("Enter");
  await status("completed");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByLabel("Download report.md").click(),
  ]);
  expect(download.suggestedFilename()).toBe("report.md");
});
