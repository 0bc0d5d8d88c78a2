import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { AgUi } from "@openclaw/sdk/ag-ui";
import { AiSdk } from "@openclaw/sdk/ai-sdk";
import { OpenClaw, sessionKeyFor } from "@openclaw/sdk/promise";
import { Effect, FastCheck as fc, Stream } from "effect";
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { BodyReader } from "../../src/chat/BodyReader.js";
import { eventStream } from "../../src/chat/http.js";
import { hexScript } from "../rig/scriptedModel.js";
import { unique } from "../support/namespaces.js";
import { startScriptedFake } from "../support/scriptedFake.js";
import { target } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const { url, token } = await target("companion");
const oc = await OpenClaw.connect({ url, token, stateDir: tempDir() });
afterAll(() => oc.close());

const encode = (text: string) => new TextEncoder().encode(text);
const post = (body: string | ReadableStream, init: object = {}) =>
  new Request("http://app.test", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
    duplex: "half",
    ...init,
  } as RequestInit);

/** A body that never ends. It pauses after `bytes` until `goOn` is called. */
function endless(head: string, unit: string, bytes: number) {
  const chunk = encode(unit.repeat(Math.ceil(65_536 / unit.length)));
  let [sent, goOn, free] = [0, () => {}, () => {}];
  const pause = new Promise<void>((resolve) => (goOn = resolve));
  const freed = new Promise<void>((resolve) => (free = resolve));
  const body = new ReadableStream({
    start: (controller) => controller.enqueue(encode(head)),
    pull: async (controller) => {
      if (sent >= bytes) await pause;
      sent += chunk.length;
      controller.enqueue(chunk);
    },
    cancel: () => free(),
  });
  return { body, goOn, freed };
}

const protocols = [
  {
    name: "useChat",
    api: AiSdk,
    fileHead: '{"messages":[{"parts":[{"url":"data:image/png;base64,',
    message: (id: string, text: string, data?: string) => ({
      id,
      role: "user",
      parts: [
        { type: "text", text },
        ...(data ? [{ type: "file", mediaType: "image/png", url: `data:image/png;base64,${data}` }] : []),
      ],
    }),
  },
  {
    name: "AG-UI",
    api: AgUi,
    fileHead: '{"messages":[{"content":[{"source":{"value":"',
    message: (id: string, text: string, value?: string) => ({
      id,
      role: "user",
      content: [
        { type: "text", text },
        ...(value ? [{ type: "image", source: { type: "data", mimeType: "image/png", value } }] : []),
      ],
    }),
  },
];

describe.each(protocols)("$name", ({ api, fileHead, message }) => {
  const route = (request: Request) =>
    api.forClient(oc).respond(request, { sessionKey: sessionKeyFor(unique("user")) });
  const bodyOf = (...messages: object[]) => JSON.stringify({ threadId: "t", runId: "r", messages });

  it.each([
    ["empty objects", '{"messages":[', "{},", /250000 values/, 1_000_000],
    ["brackets", "", "[", /100 levels/, 300_000],
    ["text", '{"messages":[{"id":"', "x", /32 MB/, 32_500_000],
  ])("refuses a body of endless %s at its limit, and frees it", async (_, head, unit, says, bytes) => {
    const { body, goOn, freed } = endless(head, unit, bytes);
    const response = await route(post(body));
    expect([response.status, await response.text()]).toEqual([413, expect.stringMatching(says)]);
    goOn();
    await freed;
  });

  it("gets its refusal to a sender who is still sending, through Node's own server", async () => {
    const server = createServer(async (incoming, outgoing) => {
      const response = await route(post(Readable.toWeb(incoming) as ReadableStream));
      outgoing.writeHead(response.status).end(await response.text());
    }).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    for (const body of [`{"messages":[${"{},".repeat(10_000_000)}{}]}`, "[".repeat(200_000)])
      expect((await fetch(address, { method: "POST", body })).status).toBe(413);
  });

  it("refuses a body that announces more than it may send", async () => {
    const headers = { "content-type": "application/json", "content-length": "256000001" };
    expect((await route(post(endless(fileHead, "A", 0).body, { headers }))).status).toBe(413);
  });

  it("frees a body whose sender has gone", async () => {
    const sender = new AbortController();
    const cancel = vi.fn();
    const body = new ReadableStream({ pull: () => sender.abort(), cancel }, { highWaterMark: 0 });
    expect((await route(post(body, { signal: sender.signal }))).status).toBe(400);
    expect(cancel).toHaveBeenCalled();
  });

  it.each([
    ["", "not valid JSON"],
    ['{"messages":[', "not valid JSON"],
    ['{"threadId":"t","runId":"r","messages":7}', 'at "messages"'],
  ])("says what is wrong with the body %j, and lets nobody store that", async (body, says) => {
    const response = await route(post(body));
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(says)]);
    expect(response.headers.get("cache-control")).toContain("no-store");
  });

  it("answers a word of text in a chat that holds five photos and a file that was refused", async () => {
    const photos = [1, 2, 3, 4, 5].map((at) => message(`m${at}`, "Look", "A".repeat(7_000_000)));
    const refused = message("m6", "Look", "A".repeat(32_000_004));
    const tooLarge = await route(post(bodyOf(refused)));
    expect([tooLarge.status, await tooLarge.text()]).toEqual([413, expect.stringMatching(/smaller files/)]);
    const response = await route(
      post(bodyOf(...photos, refused, message("m7", hexScript({ text: "Fine." })))),
    );
    expect(await response.text()).toContain("Fine.");
    expect(response.headers.get("cache-control")).toContain("no-store");
  });
});

