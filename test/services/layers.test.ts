import { expect, it } from "@effect/vitest";
import {
  Agents,
  ApprovalHandler,
  Approvals,
  Artifacts,
  Environments,
  Gateway,
  Models,
  OpenClawCore,
  Questions,
  Runs,
  Sessions,
  Tasks,
  Tools,
} from "@openclaw/sdk";
import { Step, TestData, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect, Layer } from "effect";

/** A client with its namespaces hidden, so that only a layer built here can answer. */
const core = (script: Step[] = []) => Layer.provide(Layer.service(OpenClawCore), TestOpenClaw.layer(script));

it.effect("builds every namespace from the core alone", () =>
  Effect.gen(function* () {
    const { runId, sessionKey, output } = yield* (yield* Runs)
      .run("Hello")
      .pipe(Effect.provide(ApprovalHandler.denyAll));
    expect(output.text).toBe("Hi.");
    expect((yield* (yield* Sessions).list()).map(({ key }) => key)).toContain(sessionKey);
    expect((yield* (yield* Agents).get("main")).id).toBe("main");
    expect(yield* (yield* Models).list()).not.toEqual([]);
    expect(yield* (yield* Tools).list()).not.toEqual([]);
    expect(yield* (yield* Environments).list()).not.toEqual([]);
    expect(yield* (yield* Tasks).list()).toEqual([]);
    expect(yield* (yield* Approvals).list()).toEqual([]);
    expect(yield* (yield* Questions).list()).toEqual([]);
    expect(yield* (yield* Artifacts).list({ runId })).toEqual([]);
    expect((yield* (yield* Gateway).hello).type).toBe("hello-ok");
  }).pipe(
    Effect.provide(
      Layer.mergeAll(
        Agents.layer,
        Sessions.layer,
        Models.layer,
        Tools.layer,
        Environments.layer,
        Tasks.layer,
        Approvals.layer,
        Questions.layer,
        Artifacts.layer,
        Gateway.layer,
      ).pipe(Layer.provideMerge(Runs.layer), Layer.provide(core([Step.say("Hi.")]))),
    ),
  ),
);

it.scoped("lets a mock of Runs reach agent.run and session.run", () => {
  const seen: unknown[] = [];
  const note = (params: unknown) => Effect.sync(() => seen.push(params));
  const runs = Layer.mock(Runs, {
    run: (params) => Effect.as(note(params), TestData.completed("Mocked.") as never),
    create: (params) => Effect.as(note(params), { id: "mocked" } as never),
  });
  return Effect.gen(function* () {
    const session = yield* (yield* Sessions).create({});
    expect((yield* session.run("One")).output.text).toBe("Mocked.");
    const agent = yield* (yield* Agents).get("main");
    expect((yield* agent.run("Two")).id).toBe("mocked");
    expect(seen).toMatchObject([
      { input: "One", sessionKey: session.key },
      { input: "Two", agentId: "main" },
    ]);
  }).pipe(
    Effect.provide(
      Layer.merge(Agents.layer, Sessions.layer).pipe(Layer.provide(runs), Layer.provide(core())),
    ),
  );
});
