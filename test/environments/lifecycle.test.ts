import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import {
  Environment,
  type EnvironmentLease,
  type EnvironmentProvider,
  OpenClaw,
  QuestionHandler,
  type RunParams,
} from "@openclaw/sdk";
import { saveArtifacts } from "@openclaw/sdk/node";
import { providerConformance, Step, TestOpenClaw, type TestOptions } from "@openclaw/sdk/testing";
import { Effect, TestClock } from "effect";
import { eventTypes } from "../../src/domain/Event.js";
import { artifactOf, bytesOf } from "../support/environments.js";
import { type Client, everyScope } from "../support/namespaces.js";
import { collect } from "../support/polling.js";
import { approveAll, play } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";
import { settled } from "../testing/memoryClient.js";

const byPrompt: Record<string, Step[]> = {
  ok: [Step.say("ok")],
  fail: [Step.fail()],
  hang: [Step.hang()],
  everything: [
    Step.think("Hm."),
    Step.exec("make", { output: "built", background: true }),
    Step.exec("ls", { output: "a", duration: 5 }),
    Step.tool("read", { isError: true }),
    Step.ask("Go on?"),
    Step.diff("a.txt", { after: "1\n" }),
    Step.wait(50),
    Step.diff("a.txt", { after: "2\n" }),
    Step.pullRequest({ number: 7 }),
    Step.artifact("dot.png", Uint8Array.of(1), { mimeType: "image/png" }),
    Step.artifact("notes.txt", "notes"),
    Step.say("Done.", { chunks: 2 }),
  ],
};

const withClient =
  <A, E, R>(body: (oc: Client) => Effect.Effect<A, E, R>, options?: TestOptions) =>
  () =>
    Effect.flatMap(OpenClaw, body).pipe(
      Effect.scoped,
      Effect.provide([approveAll, TestOpenClaw.layer((prompt) => byPrompt[prompt]!, options)]),
    );

const log = (content: string, title = "build.log") =>
  ({ type: "log", title, mimeType: "text/plain", content }) as const;

/** A provider that notes its steps. */
function noting(lease: EnvironmentLease = {}, prepare: Effect.Effect<void, unknown> = Effect.void) {
  const steps: string[] = [];
  const note = (step: string) => Effect.sync(() => void steps.push(step));
  const environment: EnvironmentProvider = {
    id: "noting",
    capabilities: {},
    prepare: () =>
      Effect.addFinalizer(() => note("closed")).pipe(
        Effect.andThen(prepare),
        Effect.as({ collect: () => Effect.as(note("collected"), [log("built")]), release: note, ...lease }),
      ),
  };
  return { steps, environment };
}

it.live.each([
  [{ input: "ok" }, "retain"],
  [{ input: "ok", retain: "on-failure" }, "destroy"],
  [{ input: "fail", retain: "on-failure" }, "retain"],
  [{ input: "fail", retain: "never" }, "destroy"],
  [{ input: "hang", retain: "never", timeout: 20 }, "destroy"],
] as Array<[RunParams, string]>)(
  "collects, then releases, before the terminal event: %j",
  ([params, disposition]) =>
    withClient((oc) =>
      Effect.gen(function* () {
        const { steps, environment } = noting();
        const { run, result } = yield* play(oc, { ...params, environment });
        expect(steps).toEqual(["collected", disposition, "closed"]);
        expect(String(yield* bytesOf(run, "log"))).toBe("built");
        expect([result.environment?.retained, (yield* run.session()).archived]).toEqual([
          disposition === "retain",
          disposition === "destroy",
        ]);
      }),
    )(),
);

it.live(
  "archives the session of a run without an environment, whose key still joins it",
  withClient((oc) =>
    Effect.gen(function* () {
      const { run, result } = yield* play(oc, { input: "ok", retain: "never", idempotencyKey: "once" });
      expect([(yield* run.session()).archived, result.environment]).toEqual([true, undefined]);
      expect((yield* oc.runs.run({ input: "ok", retain: "never", idempotencyKey: "once" })).runId).toBe(
        run.id,
      );
      expect((yield* TestOpenClaw).prompts).toEqual(["ok"]);
    }),
  ),
);

it.live(
  "releases when preparing fails or is interrupted halfway, and when the session is refused",
  withClient((oc) =>
    Effect.gen(function* () {
      const [failing, stuck, refused] = [
        noting({}, Effect.die("No disk.")),
        noting({}, Effect.never),
        noting({ session: { cwd: "relative" } }),
      ];
      const errors = yield* Effect.forEach([failing, stuck, refused], ({ environment }) =>
        Effect.flip(Effect.timeout(oc.runs.run({ input: "ok", environment }), 100)),
      );
      expect(errors.map(({ _tag }) => _tag)).toEqual([
        "EnvironmentFailed",
        "TimeoutException",
        "InvalidInput",
      ]);
      expect(errors[0]!.message).toContain("No disk.");
      expect([failing.steps, stuck.steps, refused.steps]).toEqual([
        ["closed"],
        ["closed"],
        ["destroy", "closed"],
      ]);
      expect(yield* oc.sessions.list({ archived: "all" })).toEqual([]);
    }),
  ),
);

it.live.each([
  [
    { collect: () => Effect.fail(new Error("No logs.")) },
    /Collecting failed, so the environment is retained\. No logs/,
    ["retain", "closed"],
  ],
  [
    { collect: () => Effect.succeed([log("x".repeat(9000))]) },
    /retained\. build.log \(9000 bytes\) does not fit/,
    ["retain", "closed"],
  ],
  [{ release: () => Effect.die("Stuck.") }, /could not be released\. Stuck/, ["collected", "closed"]],
] as Array<[EnvironmentLease, RegExp, string[]]>)(
  "reports a failed step beside the result: %#",
  ([lease, warning, expected]) =>
    withClient(
      (oc) =>
        Effect.gen(function* () {
          const { steps, environment } = noting(lease);
          const { result } = yield* play(oc, { input: "ok", environment, retain: "never" });
          expect([result.status, result.environment?.retained, result.warnings, steps]).toEqual([
            "completed",
            true,
            [expect.stringMatching(warning)],
            expected,
          ]);
        }),
      { client: { retention: { maxArtifactBytes: 5000 } } },
    )(),
);

