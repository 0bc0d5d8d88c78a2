import { AgUi } from "@openclaw/sdk/ag-ui";
import { AiSdk } from "@openclaw/sdk/ai-sdk";
import { AppTool, OpenClaw, sessionKeyFor } from "@openclaw/sdk/promise";
import { Effect, Exit, Schema, Scope } from "effect";
import { expect, it, onTestFinished } from "vitest";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { aiChat } from "../support/chatClients.js";
import { tempDir } from "../support/tempDir.js";

async function start(options: FakeGateway.Options = { companion: true }) {
  const scope = Effect.runSync(Scope.make());
  const fake = await Effect.runPromise(Scope.extend(FakeGateway.serve({ token: "t", ...options }), scope));
  const stateDir = tempDir();
  const connect = async (extra = {}) => {
    const oc = await OpenClaw.connect({ url: fake.url, token: "t", stateDir, ...extra });
    onTestFinished(() => oc.close());
    return oc;
  };
  const stop = () => Effect.runPromise(Scope.close(scope, Exit.void));
  onTestFinished(stop);
  return { fake, oc: await connect(), connect, stop };
}

const sessionKey = sessionKeyFor("ada");
const post = (body: object, signal?: AbortSignal) =>
  new Request("http://app.test", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
const hello = { messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "Hi" }] }] };

it("gives a route's run no built-in tool but for questions, and starts none where it cannot ensure that", async () => {
  const { oc, fake } = await start();
  await (await AiSdk.forClient(oc).respond(post(hello), { sessionKey })).text();
  expect(fake.setups.map(({ builtInTools }) => builtInTools)).toEqual([["ask_user"]]);

  const narrowed = await start({});
  expect((await AiSdk.forClient(narrowed.oc).respond(post(hello), { sessionKey })).status).toBe(500);
  expect(narrowed.fake.prompts).toEqual([]);
});

