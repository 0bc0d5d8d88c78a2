// Plays what people do in a chat, and checks after each step that the page, a reload and the model agree.
// CHAT_SEED and CHAT_COUNT choose the seeds.
import { sessionKeyFor } from "@openclaw/sdk/promise";
import { describe, expect, it, vi } from "vitest";
import { hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { type Page, pages, soon, startShop } from "../support/chatPages.js";
import { unique } from "../support/namespaces.js";
import { projectKind } from "../support/target.js";

const shop = projectKind() === "companion" ? await startShop() : undefined;
const first = Number(process.env.CHAT_SEED ?? 1);
const count = Number(process.env.CHAT_COUNT ?? (shop?.real ? 1 : 12));

const randomFrom = (seed: number) => {
  let state = Math.imul(seed, 0x9e3779b1) || 1;
  return (below: number) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 8) % below;
  };
};

type Kind = "plain" | "brief" | "endless" | "refund" | "failing";
/** What should be in the chat. `answer` is a pattern, since a stopped answer can have any length. */
interface Expected {
  readonly kind: Kind;
  readonly tag: string;
  readonly text: string;
  answer: string;
  calls: string[];
}

const stepsFor = (kind: Kind, tag: string): ModelStep[] =>
  ({
    plain: [{ text: `${tag}a` }],
    brief: [{ text: `${tag}a ${"and so on ".repeat(4)}end`, chunks: 5, delayMs: 80 }],
    endless: [{ text: `${tag}a ${"on ".repeat(4000)}end`, chunks: 400, delayMs: 1000 }],
    refund: [{ text: `${tag}a`, tool: "app_1", args: { order: tag } }, { text: "Settled." }],
    failing: [{ status: 400 }],
  })[kind];

