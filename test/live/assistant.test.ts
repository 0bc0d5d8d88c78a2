import { expect, it } from "vitest";
import { hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { unique } from "../support/namespaces.js";
import { newPage, openBrowser, screenshot, servePage } from "../support/pages.js";
import { target } from "../support/target.js";

const browser = await openBrowser();
const { url, token, modelPrompts } = await target("companion");
const onRealGateway = await servePage("assistant", {
  OPENCLAW_GATEWAY_URL: url,
  OPENCLAW_GATEWAY_TOKEN: token,
  EXCHANGES_PER_PAGE: "2",
});

async function visit(address: string) {
  const { page, errors } = await newPage(browser);
  await page.goto(address);
  await page.getByText("How can I help?").waitFor();
  const field = page.getByLabel("Message", { exact: true });
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  /** The page is at rest: it has its messages, and no response is open. */
  const settled = () => page.locator("section[aria-busy=false]").waitFor();
  const send = async (text: string, ...steps: ModelStep[]) => {
    await settled();
    await field.fill(steps.length > 0 ? `${text} ${hexScript(...steps)}` : text);
    await field.press("Enter");
  };
  const answered = async (text: string) => {
    await page.locator("article.assistant").getByText(text).waitFor();
    await settled();
  };
  const shown = async () =>
    (await page.locator("article :is(.bubble p, .text, .call, .problem)").allTextContents()).map((text) =>
      text.replace(/SCRIPT<.*>SCRIPT/, "").trim(),
    );
  /** Checks that the page shows this, before a reload and after it. */
  const shows = async (expected: unknown[]) => {
    await settled();
    expect(await shown()).toEqual(expected);
    await page.reload();
    await settled();
    expect(await shown()).toEqual(expected);
  };
  const hasFocus = () => field.evaluate((element) => element === document.activeElement);
  return { page, errors, field, button, settled, send, answered, shown, shows, hasFocus };
}

// The model knows the app's tools by their places in the list.
const listOrders = { tool: "app_1", args: {} };
const refund = (id: number) => ({ tool: "app_2", args: { id } });

const lastPromptWith = async (mark: string) => (await modelPrompts()).findLast((text) => text.includes(mark));

it("takes lines and a file, edits and regenerates, and the model reads what the page shows", async () => {
  const { page, errors, field, button, settled, send, answered, shown, shows, hasFocus } = await visit(
    `${onRealGateway}/?user=${unique("user")}`,
  );
  const mark = unique("Hello");
  expect(await hasFocus()).toBe(true);
  await page.keyboard.type(mark);
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.insertText(`<b>again</b> ${hexScript({ text: "**One.**" })}`);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button("Attach").click()]);
  await chooser.setFiles({
    name: "note.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("The lid is cracked"),
  });
  await page.getByLabel("Remove note.txt").waitFor();
  await button("Send").click();
  await answered("One.");
  expect(await lastPromptWith(mark)).toContain("The lid is cracked");
  const first = [`${mark}\n<b>again</b>`, "Attached: note.txt", "One."];

  await send("Mistake", { text: "Two." });
  await answered("Two.");
  await button("Edit").last().click();
  await page.getByLabel("Edited message").fill(`Better ${hexScript({ text: "Three." })}`);
  await page.keyboard.press("Enter");
  await answered("Three.");
  expect(await page.getByRole("status").textContent()).toBe("Three.");
  expect(await hasFocus()).toBe(true);
  await shows([...first, "Better", "Three."]);

  const callsBefore = (await modelPrompts()).filter((text) => text.includes(mark)).length;
  await Promise.all([page.waitForResponse(/\/stream$/), button("Regenerate").last().click()]);
  await answered("Three.");
  const calls = (await modelPrompts()).filter((text) => text.includes(mark));
  expect([calls.length - callsBefore, calls.at(-1)!.match(/Mistake|Better/g)]).toEqual([1, ["Better"]]);

  await send("Break", { status: 400, error: "No such model at 10.1.2.3" });
  await answered("This answer failed.");
  await field.fill("A draft");
  await page.reload();
  await settled();
  const newest = ["Better", "Three.", "Break", "This answer failed. The model failed."];
  expect([await shown(), await field.inputValue()]).toEqual([newest, "A draft"]);
  await button("Show earlier messages").click();
  await page.getByText("One.").waitFor();
  expect([await shown(), await button("Show earlier messages").count()]).toEqual([[...first, ...newest], 0]);
  expect([errors, await page.getByRole("alert").count()]).toEqual([[], 0]);
});

