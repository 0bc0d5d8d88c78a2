import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { expect, it } from "vitest";
import { freePort } from "../rig/gateway.js";
import { startProxy } from "../rig/proxy.js";
import { hexScript, script } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { write } from "../support/environments.js";
import { unique } from "../support/namespaces.js";
import { launch } from "../support/program.js";
import { newRepo } from "../support/repo.js";
import { askWhere, exec } from "../support/runs.js";
import { target } from "../support/target.js";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
afterFile(() => browser.close());
const { url, token, workspace } = await target("narrowed");

async function serve(env: object) {
  const PORT = String(await freePort());
  expect(await launch(["npm", "run", "dashboard"], { env: { ...env, PORT } }).prints(/dashboard is at/)).toBe(
    true,
  );
  return `http://127.0.0.1:${PORT}`;
}
const onRealGateway = await serve({ OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token });

async function startRun(address: string, prompt: string, repo = "", pairs = address === onRealGateway) {
  const page = await (await browser.newContext({ viewport: { width: 1280, height: 760 } })).newPage();
  page.setDefaultTimeout(60_000);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(address);
  if (pairs) {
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
  await page.locator(".tool").getByText("You denied this.").waitFor();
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
  expect(await page.locator(".answered").textContent()).toBe("Where? Oslo");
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

it("holds a conversation that a second tab sees, with steering, Markdown and a draft, at 320 px", async () => {
  const mark = unique("Talk");
  const { page, errors, status } = await startRun(onRealGateway, `${mark} ${hexScript(exec("ls"))}`);
  await page.getByLabel("Approval", { exact: true }).waitFor();
  const tab = await page.context().newPage();
  await tab.setViewportSize({ width: 320, height: 640 });
  await tab.goto(onRealGateway);
  await tab.getByRole("link", { name: new RegExp(`${mark}.*needs you`) }).click();
  const send = async (text: string) => {
    await tab.getByLabel("Follow-up").fill(hexScript({ text }));
    await tab.keyboard.press("Control+Enter");
  };
  await tab.getByRole("button", { name: "Steer" }).waitFor();
  await send("**Steered** ![x](http://127.0.0.1:1/x.png)");
  await tab.locator(".user").nth(1).waitFor();
  await tab.getByRole("button", { name: "Approve" }).click();
  await page.locator(".message strong").getByText("Steered").waitFor();
  await status("completed");
  await tab.getByRole("button", { name: "Send" }).waitFor();
  await send(`| ${"wide | ".repeat(20)}\n|${" - |".repeat(20)}\n\nFollowed.`);
  await page.getByText("Followed.").waitFor();
  await tab.getByLabel("Follow-up").fill("A draft");
  await tab.getByRole("link", { name: "New conversation" }).click();
  await tab.goBack();
  await tab.getByText("Followed.").waitFor();
  if (process.env.SCREENSHOT)
    await tab.screenshot({ path: process.env.SCREENSHOT.replace(".png", "-narrow.png"), fullPage: true });
  expect([
    await tab.getByLabel("Follow-up").inputValue(),
    await tab.locator("img").count(),
    await tab.evaluate(() => document.documentElement.scrollWidth),
  ]).toEqual(["A draft", 0, 320]);
  await tab.goto(`${onRealGateway}/#session=agent:main:gone`);
  await tab.getByText("no longer has this conversation").waitFor();
  expect(errors).toEqual([]);
});

it("says that the connection is lost, and takes no click meanwhile", async () => {
  const proxy = await startProxy(url);
  afterFile(proxy.stop);
  const address = await serve({ OPENCLAW_GATEWAY_URL: proxy.url, OPENCLAW_GATEWAY_TOKEN: token });
  const { page, status } = await startRun(address, script(exec("ls")), "", true);
  const approve = page.getByRole("button", { name: "Approve" });
  await approve.waitFor();
  proxy.refuse();
  proxy.cut();
  await page.getByText("connection to the Gateway is lost").waitFor();
  expect(await approve.isDisabled()).toBe(true);
  proxy.resume();
  await approve.click();
  await status("completed");
  expect(await page.getByRole("alert").count()).toBe(0);
});

// SCREENSHOT=docs/dashboard.png saves the picture that docs/react.md shows.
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
