import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type { GatewayError } from "../../domain/errors.js";
import { present } from "../../domain/values.js";
import type { Origin } from "../../events/entries.js";
import type { SessionFrame } from "../../gateway/Router.js";
import { maskValue } from "../../gateway/secrets.js";
import type {
  ApprovalPresentation,
  ApprovalRequested,
  ApprovalSnapshot,
  QuestionRecord,
} from "../../protocol/generated/types.js";
import { type Answerable, gatewayApproval, type Resolution } from "../../resources/answers.js";
import {
  approvalOutcome,
  approvalSummary,
  decisionOf,
  fromSnapshot,
  questionSummary,
} from "../../resources/approvals.js";
import type { RunSecrets } from "../RunSecrets.js";
import type { Site } from "../Site.js";
import type { Narrator } from "./Narrator.js";
import type { RunSubject, Story } from "./Story.js";

/** The approvals and questions that were open before a gap or are open now, as they stand. */
export interface Standing {
  readonly snapshots: ReadonlyArray<ApprovalSnapshot>;
  readonly approvals: ReadonlyArray<ApprovalRequested>;
  readonly questions: ReadonlyArray<QuestionRecord>;
}

/** A restarted Gateway has forgotten its requests. That is no error: the ending of the run closes them. */
const unlessForgotten = <A>(
  call: Effect.Effect<A, GatewayError>,
): Effect.Effect<ReadonlyArray<A>, GatewayError> =>
  Effect.catchTag(
    Effect.map(call, (found) => [found]),
    "RequestRefused",
    () => Effect.succeed([]),
  );

/** The parts of a run that requests are told through. */
interface Teller {
  readonly story: Story;
  readonly narrator: Narrator;
  readonly site: Site;
  readonly subject: RunSubject;
  readonly secrets: RunSecrets;
  readonly clean: (text: string) => string;
  readonly redactContent: (text: string) => string;
}

/** Tells a run's approvals and questions, and leaves those of other runs alone. */
export class Requests {
  /** Each approval as a handler must see it: unredacted, with the command that would run. */
  readonly approvals = new Map<string, Answerable>();
  /**
   * The reasons that handlers gave. They are kept because the Gateway's frame, which has no reason, may arrive before
   * the reply to the answer.
   */
  readonly reasons = new Map<string, string>();
  private readonly presentations = new Map<string, ApprovalPresentation>();

  constructor(private readonly run: Teller) {}

  tellRequest(approval: Answerable, origin?: Origin): void {
    const { story, subject, narrator, redactContent } = this.run;
    const { id, toolCallId, summary, command, args } = approval.summary;
    const { runId, sessionId } = subject;
    const exact = present({
      ...approval.summary,
      runId,
      sessionId,
      toolCallId: toolCallId && narrator.callId(toolCallId),
    });
    this.approvals.set(id, { ...approval, summary: exact });
    // The SDK's marks are not taken out here, because a person must see exactly the command that would run.
    const redacted = {
      args: args && (maskValue(args, redactContent) as typeof args),
      summary: redactContent(summary),
      command: command && redactContent(command),
    };
    story.tell("approval.requested", present({ ...exact, ...redacted, approvalId: id }), origin);
  }

  tellResolved(
    approvalId: string,
    { status, decision, reason = this.reasons.get(approvalId) }: Resolution,
    origin?: Origin,
  ): void {
    decision ??= status === "granted" ? "allow-once" : status === "denied" ? "deny" : undefined;
    const data = { approvalId, status, decision, reason: reason && this.run.clean(reason) };
    this.run.story.tell("approval.resolved", present(data), origin);
  }

  hear({ name, payload }: SessionFrame, wireId: string, origin: Origin | undefined): void {
    if (name === "session.approval") this.hearSnapshot(payload.approval, origin);
    else if (name === "question.requested") this.hearQuestion(payload, wireId, origin);
    else if (name === "question.resolved") this.closeQuestion(payload, origin);
    else if (name === "exec.approval.requested" || name === "plugin.approval.requested") {
      this.hearApproval(payload, wireId, origin);
    }
  }

  /** Whether a frame asks for an approval that its tool call has already got past. */
  isOvertaken({ payload }: SessionFrame): boolean {
    const toolCallId = "request" in payload ? payload.request.toolCallId : undefined;
    return !!toolCallId && this.run.story.tools.get(this.run.narrator.callId(toolCallId))?.open === false;
  }

