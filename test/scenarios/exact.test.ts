import { expect, it } from "@effect/vitest";
import type { OutputInvalid } from "@openclaw/sdk";
import { Effect, Schema } from "effect";
import { hexScript, script } from "../rig/scriptedModel.js";
import { clientOf, onTarget, unique } from "../support/namespaces.js";

it.scopedLive(
  "gives the model a conversation's earlier code as written, or warns that it cannot",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const [mark, hasCompanion] = [unique("mark"), gateway.kind === "companion"];
      const [asked, answered] = [`password = ${unique("ask")}()`, `const token = ${unique("get")}()`];
      const { sessionKey } = yield* oc.runs.run(`${asked} ${hexScript({ text: answered })}`);
      for (const turn of [1, 2]) {
        const { warnings } = yield* oc.runs.run({
          input: `${mark} ${turn} ${script({ text: "Yes." })}`,
          sessionKey,
        });
        expect(warnings).toBeUndefined();
        const read = (yield* Effect.promise(gateway.modelPrompts)).findLast((one) =>
          one.includes(`${mark} ${turn}`),
        );
        if (hasCompanion) expect(read).not.toContain("exact-");
        else expect([read!.includes(asked), read!.includes(answered)]).toEqual([true, true]);
      }

      const other = yield* clientOf(gateway);
      const { warnings } = yield* other.runs.run({ input: script({ text: "Yes." }), sessionKey });
      expect(warnings).toEqual(hasCompanion ? undefined : [expect.stringContaining("earlier messages")]);
      const [, answer] = yield* other.sessions.messages(sessionKey);
      expect(answer!.text === answered).toBe(hasCompanion);
    }),
  ),
);

it.scopedLive(
  "gets a link to the model although a part of it is shaped like an app password",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const input = `Open https://example.com/text-keys-much-more-${unique("page")}`;
      expect((yield* oc.runs.run(input)).warnings).toBeUndefined();
      expect((yield* Effect.promise(gateway.modelPrompts)).some((one) => one.includes(input))).toBe(true);
    }),
  ),
);

it.scopedLive(
  "never takes a value from JSON that may have lost a tag",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const output = Schema.Struct({ a: Schema.String });
      for (const [a, spell] of [
        ["x<think>a</think>y", script],
        ["x [[reply_to_current]] y", hexScript],
      ] as const) {
        const bare = { text: JSON.stringify({ a }) };
        const fenced = { text: `\`\`\`json\n${bare.text}\n\`\`\`` };
        expect((yield* oc.runs.run({ input: spell(bare, fenced), output })).output.value).toEqual({ a });
        const error = yield* Effect.flip(oc.runs.run({ input: spell(bare), output, outputRetries: 0 }));
        expect(error).toMatchObject({
          _tag: "OutputInvalid",
          message: expect.stringContaining("code fence"),
        });
        const { runId } = (error as OutputInvalid).result;
        const later = yield* (yield* clientOf(gateway)).runs.attach(runId, { output, outputRetries: 0 });
        expect((yield* Effect.flip(later.result()))._tag).toBe("OutputInvalid");
      }
    }),
  ),
);
