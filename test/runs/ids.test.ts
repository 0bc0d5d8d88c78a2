import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Runs, Transcript } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Stream } from "effect";
import { runIdFor, turnIdOf } from "../../src/domain/ids.js";
import pinned from "../fixtures/ids-v1.json" with { type: "json" };

it.each(pinned)("derives the stored id of attempt $attempt of $key", ({ key, attempt, runId }) => {
  expect(runIdFor(key, attempt)).toBe(runId);
});

it.effect("derives the stored ids of a run's session, turns and messages", () =>
  Effect.gen(function* () {
    const { key, runId } = pinned[0]!;
    const runs = yield* Runs;
    const result = yield* runs.run({ input: "Look", idempotencyKey: key });
    expect(result).toMatchObject({ runId, sessionKey: `agent:main:${runId}` });
    const { messages } = yield* Stream.runFold(runs.events(runId), Transcript.empty, Transcript.reduce);
    expect(messages.map(({ id }) => id)).toEqual([`${runId}:0.0`, `${runId}:1.0`]);
    expect(turnIdOf(runId, 1)).toBe(`${runId}-r1`);
  }).pipe(
    Effect.provide([
      ApprovalHandler.denyAll,
      TestOpenClaw.layer([Step.say("Looking."), Step.tool("read"), Step.say("Found.")]),
    ]),
  ),
);
