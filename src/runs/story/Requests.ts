import * as Effect from "effect/Effect";
import { type Call, type Ending, isHeldId } from "../../companion/protocol.js";
import type { ApprovalSummary } from "../../domain/Approval.js";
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
import {
  approvalOutcome,
  approvalSummary,
  decisionOf,
  fromSnapshot,
  questionSummary,
} from "../../resources/approvals.js";
import { heldApproval } from "../../resources/companion.js";
import type { RunSecrets } from "../RunSecrets.js";
import type { Site } from "../Site.js";
import type { Narrator } from "./Narrator.js";
import type { Story, Subject } from "./Story.js";

/** The approvals and questions that were open before a gap or are open now, as they stand. */
export interface Standing {
  readonly snapshots: ReadonlyArray<ApprovalSnapshot>;
  readonly approvals: ReadonlyArray<ApprovalRequested>;
  readonly questions: ReadonlyArray<QuestionRecord>;
}

/** A restart forgets requests, and the ending of the run then closes them. */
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
  readonly subject: Subject;
  readonly secrets: RunSecrets;
  readonly clean: (text: string) => string;
  readonly redactContent: (text: string) => string;
}

/** Tells a run's approvals and questions, and leaves those of other runs alone. */
export class Requests {
  private readonly presentations = new Map<string, ApprovalPresentation>();

  private readonly unredacted = new Map<string, Pick<ApprovalSummary, "summary" | "command" | "args">>();
  private readonly reasons = new Map<string, string>();

  constructor(private readonly run: Teller) {}

  /** An approval as a handler must see it: with the command that would run. */
  exact(told: ApprovalSummary): ApprovalSummary {
    return { ...told, ...this.unredacted.get(told.id) };
  }

  /** Keeps a handler's reason for the outcome, which a frame may tell first. */
  noteReason(approvalId: string, reason: string): void {
    this.reasons.set(approvalId, this.run.clean(reason));
  }

  tellOutcome(snapshot: ApprovalSnapshot, origin?: Origin): void {
    const { id } = snapshot;
    const status = approvalOutcome(snapshot);
    if (status === undefined) return;
    const data = { approvalId: id, status, decision: decisionOf(snapshot), reason: this.reasons.get(id) };
    this.run.story.tell("approval.resolved", present(data), origin);
  }

  tellEnding({ id, status, reason }: Ending): void {
    const decision = status === "granted" ? "allow-once" : status === "denied" ? "deny" : undefined;
    this.run.story.tell(
      "approval.resolved",
      present({ approvalId: id, status, decision, reason: reason && this.run.clean(reason) }),
    );
  }

  /** A call that the companion holds. */
  hearHeld(call: Call): void {
    this.tellRequest(heldApproval(call), undefined);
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
        story.openApprovals.filter(({ id }) => !isHeldId(id)),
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

  /** Comes before the transcript is retold, as an answer comes before its tool's result. */
  tellEndings({ snapshots, questions }: Standing, origin: Origin): void {
    for (const snapshot of snapshots) this.hearSnapshot(snapshot, origin);
    for (const question of questions) this.closeQuestion(question, origin);
  }

  /** Comes after it, as a request comes after its tool's start. */
  tellOpen({ approvals, questions }: Standing, wireId: string, origin: Origin): void {
    for (const approval of approvals) this.hearApproval(approval, wireId, origin);
    for (const question of questions) this.hearQuestion(question, wireId, origin);
  }

  private hearSnapshot(snapshot: ApprovalSnapshot, origin: Origin | undefined): void {
    if (snapshot.status !== "pending") {
      this.tellOutcome(snapshot, origin);
      return;
    }
    this.presentations.set(snapshot.id, snapshot.presentation);
    // No other frame tells of this kind.
    if (snapshot.presentation.kind === "system-agent") {
      const requested = fromSnapshot(snapshot);
      this.hearApproval(
        { ...requested, request: { ...requested.request, sessionKey: this.run.subject.sessionKey } },
        "",
        origin,
      );
    }
  }

  private hearApproval(requested: ApprovalRequested, wireId: string, origin: Origin | undefined): void {
    const { story, subject } = this.run;
    const { runId, sessionKey } = requested.request;
    // Other runtimes name only the session, which has one run at a time.
    if (runId ? runId !== wireId : !story.started || sessionKey !== subject.sessionKey) return;
    this.tellRequest(approvalSummary(requested, this.presentations.get(requested.id)), origin);
  }

  private tellRequest(
    { toolCallId, summary, command, args, ...rest }: ApprovalSummary,
    origin: Origin | undefined,
  ): void {
    const { story, subject, narrator, redactContent } = this.run;
    this.unredacted.set(rest.id, present({ summary, command, args }));
    const data = {
      ...rest,
      approvalId: rest.id,
      args: args && (maskValue(args, redactContent) as typeof args),
      runId: subject.runId,
      sessionId: subject.sessionId,
      toolCallId: toolCallId && narrator.callId(toolCallId),
      // Marks stay: a person must see the command that would run.
      summary: redactContent(summary),
      command: command && redactContent(command),
    };
    story.tell("approval.requested", present(data), origin);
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
    const data =
      status === "answered"
        ? { id, status: "answered" as const, answers: shown }
        : { id, status: status === "expired" ? ("expired" as const) : ("cancelled" as const) };
    story.tell(
      "question.answered",
      data,
      asked.some(({ secret }) => secret) ? { recovered: origin?.recovered } : origin,
    );
  }
}