it.effect(
  "keeps collected artifacts for an hour, and drops the oldest run's at the cap",
  withClient(
    (oc) =>
      Effect.gen(function* () {
        const { environment } = noting({ collect: () => Effect.succeed([log("x".repeat(1000))]) });
        const played = yield* Effect.replicateEffect(play(oc, { input: "ok", environment }), 3);
        const counts = Effect.forEach(played, ({ run }) =>
          Effect.map(run.artifacts.list(), ({ length }) => length),
        );
        expect([yield* counts, played[2]!.result.artifacts![0]!.expiresAt]).toEqual([
          [0, 1, 1],
          "1970-01-01T01:00:00.000Z",
        ]);
        yield* TestClock.adjust("1 hour");
        expect(yield* counts).toEqual([0, 0, 0]);
      }),
    { client: { retention: { maxArtifactBytes: 5000 } } },
  ),
);

it.live(
  "saves artifacts inside the folder whatever their titles, redacted on request",
  withClient((oc) =>
    Effect.gen(function* () {
      const titles = [
        "../up.txt",
        "/etc/abs.txt",
        "..\\win.txt",
        "..",
        ".env",
        "link",
        "a/up.txt",
        `${"é".repeat(300)}.txt`,
      ];
      const { environment } = noting({
        secrets: ["hunter2-hunter2"],
        collect: () => Effect.succeed(titles.map((title) => log("is hunter2-hunter2", title))),
      });
      const { run } = yield* play(oc, { input: "ok", environment });
      const [folder, outside] = [tempDir(), tempDir()];
      symlinkSync(join(outside, "target"), join(folder, "link"));
      const paths = yield* saveArtifacts(yield* run.artifacts.list(), folder);
      expect(paths).toEqual(
        ["up.txt", "abs.txt", "win.txt", "log", "env", "link-2", "up-2.txt", `${"é".repeat(56)}.txt`].map(
          (name) => join(folder, name),
        ),
      );
      expect(readdirSync(outside)).toEqual([]);
      const { bytes } = yield* (yield* artifactOf(run, "log")).download({ redact: true });
      expect([String(Buffer.from(bytes)), String(yield* bytesOf(run, "log"))]).toEqual([
        "is [redacted]",
        "is hunter2-hunter2",
      ]);
    }),
  ),
);

it.live(
  "fails the conformance of a provider that claims too much",
  withClient(() =>
    Effect.gen(function* () {
      const boastful = { ...noting().environment, capabilities: { checkout: true } };
      const [check] = providerConformance(boastful, { write: () => "ok", stall: "hang" });
      expect((yield* Effect.flip(check!.run)).message).toMatch(/claims checkout/);
      const unproven = providerConformance({ ...boastful, capabilities: { sandbox: true } }).at(-1);
      expect((yield* Effect.flip(unproven!.run)).message).toMatch(/claims sandbox/);
    }),
  ),
);

it.live(
  "emits all 28 types of event",
  withClient(
    (oc) =>
      Effect.gen(function* () {
        const { seen, until } = yield* collect(oc.events());
        yield* Effect.sleep(10);
        const { result } = yield* play(oc, { input: "everything", environment: Environment.scratch() }).pipe(
          Effect.provide(
            QuestionHandler.layer((request) => Effect.succeed(request.answer({ answer: "Yes" }))),
          ),
        );
        expect(result.artifacts!.map(({ type }) => type)).toEqual([
          "media",
          "file",
          "diff",
          "patch",
          "pull_request",
          "workspace",
        ]);
        yield* oc.sessions.compact(result.sessionKey!);
        yield* play(oc, "fail");
        const slow = yield* oc.runs.create({ input: "hang", sessionKey: "shared", timeout: 100 });
        yield* (yield* oc.runs.create({ input: "ok", sessionKey: "shared" })).cancel();
        yield* slow.steer("hang");
        yield* slow.wait();
        yield* until(({ type }) => type === "run.timed_out");

        expect([...new Set(seen.map(({ type }) => type))].sort()).toEqual(
          `approval.requested approval.resolved artifact.created artifact.updated
      assistant.delta assistant.message git.branch git.diff git.pr question.answered question.requested run.cancelled
      run.completed run.created run.failed run.queued run.started run.steered run.timed_out session.compacted session.created
      session.updated task.updated thinking.delta tool.call.completed tool.call.delta tool.call.failed tool.call.started`.split(
            /\s+/,
          ),
        );
        expect(eventTypes).toHaveLength(28);
      }),
    { client: { scopes: everyScope } },
  ),
);

it.effect(
  "lets a timeout through although a release hangs",
  withClient((oc) =>
    Effect.gen(function* () {
      const { environment } = noting({ release: () => Effect.never });
      const run = yield* Effect.fork(Effect.timeout(oc.runs.run({ input: "hang", environment }), "1 second"));
      for (let second = 0; second < 10; second++)
        yield* Effect.andThen(settled, TestClock.adjust("1 second"));
      expect(run.unsafePoll()).toMatchObject({ cause: { error: { _tag: "TimeoutException" } } });
      // Closing the client waits for the release's own limit.
      yield* TestClock.adjust("1 minute");
    }),
  ),
);
