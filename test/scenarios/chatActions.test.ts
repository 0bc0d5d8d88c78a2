import { AgUi } from "@openclaw/sdk/ag-ui";
import { AiSdk, type ChatParams } from "@openclaw/sdk/ai-sdk";
import { sessionKeyFor } from "@openclaw/sdk/promise";
import { validateUIMessages } from "ai";
import { describe, expect, it } from "vitest";
import { fetchCalls, hexScript } from "../rig/scriptedModel.js";
import { agUiAgent, aiChat } from "../support/chatClients.js";
import { pages, soon, startShop } from "../support/chatPages.js";
import { unique } from "../support/namespaces.js";
import { exec } from "../support/runs.js";
import { projectKind } from "../support/target.js";

const shop = projectKind() === "companion" ? await startShop() : undefined;
const endless = { text: `Begun ${"on ".repeat(4000)}end`, chunks: 400, delayMs: 1000 };
const picture =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** A new chat. Its requests go to the two replicas in turn. */
function newChat(extra: Partial<ChatParams> = {}) {
  const mark = unique("m");
  const params = { sessionKey: sessionKeyFor(mark), ...extra };
  let requests = 0;
  const replica = () => shop!.replicas[requests++ % 2]!;
  return {
    mark,
    params,
    replica,
    ai: (request: Request) => AiSdk.forClient(replica()).respond(request, params),
    ag: (request: Request) => AgUi.forClient(replica()).respond(request, params),
    stored: async (options = {}) => {
      const messages = await AiSdk.forClient(replica()).messages(params.sessionKey, options);
      await validateUIMessages({ messages });
      return messages as any[];
    },
  };
}

const lastEvent = async (agent: ReturnType<typeof agUiAgent>, parameters = {}) => {
  const events: any[] = [];
  await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events.at(-1);
};

