import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, onPrepared, onTarget } from "../support/namespaces.js";
import { firstListed } from "../support/polling.js";
import { askWhere } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";

const command = "uname -s";
const runCommand = script({ tool: "exec", args: { command } }, { echoTool: true });
const ask = script(askWhere(), { echoTool: true });

it.scopedLive(
  "lets a person answer their own session's approval, once",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const [run, other] = [yield* oc.runs.create(runCommand), yield* oc.runs.create(runCommand)];
      const { approvals } = yield* clientOf(gateway, { scopes: ["approval.respond"] });
      const pending = yield* firstListed(approvals.list({ runId: run.id }));
      const request = { id: pending.id, kind: "tool", toolName: "exec", command, sessionKey: run.sessionKey };
      expect(yield* approvals.get(pending.id)).toMatchObject({
        ...request,
        runId: run.id,
        status: "pending",
      });
      const theirs = yield* firstListed(approvals.list({ sessionKey: other.sessionKey }));
      expect(theirs.runId).toBe(other.id);

      const stranger = yield* clientOf(gateway, { stateDir: tempDir() });
      expect(yield* stranger.approvals.list()).toEqual([]);
      for (const refused of [
        stranger.approvals.respond(pending.id, { decision: "allow-once" }),
        approvals.respond(pending.id, { decision: "allow-once", sessionKey: other.sessionKey }),
        approvals.respond("nope", { decision: "deny" }),
      ]) {
        expect(yield* Effect.flip(refused)).toMatchObject({ _tag: "NotFound", resource: "approval" });
      }
      expect(yield* Effect.flip(pending.respond({ decision: "yes" as any }))).toMatchObject({
        field: "decision",
      });

      const answer = { decision: "allow-once", sessionKey: run.sessionKey, reason: "harmless" } as const;
      expect(yield* approvals.respond(pending.id, answer)).toEqual({ applied: true, status: "granted" });
      expect((yield* run.result()).output.text).toMatch(/Linux|Darwin/);
      expect(yield* pending.respond({ ...answer, decision: "deny" })).toEqual({
        applied: false,
        status: "granted",
      });
      expect(yield* approvals.get(pending.id)).toMatchObject({ ...request, status: "granted" });

      expect(yield* theirs.respond({ decision: "deny" })).toEqual({ applied: true, status: "denied" });
      expect((yield* other.wait()).denials).toMatchObject([{ cause: "denied" }]);
      expect(yield* approvals.list()).toEqual([]);
    }),
  ),
);

it.scopedLive(
  "lets a person answer or cancel a question",
  onPrepared((oc) =>
    Effect.gen(function* () {
      const [run, other] = [yield* oc.runs.create(ask), yield* oc.runs.create(ask)];
      const { id } = yield* firstListed(oc.questions.list(run.ref));
      expect(yield* oc.questions.get(id)).toMatchObject({
        status: "pending",
        runId: run.id,
        questions: [{ questionId: "where", options: [{ label: "Oslo" }, { label: "Lima" }], secret: false }],
      });
      expect((yield* Effect.flip(oc.questions.cancel(id, { sessionKey: other.sessionKey })))._tag).toBe(
        "NotFound",
      );
      expect((yield* Effect.flip(oc.questions.get("nope")))._tag).toBe("NotFound");
      expect(yield* Effect.flip(oc.questions.answer(id, { when: "now" }))).toMatchObject({
        _tag: "InvalidInput",
        field: "answers",
      });
      expect(yield* oc.questions.answer(id, { where: "Quito" }, run.ref)).toEqual({
        applied: true,
        status: "answered",
      });
      expect(yield* oc.questions.cancel(id)).toEqual({ applied: false, status: "answered" });
      expect((yield* run.result()).output.text).toContain("Quito");

      const unanswered = yield* firstListed(oc.questions.list({ runId: other.id }));
      expect(yield* unanswered.cancel()).toEqual({ applied: true, status: "cancelled" });
      expect((yield* other.result()).output.text).toContain("no_answer");
    }),
  ),
);
