import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { sessionKeyFor } from "@openclaw/sdk";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, everyScope, firstEvent, onPrepared, unique } from "../support/namespaces.js";
import { projectKind } from "../support/target.js";

// The companion changes how a key is remembered, and not how a session keeps its folder.
const places =
  projectKind() === "companion" ? ["a private folder"] : ["a folder of the app's", "the admin scope"];

for (const place of places)
  it.scopedLive(
    `rewinds a session with ${place}, which keeps its key and folder, and runs no dropped key again`,
    onPrepared((plain, gateway) =>
      Effect.gen(function* () {
        const oc = place === "the admin scope" ? yield* clientOf(gateway, { scopes: everyScope }) : plain;
        const mark = unique("mark");
        const cwd = place === "a folder of the app's" ? join(gateway.workspace, mark) : undefined;
        if (cwd) mkdirSync(cwd);
        const { key: sessionKey } = yield* oc.sessions.create({ key: cwd ? mark : sessionKeyFor(mark), cwd });
        const say = (word: string) =>
          oc.runs.run({ sessionKey, input: `${mark}-${word}`, idempotencyKey: mark + word });
        const settings = Effect.map(oc.gateway.call("chat.history", { sessionKey }), ({ sessionInfo }) => [
          sessionInfo?.sessionRoot,
          sessionInfo?.spawnedCwd,
          sessionInfo?.permissionMode,
        ]);
        yield* say("one");
        const { runId } = yield* say("two");
        yield* say("three");
        const before = yield* settings;

        yield* oc.sessions.rewind(sessionKey, { before: runId });
        expect(yield* settings).toEqual(before);
        yield* say("four");
        const { exchanges } = yield* oc.sessions.history(sessionKey);
        expect(exchanges.map(({ prompt }) => prompt.text)).toEqual([`${mark}-four`, `${mark}-one`]);

        const other = yield* clientOf(gateway);
        const again = other.runs.run({ sessionKey, input: `${mark}-three`, idempotencyKey: `${mark}three` });
        expect(yield* Effect.flip(again)).toMatchObject({ _tag: "InvalidInput", field: "idempotencyKey" });
        const read = (yield* Effect.promise(gateway.modelPrompts)).filter((prompt) => prompt.includes(mark));
        expect(read).toHaveLength(4);
        expect(read[3]!.match(new RegExp(`(?<=${mark}-)\\w+`, "g"))).toEqual(["one", "four"]);
        expect(yield* Effect.flip(oc.sessions.rewind(sessionKey, { before: runId }))).toMatchObject({
          _tag: "NotFound",
        });
      }),
    ),
  );

it.scopedLive(
  "refuses to rewind a busy session, and tells the model what a stopped answer had said",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const mark = unique("mark");
      const sessionKey = sessionKeyFor(mark);
      const run = yield* oc.runs.create({ sessionKey, input: mark + script({ words: 3000, delayMs: 50 }) });
      yield* firstEvent(run.events(), "assistant.delta");
      expect((yield* Effect.flip(oc.sessions.rewind(sessionKey, { before: run.id })))._tag).toBe(
        "SessionBusy",
      );
      const said = (yield* run.cancel()).output!.text!;

      const input = `Go on. ${script({ text: "Gone on." })}`;
      yield* oc.runs.run({ sessionKey, input });
      const read = (yield* Effect.promise(gateway.modelPrompts)).findLast((prompt) => prompt.includes(mark));
      expect(read).toContain(`had read: "${said}`);
      expect((yield* oc.sessions.messages(sessionKey)).at(-2)?.text).toBe(input);
    }),
  ),
);
