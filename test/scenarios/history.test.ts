import { expect, it } from "@effect/vitest";
import { Effect, Schema } from "effect";
import { hexScript } from "../rig/scriptedModel.js";
import { clientOf, onPrepared, unique, untilSaid } from "../support/namespaces.js";
import { exec, play } from "../support/runs.js";

it.scopedLive(
  "gives a conversation in pages, with only what the user and the agent said and did",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const sessionKey = unique("chat");
      const code = "const token = await getToken()";
      const inputs = [
        `${hexScript(exec("uname"), { text: code })} ${code}`,
        hexScript({ text: "No." }, { text: "[1]" }),
        hexScript({ status: 400 }),
        hexScript({ words: 200, delayMs: 150 }),
        "Next",
      ];
      yield* play(oc, { input: inputs[0]!, sessionKey });
      yield* play(oc, { input: inputs[1]!, sessionKey, output: Schema.Array(Schema.Number) });
      yield* play(oc, { input: inputs[2]!, sessionKey });
      const going = yield* oc.runs.create({ input: inputs[3]!, sessionKey });
      yield* untilSaid(going, "w0 w1");
      const queued = yield* oc.runs.create({ input: inputs[4]!, sessionKey });

      const first = yield* oc.sessions.history(sessionKey, { limit: 2 });
      const second = yield* oc.sessions.history(sessionKey, { limit: 2, before: first.next });
      const all = [...first.exchanges, ...second.exchanges].toReversed();
      expect(second.next).toBeUndefined();
      expect(all.map(({ prompt }) => prompt.text)).toEqual(inputs);
      expect(all).toMatchObject([
        {
          status: "completed",
          prompt: { attachments: [] },
          toolCalls: [{ args: { command: "uname" } }],
          messages: [{ text: code }],
        },
        { status: "completed" },
        { status: "failed", messages: [] },
        { status: "running", messages: [{ text: expect.stringMatching(/^w0 w1/) }] },
        { status: "queued" },
      ]);
      expect((yield* oc.runs.list({ sessionKey })).map(({ id }) => id)).toEqual(
        all.map(({ runId }) => runId).toReversed(),
      );
      expect((yield* oc.runs.list({ sessionKey, active: true })).map(({ id }) => id)).toEqual([
        queued.id,
        going.id,
      ]);

      const elsewhere = (yield* (yield* clientOf(gateway)).sessions.history(
        sessionKey,
      )).exchanges.toReversed();
      expect(elsewhere.map(({ status }) => status)).toEqual(["completed", "completed", "failed", "running"]);
      expect(elsewhere.slice(0, 2).map(({ prompt }) => prompt.masked ?? prompt.text)).toEqual([
        gateway.kind === "companion" ? inputs[0] : true,
        inputs[1],
      ]);
    }),
  ),
);
