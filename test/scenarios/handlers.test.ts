import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { Effect, Layer, Logger } from "effect";
import {
  ApprovalHandler,
  type ApprovalRequest,
  QuestionHandler,
  type QuestionRequest,
} from "../../src/index.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, everyScope, firstEvent, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { approveAll, askWhere, dataOf, exec, play, stuckHandler, wholeRun } from "../support/runs.js";
import { preparedKind, projectKind, target } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const echo = { echoTool: true };
const quiet = Logger.remove(Logger.defaultLogger);

describe("an approval handler", () => {
  it.scopedLive(
    "that fails, dies, throws or gives no answer denies the command",
    onTarget((oc, { workspace }) =>
      Effect.gen(function* () {
        const faults: Array<() => any> = [
          () => Effect.fail("no"),
          () => Effect.die("no"),
          () => JSON.parse("{"),
          () => Effect.succeed("allow-once"),
          () => Effect.interrupt,
        ];
        const folders = faults.map(() => unique("never"));
        let calls = 0;
        const input = script(...folders.map((name) => exec(`mkdir ${name}`)), { text: "None ran." });
        const { result } = yield* play(
          oc,
          input,
          ApprovalHandler.layer(() => faults[calls++]!()),
        );
        expect(result).toMatchObject({ status: "completed", sideEffects: "none" });
        expect(result.denials.map(({ reason }) => reason)).toEqual(
          faults.map(() => "The approval handler failed."),
        );
        expect(folders.filter((name) => existsSync(join(workspace, name)))).toEqual([]);
      }).pipe(Effect.provide(quiet)),
    ),
  );

  const endings = [
    ["is answered elsewhere", "granted"],
    ["is cancelled with its run", "cancelled"],
    ["is cancelled by a change of the session's mode", "cancelled"],
  ] as const;
  for (const [how, status] of endings) {
    // The companion holds its requests itself, whatever the session's mode.
    it.scopedLive.skipIf(how.includes("mode") && projectKind() === "companion")(
      `is interrupted when its request ${how}`,
      onTarget((oc, gateway) =>
        Effect.gen(function* () {
          const handler = yield* stuckHandler<ApprovalRequest>();
          const run = yield* oc.runs
            .create(script(exec("uname -s"), { text: "Done." }))
            .pipe(Effect.provide(ApprovalHandler.layer(handler.handle)));
          const { id } = yield* handler.asked;
          const replica = yield* clientOf(gateway, { scopes: everyScope });
          if (status === "granted") yield* replica.approvals.respond(id, { decision: "allow-once" });
          else if (how.includes("its run")) yield* replica.runs.cancel(run.id);
          else
            yield* replica.gateway.call("sessions.patch", {
              key: run.sessionKey,
              permissionMode: "read-only",
            });
          yield* handler.interrupted;
          const { events } = yield* wholeRun(run);
          expect(dataOf(events, "approval.resolved")).toMatchObject([{ approvalId: id, status }]);
        }),
      ),
    );
  }

  it.scopedLive(
    "can be replaced for one run",
    onTarget((oc) =>
      Effect.gen(function* () {
        const run = yield* oc.runs.create(script(exec("uname -s"), exec("echo second"), echo));
        const first = yield* firstEvent(run.events(), "approval.requested");
        yield* run.onApproval((request) => Effect.succeed(request.approveOnce({ reason: "replaced" })));
        yield* oc.approvals.respond((first.data as { id: string }).id, { decision: "deny" });
        const { events, result } = yield* wholeRun(run);
        expect(result.output?.text).toBe("second");
        expect(dataOf(events, "approval.resolved")).toMatchObject([
          { status: "denied" },
          { status: "granted", reason: "replaced" },
        ]);
      }),
    ),
  );

  it.scopedLive(
    "made from a policy allows the whole command and nothing around it",
    onTarget((oc) =>
      Effect.gen(function* () {
        const others = [
          "uname -s; id",
          "uname -s && id",
          "uname -s | cat",
          "uname -s\nid",
          "A=1 uname -s",
          "uname -s -r",
        ];
        const withVariable = { tool: "exec", args: { command: "uname -s", env: { A: "1" } } };
        const input = script(withVariable, ...[...others, "uname  -s"].map((command) => exec(command)), echo);
        const { events, result } = yield* play(
          oc,
          input,
          ApprovalHandler.policy({ allowCommands: ["uname -s"] }),
        );
        expect(result.denials).toHaveLength(others.length + 1);
        expect(dataOf(events, "approval.requested")[0]).toMatchObject({
          command: "uname -s",
          envKeys: ["A"],
        });
        expect(result.output?.text).toMatch(/^(Linux|Darwin)$/);
      }),
    ),
  );
});

