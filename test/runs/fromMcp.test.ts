import { expect, it } from "@effect/vitest";
import { Client } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { AppTool, ToolFailure, ToolImage } from "@openclaw/sdk";
import { OpenClaw, AppTool as PromiseTool } from "@openclaw/sdk/promise";
import { FakeGateway, Step } from "@openclaw/sdk/testing";
import { Deferred, Effect, Fiber } from "effect";
import { dotPng } from "../support/namespaces.js";
import { tempDir } from "../support/tempDir.js";

const about = { name: "test", version: "1" };
const context = { callId: "call", runId: "run", sessionKey: "session" };

/** A server with two pages of tools. `answer` serves every call. */
const connected = <C extends Client | ClientV1>(client: C, answer: (signal: AbortSignal) => unknown) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const server = new Server(about, { capabilities: { tools: {} } });
      const inputSchema = { type: "object" as const };
      server.setRequestHandler(ListToolsRequestSchema, ({ params }) =>
        params?.cursor
          ? { tools: [{ name: "files/remove", inputSchema }] }
          : { tools: [{ name: "look", inputSchema, annotations: { readOnlyHint: true } }], nextCursor: "2" },
      );
      server.setRequestHandler(CallToolRequestSchema, (_, { signal }) => answer(signal) as never);
      const [near, far] = InMemoryTransport.createLinkedPair();
      await Promise.all([server.connect(far), client.connect(near as never)]);
      return client;
    }),
    () => Effect.promise(() => client.close()),
  );

for (const [version, make] of [
  [1, () => new ClientV1(about)],
  [2, () => new Client(about)],
] as const) {
  it.scopedLive(`lists every page of tools through version ${version} of the client`, () =>
    Effect.gen(function* () {
      const client = yield* connected(make(), () => ({ content: [] }));
      const tools = yield* AppTool.fromMcp(client, { prefix: "a_" });
      expect(tools.map((tool) => [tool.name, tool.readOnly, tool.needsApproval({})])).toEqual([
        ["a_look", true, false],
        ["a_files_remove", false, true],
      ]);
      const [one, ...rest] = yield* AppTool.fromMcp(client, {
        only: ["look"],
        needsApproval: (name) => name === "look",
      });
      expect([one?.needsApproval({}), rest]).toEqual([true, []]);
      const misspelt = yield* Effect.flip(AppTool.fromMcp(client, { only: ["lok"] }));
      expect(misspelt.message).toContain("has no tool lok; it has look, files/remove");
    }),
  );

  it.scopedLive(`cancels the server's work with the call, through version ${version} of the client`, () =>
    Effect.gen(function* () {
      const [began, cancelled] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()];
      const client = yield* connected(make(), (signal) => {
        signal.addEventListener("abort", () => Deferred.unsafeDone(cancelled, Effect.void));
        Deferred.unsafeDone(began, Effect.void);
        return new Promise(() => {});
      });
      const [look] = yield* AppTool.fromMcp(client);
      const call = yield* Effect.fork(look!.execute({}, context));
      yield* began;
      expect(yield* Deferred.isDone(cancelled)).toBe(false);
      yield* Fiber.interrupt(call);
      yield* cancelled;
    }),
  );
}

it.scopedLive("keeps each part of a result, and says which it cannot show", () =>
  Effect.gen(function* () {
    const data = dotPng.toString("base64");
    const replies = [
      {
        content: [
          { type: "text", text: "A dot" },
          { type: "image", data, mimeType: "image/png" },
        ],
      },
      {
        content: [
          { type: "audio", data, mimeType: "audio/wav" },
          { type: "resource", resource: { uri: "a:b", text: "c" } },
        ],
      },
      { content: [], structuredContent: { n: 1 } },
      { content: [{ type: "text", text: "No such row." }], isError: true },
    ];
    const [look] = yield* AppTool.fromMcp(yield* connected(new Client(about), () => replies.shift()));
    expect(yield* Effect.replicateEffect(Effect.merge(look!.execute({}, context)), 4)).toEqual([
      ["A dot", new ToolImage({ bytes: new Uint8Array(dotPng), mimeType: "image/png" })],
      '[The tool also gave data of the type audio/wav, which cannot be shown.]\n{"uri":"a:b","text":"c"}',
      { n: 1 },
      new ToolFailure({ message: "No such row." }),
    ]);
  }),
);

it("says so if the client is not connected", () =>
  expect(PromiseTool.fromMcp(new ClientV1(about))).rejects.toMatchObject({
    _tag: "McpFailed",
    message: expect.stringContaining("Not connected"),
  }));

it.scopedLive("gives an MCP server's tools to another agent in the Promise API", () =>
  Effect.gen(function* () {
    const client = yield* connected(new Client(about), () => ({
      content: [{ type: "text", text: "A dot" }],
    }));
    const { url } = yield* FakeGateway.serve({
      companion: true,
      respond: function* (prompt, { messages }) {
        yield prompt === "Ask" ? Step.appTool("looker", { input: "Look" }) : Step.appTool("look");
        yield Step.say(`${prompt}: ${messages().at(-1)?.content}`);
      },
    });
    yield* Effect.promise(async () => {
      const oc = await OpenClaw.connect({ url, stateDir: tempDir() });
      const tools = await PromiseTool.fromMcp(client);
      const looker = PromiseTool.fromRun({
        name: "looker",
        description: "Looks",
        run: ({ input }) => ({ input, tools }),
      });
      const { output } = await oc.runs.run({ input: "Ask", tools: [looker] }).finally(() => oc.close());
      expect(output.text).toBe("Ask: Look: A dot");
    });
  }),
);