describe.runIf(shop).concurrent("a chat", { timeout: 300_000 }, () => {
  it("lets no page approve a command, and gives the model no tool that reaches the host", async () => {
    const named = newChat({ builtInTools: ["exec"] });
    const chat = aiChat(named.ai);
    await chat.sendMessage({ text: hexScript(exec("uname -m"), { text: "Could not." }) });
    expect(chat.lastMessage!.parts.filter(({ type }) => type !== "step-start")).toMatchObject([
      { toolName: "exec", state: "output-denied" },
      { text: "Could not." },
    ]);
    expect(JSON.stringify(chat.lastMessage)).not.toContain("uname");

    if (!shop!.real) return;
    const { ai, mark } = newChat();
    const through = { tool: "tool_call", args: { id: "read", args: { path: "x" } } };
    await aiChat(ai).sendMessage({ text: mark + hexScript(exec("uname -m"), through, { text: "No." }) });
    const { tools, results } = (await fetchCalls(shop!.real.modelBaseUrl, mark)).at(-1)!;
    expect(tools.map(({ name }) => name).filter((name) => !name.startsWith("tool_"))).toEqual([]);
    expect(results).toEqual([
      expect.stringMatching(/Tool exec not found/),
      expect.stringMatching(/Unknown tool/i),
    ]);
  });

  for (const [protocol, open] of Object.entries(pages))
    it(`closes three approvals at once truly, live and later, with ${protocol}`, async () => {
      const { mark, params, replica } = newChat({ tools: [shop!.refund] });
      const [first, ...alongside] = [1, 2, 3].map((n) => ({
        tool: "app_1",
        args: { order: `${mark}-${n}` },
      }));
      const [page, later] = [open(replica, params), open(replica, params)];
      await page.send(hexScript({ ...first, alongside }));
      for (let asked = 0; asked < 3; asked++)
        await page.decide(!page.seen()[0]!.calls.at(-1)!.startsWith(`${mark}-2`));
      await later.load();
      const calls = [`${mark}-1 done`, `${mark}-2 denied`, `${mark}-3 done`];
      for (const tab of [page, later]) expect([tab.seen()[0]!.calls.sort(), tab.errors]).toEqual([calls, []]);
      expect(shop!.refunded.filter((order) => order.startsWith(mark)).sort()).toEqual([
        `${mark}-1`,
        `${mark}-3`,
      ]);
    });

  it("pages back, marks a failed answer, and makes whole an answer that ends during a reload", async () => {
    const { ai, stored, params, replica } = newChat({ tools: [shop!.refund] });
    const chat = aiChat(ai);
    await chat.sendMessage({ text: hexScript({ status: 400 }) });
    await chat.sendMessage({ text: hexScript({ tool: "app_1", args: { order: "7" } }, { text: "Whole." }) });
    const newest = await stored({ limit: 1 });
    expect(newest).toMatchObject([{ id: chat.messages[2]!.id, metadata: { hasEarlier: true } }]);
    const older = await stored({ limit: 1, before: newest[0].id });
    expect(older.map(({ id }) => id)).toEqual(chat.messages.slice(0, 2).map(({ id }) => id));
    expect(older.map(({ metadata }) => metadata)).toEqual([
      {},
      { status: "failed", error: "The model failed." },
    ]);

    const [approval] = await replica().approvals.list({ sessionKey: params.sessionKey });
    await approval!.respond({ decision: "deny" });
    await replica().runs.wait({ runId: approval!.runId!, sessionKey: params.sessionKey });
    const reloaded = aiChat(ai, newest);
    await reloaded.resumeStream();
    expect(reloaded.messages).toHaveLength(2);
    expect(reloaded.lastMessage!.parts.filter(({ type }) => type !== "step-start")).toMatchObject([
      { state: "output-denied", input: { args: { order: "7" } } },
      { text: "Whole." },
    ]);
  });

  for (const [protocol, open] of Object.entries(pages))
    it(`keeps a queued message below the answer that it waits for, with ${protocol}`, async () => {
      const { params } = newChat({ ifBusy: "queue" });
      const tab = () => open(() => shop!.replicas[0], params);
      const [one, two, reloaded] = [tab(), tab(), tab()];
      const first = one.send(hexScript(endless));
      await soon(() => expect(one.seen()[0]?.answer).toContain("Begun"));
      const second = two.send(hexScript({ text: "Second." }));
      await soon(async () =>
        expect((await shop!.replicas[0].sessions.history(params.sessionKey)).exchanges).toHaveLength(2),
      );
      const following = reloaded.load();
      await soon(() => expect(reloaded.seen()[0]?.answer).toContain("Begun"));
      await Promise.all([one.stop(), first, second, following]);
      expect(reloaded.seen()).toEqual([one.seen()[0], { ...two.seen().at(-1), answer: "Second." }]);
      expect(two.seen()).toEqual(reloaded.seen());
    });

  it("runs the same text anew with another file, and keeps the files when it answers again after a reload", async () => {
    const { ai, stored, mark } = newChat();
    const fileOf = (text: string) =>
      ({
        type: "file",
        mediaType: "text/plain",
        filename: "a.txt",
        url: `data:text/plain;base64,${btoa(text)}`,
      }) as const;
    for (const text of ["pears", "plums"])
      await aiChat(ai).sendMessage({
        id: "1",
        parts: [{ type: "text", text: mark }, fileOf(`${mark} ${text}`)],
      });
    expect((await shop!.modelRead(mark)).map((read) => read.match(/pears|plums/g))).toEqual([
      ["pears"],
      ["plums"],
    ]);

    const chat = aiChat(ai, await stored());
    const photo = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${picture}` } as const;
    await chat.sendMessage({ messageId: "1", text: mark, files: [photo, fileOf("figs")] });
    const reloaded = aiChat(ai, await stored());
    await reloaded.regenerate();
    expect(reloaded.error).toBeUndefined();
    expect((await shop!.modelRead(mark)).slice(2).map((read) => read.match(/pears|plums|figs/g))).toEqual([
      ["figs"],
      ["figs"],
    ]);
    const files = [{ data: { mimeType: "image/png" } }, { data: { fileName: "a.txt" } }];
    expect(await stored()).toMatchObject([{ parts: [{ text: mark }, ...files] }, {}]);
  });

  it("runs an AG-UI page's tool in that page, and gives its context as the user's words", async () => {
    const { ag, mark, params, replica } = newChat({ tools: [shop!.refund] });
    const tools = [
      {
        name: "pick_color",
        description: "Asks for a color",
        parameters: { type: "object", properties: { of: { type: "string" } } },
      },
    ];
    const content = mark + hexScript({ tool: "app_2", args: { of: "door" } }, { echoTool: true });
    const agent = agUiAgent(ag);
    agent.addMessage({ id: "1", role: "user", content });
    const { outcome } = await lastEvent(agent, {
      tools,
      context: [{ description: "Cart", value: "3 pears" }],
    });
    const [call] = (agent.messages.at(-1) as any).toolCalls;
    expect([outcome, call.function]).toEqual([
      { type: "success", pendingToolCallIds: [call.id] },
      { name: "pick_color", arguments: '{"of":"door"}' },
    ]);
    agent.addMessage({ id: "2", role: "tool", toolCallId: call.id, content: "teal" });
    await lastEvent(agent, { tools });
    const said = (messages: readonly any[]) => messages.flatMap((message) => message.content || []);
    expect(said(agent.messages)).toEqual([content, "teal", "teal"]);
    expect(said(await AgUi.forClient(replica()).messages(params.sessionKey))).toEqual([
      content,
      "teal",
      "teal",
    ]);
    expect((await shop!.modelRead(mark))[0]).toContain("3 pears");
    if (shop!.real)
      expect((await fetchCalls(shop!.real.modelBaseUrl, mark))[0]!.system).not.toContain("pears");
  });

  it("ends a stopped AG-UI run as cancelled, also a regeneration that is only starting", async () => {
    const { params } = newChat();
    const api = AgUi.forClient(shop!.replicas[0]);
    const agent = agUiAgent((request) => {
      const response = api.respond(request, params);
      void api.stop(params.sessionKey);
      return response;
    });
    for (const _ of ["send", "regenerate"]) {
      agent.setMessages([{ id: "1", role: "user", content: hexScript(endless) }]);
      expect(await lastEvent(agent)).toMatchObject({ type: "RUN_FINISHED", outcome: { type: "cancelled" } });
      const said = (messages: readonly any[]) => messages.map(({ id, content }) => [id, content.trim()]);
      expect(said(await api.messages(params.sessionKey))).toEqual(said(agent.messages));
    }
  });
});