  /** `pending` is what the subscription replayed, which does not say whose requests they are. */
  read(pending: ReadonlyArray<ApprovalSnapshot>): Effect.Effect<Standing, GatewayError> {
    const { site, story } = this.run;
    const { call, hasScope } = site.connection;
    if (!hasScope("approval.respond")) return Effect.succeed({ snapshots: [], approvals: [], questions: [] });
    const kinds = (["exec", "plugin"] as const).filter((kind) =>
      pending.some(({ id, presentation }) => presentation.kind === kind && !story.approvals.has(id)),
    );
    const reads = [
      Effect.forEach(
        story.openApprovals.filter(({ id }) => this.approvals.get(id)?.heldBy !== "companion"),
        ({ id }) => unlessForgotten(call("approval.get", { id })),
      ),
      Effect.forEach(kinds, (kind) => call(`${kind}.approval.list`, {})),
      Effect.forEach(story.openQuestions, ({ id }) => unlessForgotten(call("question.get", { id }))),
      call("question.list", {}),
    ] as const;
    return Effect.map(
      Effect.all(reads, { concurrency: "unbounded" }),
      ([known, approvals, asked, { questions }]) => ({
        snapshots: [...pending, ...known.flat().map(({ approval }) => approval)],
        approvals: approvals.flat(),
        questions: [...asked.flat().map(({ question }) => question), ...questions],
      }),
    );
  }

  /**
   * Tells how requests ended. Call it before the transcript is retold, because an answer comes before its tool's
   * result.
   */
  tellEndings({ snapshots, questions }: Standing, origin: Origin): void {
    for (const snapshot of snapshots) this.hearSnapshot(snapshot, origin);
    for (const question of questions) this.closeQuestion(question, origin);
  }

  /**
   * Tells the requests that are open. Call it after the transcript is retold, because a request comes after its tool's
   * start.
   */
  tellOpen({ approvals, questions }: Standing, wireId: string, origin: Origin): void {
    for (const approval of approvals) this.hearApproval(approval, wireId, origin);
    for (const question of questions) this.hearQuestion(question, wireId, origin);
  }

  private hearSnapshot(snapshot: ApprovalSnapshot, origin: Origin | undefined): void {
    const status = approvalOutcome(snapshot);
    if (status) this.tellResolved(snapshot.id, { status, decision: decisionOf(snapshot) }, origin);
    if (status) return;
    this.presentations.set(snapshot.id, snapshot.presentation);
    // Other kinds of approval have frames of their own. This kind is known only from here.
    if (snapshot.presentation.kind !== "system-agent") return;
    const { request, ...rest } = fromSnapshot(snapshot);
    this.hearApproval(
      { ...rest, request: { ...request, sessionKey: this.run.subject.sessionKey } },
      "",
      origin,
    );
  }

  private hearApproval(requested: ApprovalRequested, wireId: string, origin: Origin | undefined): void {
    const { story, subject, site, narrator } = this.run;
    const { runId, sessionKey, toolCallId } = requested.request;
    // Other runtimes name only the session, which has one run at a time.
    if (runId ? runId !== wireId : !story.started || sessionKey !== subject.sessionKey) return;
    const summary = approvalSummary(requested, this.presentations.get(requested.id));
    const callId = toolCallId && narrator.callId(toolCallId);
    const isSameCall = ({ heldBy, summary: held }: Answerable): boolean =>
      heldBy === "companion" &&
      held.toolCallId === callId &&
      (summary.masked || held.command === summary.command);
    if (callId && summary.kind === "tool" && [...this.approvals.values()].some(isSameCall)) {
      // The companion has let this call pass, so the app has approved it. A strict exec policy asks once more.
      const again = gatewayApproval(site.connection, { ...summary, decisions: ["allow-once"] });
      site.inBackground(again.answer({ decision: "allow-once" }));
      return;
    }
    // The Gateway also lists the variables that its owner sets. The call's own arguments show the agent's.
    const args = callId && story.tools.get(callId)?.started.args;
    const own = Predicate.isRecord(args) && args.command === summary.command && Object.keys(args.env ?? {});
    const kept = summary.envKeys?.filter((name) => !own || own.includes(name));
    const envKeys = kept?.length ? kept : undefined;
    this.tellRequest(gatewayApproval(site.connection, { ...summary, envKeys }), origin);
  }

  private hearQuestion(record: QuestionRecord, wireId: string, origin: Origin | undefined): void {
    if (record.runId !== wireId || record.status !== "pending") return;
    const { story, subject } = this.run;
    story.tell("question.requested", { ...questionSummary(record), runId: subject.runId }, origin);
  }

  private closeQuestion(
    { id, status, answers }: Pick<QuestionRecord, "id" | "status" | "answers">,
    origin: Origin | undefined,
  ): void {
    const { story, secrets, redactContent } = this.run;
    const asked = story.questions.get(id)?.summary.questions;
    if (asked === undefined || status === "pending") return;
    const shown: Record<string, ReadonlyArray<string>> = {};
    for (const { questionId, secret } of asked) {
      const given = answers?.answers[questionId];
      if (secret) given?.forEach(secrets.addAnswer);
      else if (given) shown[questionId] = given.map(redactContent);
    }
    // The frame has a secret answer as it was typed, so it must not become the event's `raw`.
    const from = asked.some(({ secret }) => secret) ? { recovered: origin?.recovered } : origin;
    if (status === "answered")
      story.tell("question.answered", { id, status: "answered", answers: shown }, from);
    else
      story.tell("question.answered", { id, status: status === "expired" ? "expired" : "cancelled" }, from);
  }
}