it("keeps all of a body but the data of earlier files, however the body is cut", () => {
  const text = fc.oneof(
    fc.string({ unit: "grapheme" }),
    fc.string({ unit: fc.constantFrom(...'"\\:,{}[]') }),
  );
  const part = fc.record({
    url: text,
    text,
    output: fc.record({ url: text, messages: fc.jsonValue({ maxDepth: 3 }) }),
  });
  const file = fc.record({ value: text, source: fc.record({ value: text, mimeType: text }) });
  const messages = fc.array(
    fc.record({
      url: text,
      parts: fc.array(part, { maxLength: 3 }),
      content: fc.array(file, { maxLength: 3 }),
    }),
    { maxLength: 4 },
  );
  fc.assert(
    fc.property(messages, fc.integer({ min: 1, max: 200 }), fc.nat(2), (messages, size, indent) => {
      const sent = JSON.stringify({ messages, tools: [{ parts: [{ url: "kept" }] }] }, null, indent);
      const [bytes, reader, expected] = [encode(sent), new BodyReader(), JSON.parse(sent)];
      for (let at = 0; at < bytes.length; at += size)
        expect(reader.write(bytes.subarray(at, at + size))).toBeUndefined();
      for (const { parts, content } of expected.messages.slice(0, -1)) {
        for (const one of parts) one.url = "";
        for (const one of content) one.source.value = "";
      }
      expect(JSON.parse(reader.end()!)).toEqual(expected);
    }),
    { seed: 29, numRuns: 100 },
  );
});

it.each(["before", "after"])(
  "frees a response that nobody reads, when its request is aborted %s it began",
  async (when) => {
    const sender = new AbortController();
    if (when === "before") sender.abort();
    const [begin, free] = [vi.fn(), vi.fn()];
    const messages = Stream.flatMap(
      Stream.acquireRelease(Effect.sync(begin), () => Effect.sync(free)),
      () => Stream.repeatValue("more"),
    );
    const request = post("{}", { signal: sender.signal });
    const response = await Effect.runPromise(eventStream(request, messages));
    if (when === "after") await vi.waitUntil(() => begin.mock.calls.length > 0, 20_000);
    sender.abort();
    await vi.waitUntil(() => free.mock.calls.length === begin.mock.calls.length, 20_000);
    // It has ended, too.
    expect(await response.text()).toMatch(/^(data: more\n\n|: keep-alive\n\n)*$/);
  },
);

it("refuses empty ids and thousands of answers, with no call to the Gateway for each", async () => {
  const { fake, ...address } = await startScriptedFake({ companion: true });
  const client = await OpenClaw.connect({ url: address.url, token: address.token, stateDir: tempDir() });
  onTestFinished(() => client.close());
  let calls = 0;
  fake.intercept(() => void calls++);
  const approvals = (ids: string[]) => ({
    id: "a",
    role: "assistant",
    parts: ids.map((id) => ({
      type: "dynamic-tool",
      state: "approval-responded",
      approval: { id, approved: true },
    })),
  });
  const resume = (ids: string[]) => ids.map((interruptId) => ({ interruptId, status: "cancelled" }));
  const many = Array.from({ length: 2000 }, (_, at) => `id${at}`);
  const statuses = [];
  for (const [api, body] of [
    ...["", " "].flatMap((id) => [
      ...protocols.map(({ api, message }) => [api, { messages: [message(id, "Hi")] }] as const),
      [AiSdk, { messages: [approvals([id])] }] as const,
      [AgUi, { resume: resume([id]) }] as const,
    ]),
    [AiSdk, { messages: [approvals(many)] }] as const,
    [AgUi, { resume: resume(many) }] as const,
  ]) {
    const request = post(JSON.stringify({ threadId: "t", runId: "r", messages: [], ...body }));
    statuses.push(
      (await api.forClient(client).respond(request, { sessionKey: sessionKeyFor("ann") })).status,
    );
  }
  expect(statuses).toEqual(Array(10).fill(400));
  expect(calls).toBeLessThan(50);
});