describe("a command that nobody is asked about", () => {
  it.scopedLive(
    "is listed with its cause",
    onTarget((oc, gateway) =>
      Effect.gen(function* () {
        const input = script(exec("uname -s"), { text: "It did not run." });
        const readOnly = yield* play(oc, { input, permissionMode: "read-only" });
        const unscoped = yield* play(
          yield* clientOf(gateway, { scopes: ["agent.run"], stateDir: tempDir() }),
          input,
        );
        expect([readOnly, unscoped].map(({ result }) => result)).toMatchObject([
          { sideEffects: "none", denials: [{ cause: "refused", command: "uname -s" }] },
          { sideEffects: "none", denials: [{ cause: "scope_missing", command: "uname -s" }] },
        ]);
      }),
    ),
  );
});

describe("a question handler", () => {
  const withQuestions = (handle: (request: QuestionRequest) => Effect.Effect<any, unknown>) =>
    Layer.mergeAll(approveAll, QuestionHandler.layer(handle), quiet);

  it.scopedLive(
    "answers, also with several choices",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const answers = { where: ["Oslo", "Lima"] };
        const handlers = withQuestions((request) => Effect.succeed(request.answer(answers)));
        const { events, result } = yield* play(oc, script(askWhere({ multiSelect: true }), echo), handlers);
        expect(dataOf(events, "question.requested")).toMatchObject([
          { runId: result.runId, questions: [{ multiSelect: true }] },
        ]);
        expect(dataOf(events, "question.answered")).toMatchObject([{ status: "answered", answers }]);
        expect(result.output?.text).toMatch(/Oslo[\s\S]*Lima/);
      }),
    ),
  );

  const unhelpful = {
    fails: withQuestions(() => Effect.fail("no")),
    "answers another question": withQuestions((request) => Effect.succeed(request.answer({ when: "now" }))),
    "is missing": approveAll,
  };
  for (const [what, handlers] of Object.entries(unhelpful)) {
    it.scopedLive(`that ${what} cancels the question, and the run goes on`, () =>
      Effect.gen(function* () {
        const oc = yield* clientOf(yield* Effect.promise(() => target(preparedKind())));
        const { events, result } = yield* play(oc, script(askWhere(), echo), handlers);
        expect(dataOf(events, "question.answered")).toMatchObject([{ status: "cancelled" }]);
        expect(result.output?.text).toContain("no_answer");
      }),
    );
  }

  it.scopedLive(
    "is interrupted when its run is cancelled",
    onPrepared((oc) =>
      Effect.gen(function* () {
        const handler = yield* stuckHandler<QuestionRequest>();
        const run = yield* oc.runs
          .create(script(askWhere(), echo))
          .pipe(Effect.provide(withQuestions(handler.handle)));
        yield* handler.asked;
        yield* run.cancel();
        yield* handler.interrupted;
        expect(dataOf((yield* wholeRun(run)).events, "question.answered")).toMatchObject([
          { status: "cancelled" },
        ]);
      }),
    ),
  );
});

it.scopedLive(
  "gives each of a replica, a stranger and an admin only its own run's requests",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const admin = yield* clientOf(gateway, { stateDir: tempDir(), scopes: ["admin"] });
      // Opens the admin's second socket.
      yield* admin.sessions.create({ permissionMode: "full" });
      const clients = [
        oc,
        yield* clientOf(gateway),
        yield* clientOf(gateway, { stateDir: tempDir() }),
        admin,
      ];
      const everyoneAsked = yield* Effect.makeLatch();
      let asked = 0;
      const playAs = (client: typeof oc, at: number) =>
        Effect.gen(function* () {
          const seen: Array<unknown> = [];
          const handlers = Layer.merge(
            ApprovalHandler.layer((request) => {
              seen.push([request.runId, request.command]);
              if (++asked === clients.length) everyoneAsked.unsafeOpen();
              return Effect.as(everyoneAsked.await, request.approveOnce());
            }),
            QuestionHandler.layer((request) => {
              seen.push([request.runId]);
              return Effect.succeed(request.answer({ where: `place${at}` }));
            }),
          );
          const { result } = yield* play(client, script(exec(`echo ${at}`), askWhere(), echo), handlers);
          expect(seen).toEqual([[result.runId, `echo ${at}`], [result.runId]]);
          expect(result.output?.text).toContain(`place${at}`);
        });
      yield* Effect.forEach(clients, playAs, { concurrency: "unbounded" });
    }),
  ),
);
