import { expect, it } from "@effect/vitest";
import { isRetryable } from "@openclaw/sdk";
import { Effect } from "effect";
import { startGateway } from "../rig/gateway.js";
import { afterFile } from "../support/afterFile.js";
import { clientOf, everyScope, unique } from "../support/namespaces.js";
import { approveAll } from "../support/runs.js";

// These tests need settings, or make changes, that would disturb the shared Gateway.
const gateway = await startGateway({
  narrowed: true,
  config: { session: { maintenance: { mode: "enforce", pruneAfter: "3s" } } },
});
afterFile(gateway.stop);

it.scopedLive("carries on in a session that the Gateway archived", () =>
  Effect.gen(function* () {
    const { runs, sessions } = yield* clientOf(gateway);
    const sessionKey = unique("returning");
    yield* runs.run({ sessionKey, input: "First" });
    // Upkeep happens when another session is written.
    const archived = Effect.andThen(
      runs.run("Other"),
      Effect.map(sessions.resolve(sessionKey), (session) => session.archived),
    );
    yield* Effect.repeat(Effect.delay(archived, "4 seconds"), { until: (is) => is });
    expect((yield* runs.run({ sessionKey, input: "Back again" })).output.text).toBe("ok");
    expect((yield* sessions.messages(sessionKey)).map(({ text }) => text)).toEqual([
      "First",
      "ok",
      "Back again",
      "ok",
    ]);
  }).pipe(Effect.provide(approveAll)),
);

it.scopedLive("lets runs that start while an agent is made be retried", () =>
  Effect.gen(function* () {
    const { runs, agents } = yield* clientOf(gateway, { scopes: everyScope });
    const run = (at: number) =>
      Effect.delay(Effect.retry(runs.run("Hi"), { times: 5, while: isRetryable }), at * 250);
    const [results] = yield* Effect.all(
      [
        Effect.forEach([0, 1, 2, 3, 4, 5, 6, 7], run, { concurrency: 8 }),
        agents.create({ name: "Newcomer" }),
      ],
      { concurrency: 2 },
    );
    expect(results.map(({ output }) => output.text)).toEqual(Array(8).fill("ok"));
  }).pipe(Effect.provide(approveAll)),
);
