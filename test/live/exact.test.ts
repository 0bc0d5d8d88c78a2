// What one side sends is what the other gets. Everything here is judged by what the model read or the tool was given.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { AppTool } from "@openclaw/sdk";
import { Effect, FastCheck as fc, Schedule, Schema } from "effect";
import { z } from "zod";
import { textMark } from "../../src/companion/textMarks.js";
import { CODE_MODE_MODEL } from "../rig/config.js";
import { cell, hexScript, teach } from "../rig/scriptedModel.js";
import { clientOf, unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { dataOf, play } from "../support/runs.js";
import { awkwardText, realSources } from "../support/sources.js";

const { onGateway, asOwner, configure } = ownGateway({ companion: true });
const done = { text: "Done." };
const key = "sk-aaaabbbbccccddddeeeeffff";

/** A tool that keeps what it is given, and returns it. */
function echoing(parameters: Parameters<typeof AppTool.make>[0]["parameters"], name = "echo") {
  const got: unknown[] = [];
  const execute = (args: unknown) => Effect.sync(() => (got.push(args) ? args : undefined));
  return { got, tool: AppTool.make({ name, description: "Echoes", parameters, execute, readOnly: true }) };
}

it.scopedLive(
  "sends generated arguments through a tool and back unchanged, in this turn and the next",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const Row = Schema.Struct({
        id: Schema.Union(Schema.Number, Schema.String),
        price: Schema.NullOr(Schema.Number),
        text: Schema.String,
        key: Schema.String,
        extra: Schema.Unknown,
      });
      const number = fc.oneof(
        fc.maxSafeInteger(),
        fc
          .double({ noNaN: true, noDefaultInfinity: true })
          .filter((n) => Math.abs(n) < 9e15 || Math.abs(n) >= 1e21),
      );
      const digits = fc.oneof(fc.constant("007"), fc.bigInt(0n, 10n ** 30n).map(String));
      const row = fc.record({
        id: fc.oneof(number, digits),
        price: fc.option(number),
        text: awkwardText,
        key: fc.constantFrom("color", "en-GB", ""),
        extra: fc.dictionary(
          fc.constantFrom("token", "code", "session", "note", "🦞"),
          fc.oneof(awkwardText, number, fc.constant(null), fc.boolean()),
        ),
      });
      const numRuns = Number(process.env.EXACT_CALLS ?? 16);
      const samples = fc.sample(fc.record({ rows: fc.array(row, { minLength: 1, maxLength: 6 }) }), {
        seed: 27,
        numRuns,
      });
      for (let at = 0; at < numRuns; at += 16) {
        const sent = JSON.parse(JSON.stringify(samples.slice(at, at + 16))) as Array<Record<string, unknown>>;
        const { got, tool } = echoing(Schema.Struct({ rows: Schema.Array(Row) }));
        const [mark, sessionKey] = [unique("mark"), unique("echo")];
        const calls = sent.map((args) => ({ tool: "app_1", args }));
        yield* Effect.promise(() => teach(gateway.modelBaseUrl, mark, ...calls, done));
        const { events } = yield* play(oc, { input: mark, sessionKey, tools: [tool] });
        expect(got).toEqual(sent);
        expect(dataOf(events, "tool.call.completed").map(({ output }) => JSON.parse(output!))).toEqual(sent);
        expect(
          gateway
            .modelCalls(mark)
            .at(-1)!
            .results.map((text) => JSON.parse(text)),
        ).toEqual(sent);
        yield* oc.runs.run({ input: "Again", sessionKey, tools: [tool] });
        const { results, args } = gateway.modelCalls(mark).at(-1)!;
        expect(results.map((text) => JSON.parse(text))).toEqual(sent);
        // Only the name of a field such as `key` keeps its mark for the model.
        expect(args.map((text) => JSON.parse(text.replaceAll(`${textMark}":`, '":')))).toEqual(sent);
      }
    }),
  ),
);