it("refuses what an AG-UI request may not bring, before anything runs", async () => {
  const { oc, fake } = await start();
  const parameters = Schema.Struct({});
  const tools = [AppTool.make({ name: "refund", description: "Refunds", parameters, execute: () => "" })];
  const refusal = async (extra: object) => {
    const body = {
      threadId: "t",
      runId: "r",
      messages: [{ id: "1", role: "user", content: "Hi" }],
      ...extra,
    };
    const response = await AgUi.forClient(oc).respond(post(body), { sessionKey, tools });
    return `${response.status} ${await response.text()}`;
  };
  const named = (...names: string[]) => ({ tools: names.map((name) => ({ name, description: "" })) });
  for (const taken of [named("Refund"), named("exec"), named("twice", "twice")])
    expect(await refusal(taken)).toMatch(/^400 The name "\w+" is taken/);
  expect(await refusal(named("two words"))).toMatch(/^400 A tool's name/);
  expect(await refusal(named(...Array.from({ length: 33 }, (_, at) => `t${at}`)))).toMatch(
    /^400 .*at most 32/,
  );
  expect(await refusal({ state: { cart: 1 } })).toMatch(/^400 This agent shares no state/);
  expect(await refusal({ context: [{ description: "", value: "x".repeat(100_000) }] })).toMatch(
    /^400 The context/,
  );
  expect(await refusal({ messages: [{ id: " ", role: "user", content: "Hi" }] })).toMatch(
    /^400 A message needs an id/,
  );
  const cancelled = (interruptId: string) => ({ interruptId, status: "cancelled" });
  expect(await refusal({ resume: [cancelled("")] })).toMatch(/^400/);
  expect(await refusal({ resume: Array.from({ length: 17 }, (_, at) => cancelled(`a${at}`)) })).toMatch(
    /^400/,
  );
  expect(fake.prompts).toEqual([]);
});

it("drops nothing for an edit that it refuses, and appends nothing", async () => {
  const { oc, fake } = await start();
  const api = AiSdk.forClient(oc);
  const route = (request: Request) => api.respond(request, { sessionKey });
  const chat = aiChat(route);
  for (const text of ["one", "two"]) await chat.sendMessage({ text });
  const [stored, stale] = [await api.messages(sessionKey), aiChat(route, await api.messages(sessionKey))];
  await chat.sendMessage({ text: " ", messageId: stored[0]!.id });
  expect([chat.error?.message, await api.messages(sessionKey)]).toEqual([
    expect.stringMatching(/empty/),
    stored,
  ]);

  await chat.sendMessage({ text: "three", messageId: stored[0]!.id });
  await stale.sendMessage({ text: "four", messageId: stored[2]!.id });
  expect(stale.error?.message).toMatch(/changed in another window/);
  expect(fake.prompts).toEqual(["one", "two", "three"]);
});

it("refuses an edit where only an admin could rewind, and names the fix", async () => {
  const { oc, fake, connect } = await start();
  await (await connect({ scopes: ["admin"] })).sessions.create({ key: "outside", cwd: "/srv/shop" });
  const chat = aiChat((request) => AiSdk.forClient(oc).respond(request, { sessionKey: "outside" }));
  await chat.sendMessage({ text: "one" });
  const before = chat.lastMessage!.id;
  await chat.regenerate();
  expect([chat.error?.message, fake.prompts]).toEqual([expect.stringMatching(/cannot go back/), ["one"]]);
  await expect(oc.sessions.rewind("outside", { before })).rejects.toThrow(
    /Add "admin" to the client's scopes/,
  );
  expect((await oc.sessions.list()).map(({ key }) => key)).toEqual(["agent:main:outside"]);
  expect(await AiSdk.forClient(oc).messages("outside")).toHaveLength(2);
});

it("asks again for a file that it cannot send a second time, before it drops anything", async () => {
  const { oc } = await start();
  const api = AiSdk.forClient(oc);
  const route = (request: Request) => api.respond(request, { sessionKey });
  await aiChat(route).sendMessage({ text: "one" });
  const stored = await api.messages(sessionKey);
  const parts = [
    { type: "data-attachment", data: { fileName: "a.zip", mimeType: "application/zip" } },
  ] as const;
  const chat = aiChat(route, structuredClone(stored));
  await chat.sendMessage({ messageId: stored[0]!.id, parts: [...parts] });
  expect(chat.error?.message).toBe("The server cannot send a.zip a second time. Attach it again.");
  expect(await api.messages(sessionKey)).toEqual(stored);
});

it("runs an edit once when it reaches two replicas together", async () => {
  const { oc, fake, connect } = await start({ companion: true, respond: () => [Step.wait("1 hour")] });
  const replicas = [oc, await connect()].map((client) => AiSdk.forClient(client));
  await replicas[0]!.respond(post(hello), { sessionKey });
  const edit = {
    messageId: "1",
    messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "Ho" }] }],
  };
  const responses = await Promise.all(replicas.map((api) => api.respond(post(edit), { sessionKey })));
  await replicas[1]!.stop(sessionKey, { messageId: "1" });
  for (const response of responses) expect(await response.text()).toContain('"type":"abort"');
  expect(fake.prompts.filter((prompt) => prompt !== "Hi")).toEqual(["Ho"]);
});

it("marks text that the Gateway has masked", async () => {
  const text = "password=hunter2hunter2hunter2";
  const { oc, connect } = await start({
    respond: () => [Step.say(text), Step.exec("true"), Step.say("Done.")],
  });
  await aiChat((request) =>
    AiSdk.forClient(oc).respond(request, { sessionKey, builtInTools: "all" }),
  ).sendMessage({ text });
  expect(await AiSdk.forClient(await connect()).messages(sessionKey)).toMatchObject([
    { metadata: { masked: true } },
    { metadata: { masked: true, status: "completed" } },
  ]);
});

it("ends the response of an aborted request, and lets its run go on", async () => {
  const { oc } = await start({ companion: true, respond: () => [Step.wait("1 hour")] });
  const aborter = new AbortController();
  const response = await AiSdk.forClient(oc).respond(post(hello, aborter.signal), { sessionKey });
  const text = response.text();
  aborter.abort();
  expect(await text).not.toContain("[DONE]");
  expect(await oc.runs.list({ sessionKey, active: true })).toHaveLength(1);
});

it("answers 503 while the Gateway is down", async () => {
  const { oc, stop } = await start();
  await stop();
  const [ai, ag, get] = [AiSdk.forClient(oc), AgUi.forClient(oc), new Request("http://app.test")];
  const responses = [post(hello), get].map((request) => ai.respond(request, { sessionKey }));
  responses.push(ag.respond(get, { sessionKey }));
  const calls = [ai.messages(sessionKey), ai.stop(sessionKey)].map((call) => call.catch(({ _tag }) => _tag));
  expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([503, 503, 503]);
  expect(await Promise.all(calls)).toEqual(["ConnectionFailed", "ConnectionFailed"]);
}, 60_000);