it("follows a long answer unless the reader scrolls up, picks it up after a reload, and stops it", async () => {
  const { page, errors, button, send, answered, shown, shows } = await visit(
    `${onRealGateway}/?user=${unique("user")}`,
  );
  await page.setViewportSize({ width: 320, height: 560 });
  await send("Talk", { words: 20_000, delayMs: 10 });
  await page.locator(".text").getByText("w20 ").waitFor();
  await page.reload();
  await page.locator(".text").getByText("w200 ").waitFor();
  const place = () =>
    page.evaluate(() => {
      const [view, text] = [".follows-end", ".text"].map((one) =>
        document.querySelector(one)!.getBoundingClientRect(),
      );
      return {
        top: Math.round(text!.top - view!.top),
        showsEnd: text!.bottom <= view!.bottom,
        height: text!.height,
      };
    });
  expect(await place()).toMatchObject({ showsEnd: true });
  await page.locator(".follows-end").evaluate((view) => {
    view.scrollBy(0, -200);
    return new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  });
  const reading = await place();
  await expect
    .poll(async () => (await place()).height, { timeout: 60_000 })
    .toBeGreaterThan(reading.height + 40);
  expect(await place()).toMatchObject({ top: reading.top, showsEnd: false });
  await screenshot(page, "assistant-narrow");

  await button("Stop").click();
  await answered("Stopped.");
  const words = (await shown())[1]!.split(" ");
  expect(words).toEqual(words.map((_, at) => `w${at}`));
  await shows(["Talk", words.join(" ")]);
  expect([errors, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([[], 320]);
});

it("keeps a message and an approval that failed to send, and closes a card that is typed past", async () => {
  const { page, errors, field, button, settled, send, answered, shown, shows } = await visit(onRealGateway);
  const failOnce = () => page.route("**/stream", (route) => route.abort(), { times: 1 });
  await settled();
  await failOnce();
  await send("Refund", refund(2), { text: "Refunded." });
  await page.getByRole("alert").getByText("Not sent.").waitFor();
  await expect.poll(() => field.inputValue()).toMatch(/^Refund SCRIPT/);
  await settled();
  expect(await shown()).toEqual([]);
  await field.press("Enter");

  const card = (id: number) => page.getByRole("group", { name: `Refund order ${id}?` });
  await card(2).waitFor();
  await page.reload();
  await card(2).waitFor();
  await failOnce();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("Not sent.").waitFor();
  await button("Approve").click();
  await answered("Refunded.");
  await shows(["Refund", "Refund order 2: done", "Refunded."]);

  await send("More", refund(1), { hangMs: 120_000 });
  await card(1).waitFor();
  await send("No, list them", listOrders, { echoTool: true });
  await answered("teapot");
  await page.getByText("Refund order 1: declined").waitFor();
  await shows([
    "More",
    "Refund order 1: declined",
    "No, list them",
    "Look up your orders: done",
    expect.stringMatching(/kettle\W+status\W+shipped[\s\S]*teapot\W+status\W+refunded/),
  ]);
  expect([errors, await page.getByRole("alert").count()]).toEqual([[], 0]);
});

it("keeps each user's chats apart, lets no browser store them, and deletes one", async () => {
  const [user, mark] = [unique("user"), unique("Private")];
  const { page, settled, send, answered, shown } = await visit(`${onRealGateway}/?user=${user}`);
  const caching = new Set<string | undefined>();
  page.on("response", (response) => {
    if (response.url().includes("/api/")) caching.add(response.headers()["cache-control"]);
  });
  await send(mark, { text: "First chat." });
  await answered("First chat.");
  const address = page.url();
  await page.getByRole("link", { name: "New chat" }).click();
  await page.getByText("How can I help?").waitFor();
  await send("Other", { text: "Second chat." });
  await answered("Second chat.");
  await page.getByRole("link", { name: mark }).click();
  await answered("First chat.");

  await page.goto(address.replace(user, "bob"));
  await page.getByText("Hello, bob").waitFor();
  expect(await page.locator("body").textContent()).not.toContain(mark);
  await page.goBack();
  await answered("First chat.");
  expect([await shown(), await page.locator("nav a").count()]).toEqual([[mark, "First chat."], 2]);

  page.once("dialog", (dialog) => dialog.accept());
  await page.getByLabel(`Delete ${mark}`).click();
  await page.getByRole("link", { name: mark }).waitFor({ state: "detached" });
  await page.goto(address);
  await page.reload();
  await settled();
  expect([await shown(), [...caching]]).toEqual([[], ["no-store, no-transform"]]);
});

it("gives a user's tools only that user's orders", async () => {
  const { page, send, answered } = await visit(`${onRealGateway}/?user=bob`);
  await send("My orders", listOrders, { echoTool: true });
  await answered("lamp");
  expect(await page.locator("main").textContent()).not.toMatch(/teapot|kettle/);
});

it("runs on the fake when no Gateway is given", async () => {
  const { page, button, send, answered, shows } = await visit(await servePage("assistant", {}));
  await send("Where are my orders?");
  await answered("is delivered.");
  await send("The teapot is cracked. Please refund order 2.");
  await button("Decline").waitFor();
  await screenshot(page, "assistant");
  await button("Stop").click();
  await answered("Stopped.");
  await button("Regenerate").last().click();
  await button("Decline").click();
  await answered("I have not refunded it.");
  await shows([
    "Where are my orders?",
    "Look up your orders: done",
    "Order 1, the kettle, is shipped. Order 2, the teapot, is delivered.",
    "The teapot is cracked. Please refund order 2.",
    "Refund order 2: declined",
    "I have not refunded it.",
  ]);
});
