import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { startProxy } from "../rig/proxy.js";
import { hexScript, script } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { write } from "../support/environments.js";
import { unique } from "../support/namespaces.js";
import { newPage, openBrowser, screenshot, servePage } from "../support/pages.js";
import { newRepo } from "../support/repo.js";
import { askWhere, exec } from "../support/runs.js";
import { target } from "../support/target.js";

const browser = await openBrowser();
const { url, token, workspace } = await target("companion");

const serve = (env: object) => servePage("dashboard", env);
const onRealGateway = await serve({ OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token });

/** A browser of its own, which the Gateway takes for a new device. */
async function openPage(address: string, pairs = address.startsWith(onRealGateway)) {
  const { page, errors } = await newPage(browser);
  await page.goto(address);
  if (pairs) {
    // Even on loopback, the Gateway's owner has to approve a browser.
    const requestId = /devices approve ([\w-]+)/.exec((await page.getByRole("alert").textContent())!)![1];
    const owner = await openWire({ url, token });
    await owner.ok("device.pair.approve", { requestId }).finally(owner.close);
    await page.getByRole("button", { name: "Try again" }).click();
  }
  await page.getByText("Gateway connected").waitFor();
  return { page, errors };
}

async function startRun(address: string, prompt: string, repo = "", pairs?: boolean) {
  const { page, errors } = await openPage(address, pairs);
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

it("starts a run, approves a command, reloads mid-text, and follows the whole answer, shown once", async () => {
  const { page, errors, status, answer } = await startRun(
    onRealGateway,
    script(exec("ls"), { words: 1200, delayMs: 10 }),
  );
  await answer("Approval", "Tab", "Enter");
  await page.locator(".message").getByText("w20 ").waitFor();
  expect(await page.locator(".message").textContent()).not.toContain("w1199");
  await page.reload();
  await status("completed");
  const whole = Array.from({ length: 1200 }, (_, at) => `w${at}`).join(" ");
  expect((await page.locator(".message").allTextContents()).map((text) => text.trim())).toEqual([whole]);
  expect(await page.locator(".tool .badge").allTextContents()).toEqual(["completed"]);
  const [answerBox, view] = [
    await page.locator(".message").boundingBox(),
    await page.locator(".follows-end").boundingBox(),
  ];
  expect(answerBox!.y).toBeLessThan(view!.y);
  expect(answerBox!.y + answerBox!.height).toBeLessThan(view!.y + view!.height);
  expect(errors).toEqual([]);
});

it("tells another browser that a run waits, and can itself still deny and cancel after a reload", async () => {
  const [mark, secret] = [unique("Key"), "sk-proj-Zq81mVx04LkPw7Rt55YbNc29"];
  const steps = hexScript(exec("ls"), { hangMs: 120_000 });
  const { page, status, answer } = await startRun(onRealGateway, `${mark} ${secret} ${steps}`);
  await answer("Approval");
  await status("needs you");
  await page.getByRole("link", { name: new RegExp(`${mark}.*needs you`) }).waitFor();

  const { page: other } = await openPage(onRealGateway);
  await other.getByRole("link", { name: new RegExp(`${mark}.*waits elsewhere`) }).click();
  await other.getByLabel("Run status").getByText("waits elsewhere").waitFor();
  await other.getByRole("button", { name: "Cancel run" }).click();
  await other.getByRole("alert").getByText("can be cancelled only there").waitFor();
  expect(await other.locator("nav").textContent()).not.toContain(secret);
  await screenshot(other, "dashboard-elsewhere");

  await page.reload();
  await answer("Approval", "Tab", "Tab", "Enter");
  await page.locator(".tool").getByText("You denied this.").waitFor();
  await page.getByRole("button", { name: "Cancel run" }).click();
  await status("cancelled");
  expect(await page.locator(".tool .badge").allTextContents()).toEqual(["failed"]);
  await other.getByLabel("Run status").getByText("cancelled").waitFor();
  for (const one of [page, other]) expect(await one.locator("nav [aria-current] .badge").count()).toBe(0);
});

it("answers a question, shows the diff as text and downloads the patch, also after a reload", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  const steps = script(askWhere(), write("page.html", `${markup}\n`), { text: markup });
  const { page, status, answer } = await startRun(onRealGateway, steps, newRepo(workspace));
  const typed = 'Oslo [north], "or" C:\\new';
  await page.getByLabel("Your own answer").fill(typed);
  await page.keyboard.press("Enter");
  await answer("Approval", "Tab", "Enter");
  for (const isReloaded of [false, true]) {
    if (isReloaded) await page.reload();
    await status("completed");
    await page.getByLabel("Changes").getByText(`+${markup}`).waitFor();
    expect(await page.locator(".answered").textContent()).toBe(`Where? ${typed}`);
    expect([await page.locator(".message").textContent(), await page.locator("img").count()]).toEqual([
      markup,
      0,
    ]);
    await page.getByLabel("Download changes.patch").waitFor();
  }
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
  await screenshot(tab, "dashboard-narrow");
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

it("runs on the fake when no Gateway is given", async () => {
  const { page, status, answer } = await startRun(await serve({}), "Run the tests and fix what fails");
  await page.getByRole("link", { name: "Run the tests" }).waitFor();
  await page.reload();
  await answer("Approval", "Tab", "Enter");
  await page.getByLabel("Approval", { exact: true }).getByText("src/sum.js").first().waitFor();
  await answer("Approval", "Tab", "Enter");
  await page.getByLabel("Changes").getByText("a + b").waitFor();
  await answer("Question", "Tab", "Space");
  await screenshot(page, "dashboard");
  await page.keyboard.press("Enter");
  await status("completed");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByLabel("Download report.md").click(),
  ]);
  expect(download.suggestedFilename()).toBe("report.md");
});