it.scopedLive(
  "converts no argument, takes null for absent, and gives back to the model what does not fit",
  onGateway((oc, { modelCalls }) =>
    Effect.gen(function* () {
      const { got, tool } = echoing(
        z.object({ price: z.number().optional(), size: z.enum(["s", "m"]).optional(), id: z.number() }),
      );
      const mark = unique("mark");
      const calls = [
        '{"id":1,"price":null,"size":null}',
        '{"id":null}',
        '{"id":"007"}',
        '{"id":12345678901234567891}',
        '{"id":"12345678901234567891"}',
        '{"id":"100000000000000000"}',
      ].map((rawArgs) => ({ tool: "app_1", rawArgs }));
      yield* oc.runs.run({ input: mark + hexScript(...calls, done), tools: [tool] });
      expect(got).toEqual([{ id: 1 }, { id: 1e17 }]);
      expect(modelCalls(mark).at(-1)!.results.slice(1, 5)).toEqual(
        ["do not fit: id", "do not fit: id", "id has too many digits", "do not fit: id"].map((words) =>
          expect.stringContaining(words),
        ),
      );
    }),
  ),
);

it.scopedLive(
  "takes a date, a named object and a recursive schema, and shows the model their shapes",
  onGateway((oc, { modelCalls }) =>
    Effect.gen(function* () {
      interface Tree {
        readonly label: string;
        readonly kids?: ReadonlyArray<Tree> | undefined;
      }
      const Tree: Schema.Schema<Tree> = Schema.Struct({
        label: Schema.String,
        kids: Schema.optional(Schema.Array(Schema.suspend(() => Tree))),
      }).annotations({ identifier: "Tree" });
      const Place = z.object({ city: z.string() }).meta({ id: "Place" });
      const trip = echoing(z.object({ at: z.date(), from: Place, to: Place }).meta({ id: "Trip" }), "trip");
      const tree = echoing(Tree, "tree");
      const [mark, at, from] = [unique("mark"), "2026-03-04T05:06:07Z", { city: "Oslo" }];
      const input = hexScript(
        { tool: "app_1", args: { at, from, to: from } },
        { tool: "app_2", args: { label: "a", kids: [{ label: "b", kids: [{ label: "c", kids: null }] }] } },
        done,
      );
      yield* oc.runs.run({ input: mark + input, tools: [trip.tool, tree.tool] });
      expect(trip.got).toEqual([{ at: new Date(at), from, to: from }]);
      expect(tree.got).toEqual([{ label: "a", kids: [{ label: "b", kids: [{ label: "c" }] }] }]);
      const [first, second] = modelCalls(mark)[0]!.tools;
      expect(first!.parameters.properties.at).toEqual({ type: "string", format: "date-time" });
      expect(JSON.stringify(first!.parameters.properties.to)).toContain('"city":{"type":"string"}');
      expect(second!.description).toContain('"items":{"$ref":"#/$defs/Tree"}');
    }),
  ),
);

it.scopedLive(
  "reads source code exactly, and keeps real keys and .env files masked",
  onGateway((oc, { modelCalls, workspace }) =>
    Effect.gen(function* () {
      const source = `fetch(\`/t?token=\${token}&x=1\`, { headers: { Authorization: \`Bearer \${token}\` } });`;
      const random = "a1B2c3D4e5F6g7H8i9J0kLmN";
      writeFileSync(join(workspace, "a.ts"), source);
      writeFileSync(
        join(workspace, "b.json"),
        `[{"url":"https://a.example/?token=${random}"},{"k":"${key}"},3]`,
      );
      writeFileSync(join(workspace, ".env"), "API_TOKEN=hunter2");
      const reads = ["a.ts", "b.json", ".env"].map((path) => ({ tool: "read", args: { path } }));
      const mark = unique("mark");
      yield* oc.runs.run(mark + hexScript(...reads, { tool: "exec", args: { command: "cat a.ts" } }, done));
      expect(modelCalls(mark).at(-1)!.results).toEqual([
        source,
        '[{"url":"https://a.example/?token=a1B2c3…kLmN"},{"k":"sk-aaa…ffff"},3]',
        "API_TOKEN=***",
        source,
      ]);

      // A cell of Code Mode handles a tool's result without the model, so no mark may be in it.
      const copy = cell(
        'const file = await read({ path: "a.ts" }); await write({ path: "copy.ts", content: file.content }); return file.content;',
      );
      const coder = unique("mark");
      yield* oc.runs.run({ input: coder + hexScript(copy, done), model: CODE_MODE_MODEL });
      expect(modelCalls(coder).at(-1)!.results[0]).toContain(JSON.stringify(source));
      expect(readFileSync(join(workspace, "copy.ts"), "utf8")).toBe(source);
    }),
  ),
);