async function play(protocol: keyof typeof pages, seed: number, log: string[]) {
  const { replicas, refund, refunded, modelRead } = shop!;
  const [random, randomReplica] = [randomFrom(seed), randomFrom(-seed)];
  const pick = <A>(...options: A[]) => options[random(options.length)]!;
  const mark = unique("m");
  const params = { sessionKey: sessionKeyFor(mark), tools: [refund] };
  const open = () => pages[protocol](() => replicas[randomReplica(2)]!, params);
  const loaded = async () => {
    const tab = open();
    await tab.load();
    return tab;
  };
  let chat: Expected[] = [];
  const approved: string[] = [];
  let page = open();
  let serial = 0;

  const compose = (kind: Kind): Expected => {
    const tag = `${mark}-${++serial}`;
    return { kind, tag, text: `${tag}q ${hexScript(...stepsFor(kind, tag))}`, answer: "", calls: [] };
  };
  const hasBegun = (tab: Page, { tag }: Expected) =>
    soon(() => expect(tab.seen().at(-1)?.answer).toContain(`${tag}a`));
  const note = <A extends string>(choice: A): A => {
    log.push(choice);
    return choice;
  };
  const sendPlain = async (tab: Page) => {
    const next = compose("plain");
    await follow(next, tab.send(next.text));
  };

  /** Sees a message through to the end of its answer, in one of the ways that people do. */
  async function follow(message: Expected, response: Promise<void>, isNew = false): Promise<void> {
    const { kind, tag } = message;
    chat.push(message);
    message.calls = [];
    message.answer = {
      plain: `${tag}a`,
      brief: `${tag}a .* end`,
      endless: `${tag}a[ on]*`,
      refund: `${tag}aSettled.`,
      failing: "",
    }[kind];
    if (kind === "plain") return response;
    if (kind === "failing") {
      await response;
      expect(page.errors.splice(0)).toEqual(["The model failed."]);
      return;
    }
    if (kind === "refund") {
      await response;
      expect(page.seen().at(-1)?.calls).toEqual([`${tag} asking`]);
      const how = note(pick("decide", "decide after a reload", "decide in two tabs", "type instead"));
      const yes = how !== "type instead" && pick(true, false);
      message.calls = [`${tag} ${yes ? "done" : "denied"}`];
      if (yes) approved.push(tag);
      if (how === "type instead") {
        message.answer = `${tag}a(Settled.)?`;
        return sendPlain(page);
      }
      if (how === "decide after a reload") page = await loaded();
      if (how !== "decide in two tabs") return page.decide(yes);
      await (await loaded()).decide(yes);
      return page.decide(!yes);
    }
    if (kind === "endless" && isNew && note(pick("stop at once", "read")) === "stop at once") {
      message.answer = "(?!.*end$).*";
      await vi.waitUntil(() => page.seen().at(-1)?.user === message.text, { interval: 1 });
      await Promise.all([page.stop(), response]);
      // On a Gateway that is slow to start it, the message can be withdrawn before it is stored.
      if (page.seen().at(-1)?.user !== message.text) chat.pop();
      return;
    }
    await hasBegun(page, message);
    if (kind === "brief") {
      if (note(pick("reload", "queue in another tab")) === "reload") {
        await page.leave();
        page = await loaded();
        return;
      }
      // This tab was loaded before the message was sent, if there is one.
      if (stale === undefined) return response;
      [page, stale] = [stale, undefined];
      await Promise.all([sendPlain(page), response]);
      return;
    }
    const how = note(pick("stop", "reload and stop", "leave and write on", "leave and edit"));
    if (how === "stop") return void (await Promise.all([page.stop(), response]));
    await page.leave();
    if (how === "leave and write on") return sendPlain(page);
    if (how === "leave and edit") return edit(chat.length - 1, compose("plain"));
    page = open();
    const following = page.load();
    await hasBegun(page, message);
    await Promise.all([page.stop(), following]);
  }

  const edit = (at: number, message: Expected) => {
    chat = chat.slice(0, at);
    return follow(message, page.edit(at, message.text));
  };
  const anyMessage = () =>
    compose(note(pick("plain", "brief", "brief", "endless", "endless", "refund", "refund", "failing")));

  async function check() {
    const seen = page.seen();
    expect(page.errors).toEqual([]);
    expect(seen).toEqual(
      chat.map(({ text, answer, calls }) => ({
        id: expect.any(String),
        user: text,
        answer: expect.stringMatching(new RegExp(`^${answer}$`)),
        calls,
      })),
    );
    const fresh = await loaded();
    expect([fresh.seen(), fresh.errors]).toEqual([seen, []]);
    expect(refunded.filter((order) => order.startsWith(mark))).toEqual(approved);
    return fresh;
  }

  /** The model's last call must hold what the page shows above the last answer, in order, and nothing else. */
  async function checkModel() {
    const seen = page.seen();
    const tagsIn = (text: string) => text.match(new RegExp(`${mark}-\\d+[qa]`, "g")) ?? [];
    const read = (await modelRead(mark)).findLast((text) => text.includes(`${chat.at(-1)!.tag}q`))!;
    // A stopped answer is quoted in the message after it, and can repeat what the model has already.
    const [questions, answers] = ["q", "a"].map((end) => tagsIn(read).filter((tag) => tag.endsWith(end)));
    expect(questions).toEqual(seen.flatMap(({ user }) => tagsIn(user)));
    const above = seen.slice(0, -1);
    expect([...new Set(answers)].filter((tag) => tag !== `${chat.at(-1)!.tag}a`)).toEqual(
      above.flatMap(({ answer }) => tagsIn(answer)),
    );
    for (const { answer } of above) expect(read).toContain(answer.replace("Settled.", ""));
  }

  let stale: Page | undefined;
  for (let step = 0; step < (shop!.real ? 4 : 6); step++) {
    const action = note(
      chat.length === 0 ? "send" : pick("send", "send", "edit", "regenerate", "send from a stale tab"),
    );
    const at = random(Math.max(1, chat.length));
    const [corrections, tab, logged] = [page.corrections, page, log.length];
    if (action === "edit") {
      stale = undefined;
      await edit(at, anyMessage());
    } else if (action === "regenerate") {
      const message = chat[at]!;
      [chat, stale] = [chat.slice(0, at), undefined];
      await follow(message, page.regenerate(at));
    } else {
      const message = anyMessage();
      await follow(message, page.send(message.text), true);
      if (action === "send from a stale tab" && stale) {
        page = stale;
        await sendPlain(page);
      }
    }
    // A page that has missed nothing must be right without loading anything.
    if (!/stale|tab|instead|write on|at once/.test(action + log.slice(logged).join()))
      expect(tab.corrections).toBe(corrections);
    const fresh = await check();
    stale = chat.length > 0 ? fresh : undefined;
    if (!log.slice(logged).includes("stop at once")) await checkModel();
  }
  await sendPlain(page);
  await check();
  await checkModel();
}

describe.runIf(shop).concurrent.each(["useChat", "AG-UI"] as const)("%s", (protocol) => {
  it.each(Array.from({ length: count }, (_, at) => first + at))(
    "keeps the page, a reload and the model in step, with seed %i",
    async (seed) => {
      const log: string[] = [];
      await play(protocol, seed, log).catch((error) => {
        error.message = `After ${log.join(", ")}: ${error.message}`;
        throw error;
      });
    },
    600_000,
  );
});
