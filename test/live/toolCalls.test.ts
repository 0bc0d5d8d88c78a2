import { expect, it } from "@effect/vitest";
import { Effect, Stream } from "effect";
import { Transcript } from "../../src/index.js";
import { type ModelStep, script } from "../rig/scriptedModel.js";
import { clientOf, onTarget } from "../support/namespaces.js";
import { exec, play, wholeRun } from "../support/runs.js";

const read = { tool: "read", args: { path: "none.txt" } };

it.scopedLive.each<[string, ModelStep, string[]]>([
  [
    "several calls in one reply",
    { ...exec("echo one"), alongside: [read, exec("echo two")] },
    ["exec completed", "exec completed", "read failed"],
  ],
  ["a missing tool among them", { tool: "made_up", alongside: [read] }, ["made_up failed", "read failed"]],
  ["arguments that do not fit", { tool: "read", args: { file: 7 } }, ["read failed"]],
  ["a missing tool behind tool_call", { tool: "tool_call", args: { id: "made_up" } }, ["tool_call failed"]],
  ["a tool's name in another case", { ...read, tool: "Read" }, ["read failed"]],
])("tells a run with %s alike, live and from its transcript", ([, step, calls]) =>
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const live = yield* play(
        oc,
        script({ ...step, text: "First." }, { ...read, text: "Second." }, { text: "Third." }),
      );
      const retold = yield* wholeRun(yield* (yield* clientOf(gateway)).runs.get(live.run.ref));
      for (const { events, result } of [live, retold]) {
        const { messages, toolCalls } = Transcript.fromEvents(events);
        expect(messages.map(({ text }) => text)).toEqual(["First.", "Second.", "Third."]);
        expect(
          toolCalls
            .slice(0, -1)
            .map(({ toolName, status }) => `${toolName} ${status}`)
            .sort(),
        ).toEqual(calls);
        expect(result.output).toEqual(live.result.output);
      }
      expect(yield* Stream.mkString(live.run.text())).toBe("First.\n\nSecond.\n\nThird.");
    }),
  )(),
);