it.scopedLive(
  "keeps a stranger's message out of a session's later turns, and masks the owner's own sessions as ever",
  onGateway((oc, { modelCalls }) =>
    Effect.gen(function* () {
      const [mark, stranger, own] = [unique("mark"), unique("stranger"), unique("own")];
      const send = (sessionKey: string, message: string, runId = unique("id")) =>
        Effect.andThen(
          asOwner("chat.send", { sessionKey, message, idempotencyKey: runId }),
          asOwner("agent.wait", { runId, timeoutMs: 60_000 }),
        );
      const { sessionKey } = yield* oc.runs.run({ input: mark, sessionKey: unique("chat") });
      expect((yield* send(sessionKey, stranger)).error).toContain("belongs to an app");
      yield* oc.runs.run({ input: "Go on", sessionKey });
      expect(modelCalls(mark)).toHaveLength(2);
      expect(
        JSON.stringify([modelCalls(mark), yield* asOwner("chat.history", { sessionKey })]),
      ).not.toContain(stranger);

      yield* send(`agent:main:${own}`, `${own} password = hunter2`);
      expect((yield* asOwner("chat.history", { sessionKey: own })).messages[0].content).toContain(
        "password = ***",
      );
    }),
  ),
);

// This goes last, as it takes the companion away.
it.scopedLive(
  "keeps ten turns about real source files exact for the model and a new client, and goes on without the plugin",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const [mark, sessionKey] = [unique("mark"), unique("chat")];
      const said: string[] = [];
      const fenced = (source: string) => `\`\`\`\`js\n${source}\n\`\`\`\``;
      const sources = realSources();
      for (const [at, source] of sources.entries()) {
        const input = `${mark}/${at}. What does this do?\n${fenced(source)}`;
        const text = `It is much like this:\n${fenced(sources.at(at - 1)!)}`;
        yield* Effect.promise(() => teach(gateway.modelBaseUrl, `${mark}/${at}.`, { text }));
        const { output, warnings } = yield* oc.runs.run({ input, sessionKey });
        expect([output.text, warnings]).toEqual([text, undefined]);
        const read = gateway.modelCalls(mark).at(-1)!.said.join("\n");
        for (const message of [...said, input]) expect(read).toContain(message);
        expect(read).not.toMatch(/may be masked|exact-[\da-f]{8}|\u034f/);
        said.push(input, text);
      }
      expect(said).toHaveLength(20);
      const textsFor = (reader: typeof oc) =>
        Effect.map(reader.sessions.messages(sessionKey), (all) => all.map(({ text }) => text));
      expect(yield* textsFor(yield* clientOf(gateway))).toEqual(said);

      yield* configure({ plugins: { entries: { "openclaw-sdk": { enabled: false } } } });
      yield* Effect.repeat(Effect.exit(asOwner("openclaw-sdk.status", {})), {
        until: (exit) => exit._tag === "Failure",
        schedule: Schedule.spaced(200),
      });
      const later = yield* clientOf(gateway);
      const { status, warnings } = yield* later.runs.run({ input: "Thanks", sessionKey, isolation: "none" });
      expect([status, warnings]).toEqual(["completed", undefined]);
      const read = gateway.modelCalls(mark).at(-1)!.said.join("\n");
      for (const message of said) expect(read.replaceAll(textMark, "")).toContain(message);
      expect((yield* textsFor(later)).slice(0, 20)).toEqual(said);
    }),
  ),
  240_000,
);
