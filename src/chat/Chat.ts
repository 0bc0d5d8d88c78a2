import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { Exchange } from "../domain/Conversation.js";
import type { OpenClawEvent } from "../domain/Event.js";
import { forBrowser } from "../domain/forBrowser.js";
import { sessionKeyOf } from "../domain/ids.js";
import { invalid } from "../domain/input.js";
import { isTerminal } from "../domain/isTerminal.js";
import type { Answers } from "../domain/Question.js";
import type { AnyAppTool, AppTool } from "../handlers/AppTool.js";
import { OpenClaw, type OpenClawService } from "../OpenClaw.js";
import { checkSpelling } from "../resources/sessionKey.js";
import type { Attachment } from "../runs/start/params.js";
import type { Run } from "../services/handles.js";
import type { RunParams } from "../services/RunParams.js";
import { leftToPerson, notingHandlers } from "./handlers.js";
import { HttpRefusal } from "./http.js";

/** A run's parameters, but for what the request brings. The server alone chooses the session. */
export interface ChatParams<T extends AnyAppTool = AppTool>
  extends Omit<RunParams<unknown, T>, "input" | "attachments" | "idempotencyKey"> {
  readonly sessionKey: string;
  /** Also sends thinking, and tools' arguments and output, for a reader who may see them. */
  readonly details?: boolean | undefined;
}

export interface UserMessage {
  readonly id: string;
  readonly text: string;
  readonly attachments: ReadonlyArray<Attachment>;
}

/** A person's answer to a request. Without `answers`, a question is cancelled. */
export type Reply = { readonly id: string } & (
  | { readonly approved: boolean; readonly reason?: string | undefined }
  | { readonly answers: Answers | undefined }
);

export interface Moment {
  readonly event: OpenClawEvent;
  /** An earlier response has told it. */
  readonly past: boolean;
  /** It is a request for the person, which ends a response. */
  readonly asks: boolean;
}

/** A run from its start to its end, or to where it waits for the person. */
export interface Telling {
  readonly runId: string;
  readonly moments: Stream.Stream<Moment, { readonly message: string }>;
}

const noSuchRequest = new HttpRefusal({ status: 404, message: "This chat has no such request." });

const requestIn = ({ type, data }: OpenClawEvent): string | undefined =>
  type === "approval.requested" || type === "question.requested" ? data.id : undefined;

const closes =
  (id: string) =>
  (event: OpenClawEvent): boolean =>
    isTerminal(event) ||
    (event.type === "approval.resolved" && event.data.approvalId === id) ||
    (event.type === "question.answered" && event.data.id === id);

/** The latest `limit` exchanges of a session, oldest first. One that does not exist yet has none. */
export const exchangesOf = Effect.fnUntraced(function* (
  oc: OpenClawService,
  sessionKey: string,
  limit: number = 50,
) {
  yield* checkSpelling(sessionKey);
  const { exchanges } = yield* Effect.catchTag(oc.sessions.history(sessionKey, { limit }), "NotFound", () =>
    Effect.succeed({ exchanges: [] as ReadonlyArray<Exchange> }),
  );
  return exchanges.toReversed();
});

export const hasEnded = ({ status }: Exchange): boolean =>
  status !== "pending" && status !== "queued" && status !== "running";

/** What both chat protocols do with one session. */
export const openChat = Effect.fnUntraced(function* <T extends AnyAppTool>({
  details,
  ...params
}: ChatParams<T>) {
  const oc = yield* OpenClaw;
  if (typeof params.sessionKey !== "string" || params.sessionKey.trim() === "")
    return yield* invalid("sessionKey", "it is required");
  yield* checkSpelling(params.sessionKey);
  const name = params.sessionKey.trim();
  const sessionKey =
    params.agentId && !/^agent:/i.test(name) ? sessionKeyOf(params.agentId.trim().toLowerCase(), name) : name;
  const withHandlers = Effect.provide(yield* notingHandlers(oc.runs));

  const isLeftOpen = (run: Run<unknown>, id: string): Effect.Effect<boolean, { readonly message: string }> =>
    Effect.raceFirst(
      Deferred.await(leftToPerson(oc.runs, id)),
      Effect.as(Stream.runDrain(Stream.takeUntil(run.events(), closes(id))), false),
    );

  const isPending = (event: OpenClawEvent, id: string) =>
    Effect.map(
      event.type === "approval.requested"
        ? Effect.map(oc.approvals.get(id), ({ status }) => status)
        : Effect.map(oc.questions.get(id), ({ status }) => status),
      (status) => status === "pending",
    ).pipe(Effect.catchTag("NotFound", () => Effect.succeed(false)));

  const tell = (run: Run<unknown>, answered: ReadonlyArray<string> = []): Telling => ({
    runId: run.id,
    moments: Stream.suspend(() => {
      const ahead = new Set(answered);
      const momentOf = (event: OpenClawEvent): Effect.Effect<Moment, { readonly message: string }> => {
        const [id, past] = [requestIn(event), ahead.size > 0 && !isTerminal(event)];
        if (id === undefined) return Effect.succeed({ event, past, asks: false });
        if (ahead.delete(id)) return Effect.succeed({ event, past, asks: true });
        const asks = past
          ? Effect.succeed(false)
          : Effect.flatMap(isLeftOpen(run, id), (left) =>
              left ? isPending(event, id) : Effect.succeed(false),
            );
        return Effect.map(asks, (asks) => ({ event, past, asks }));
      };
      return run.events({ onExpired: "restart" }).pipe(
        Stream.filterMap((event) => Option.fromNullable(details ? event : forBrowser(event))),
        Stream.mapEffect(momentOf),
        Stream.takeUntil(({ asks, past }) => asks && !past),
      );
    }),
  });

  const attach = (runId: string) =>
    withHandlers(
      oc.runs.attach<unknown, T>(
        { runId, sessionKey },
        { tools: params.tools, output: params.output, outputRetries: params.outputRetries },
      ),
    );
  const going = Effect.map(oc.runs.list({ sessionKey, active: true }), (runs) => runs.at(-1)?.id);
  const latest = Effect.map(exchangesOf(oc, sessionKey, 1), (exchanges) => exchanges.at(-1)?.runId);

  return {
    oc,
    sessionKey,
    /** The run that is going, if there is one. */
    resume: Effect.flatMap(going, (runId) =>
      runId === undefined ? Effect.succeed(undefined) : Effect.map(attach(runId), (run) => tell(run)),
    ),

    /** The same message gives the same run. `anew` gives another, unless one is going. */
    send: Effect.fnUntraced(function* ({ id, text, attachments }: UserMessage, anew: boolean) {
      const active = anew ? yield* going : undefined;
      if (active !== undefined) return tell(yield* attach(active));
      // An edited message keeps its id.
      const idempotencyKey = JSON.stringify([
        "chat",
        sessionKey,
        id,
        bytesToHex(sha256(text)),
        anew ? yield* latest : null,
      ]);
      const input =
        text.trim() === "" && attachments.length > 0
          ? attachments.map(({ fileName }) => fileName).join(", ")
          : text;
      return tell(
        yield* withHandlers(oc.runs.start<unknown, T>({ ...params, input, attachments, idempotencyKey })),
      );
    }),

    /** Passes answers on, and goes on after the last request that they answer. */
    answer: Effect.fnUntraced(function* (replies: ReadonlyArray<Reply>) {
      const runId = (yield* going) ?? (yield* latest);
      if (runId === undefined) return yield* noSuchRequest;
      const run = yield* attach(runId);
      for (const reply of replies) {
        const request =
          "approved" in reply ? yield* oc.approvals.get(reply.id) : yield* oc.questions.get(reply.id);
        if (request.sessionKey !== run.sessionKey) return yield* noSuchRequest;
        if (request.status !== "pending") continue;
        if (!(yield* Effect.orElseSucceed(isLeftOpen(run, reply.id), () => false)))
          return yield* noSuchRequest;
        if ("approved" in reply)
          yield* oc.approvals.respond(reply.id, {
            decision: reply.approved ? "allow-once" : "deny",
            reason: reply.reason,
          });
        else
          yield* reply.answers ? oc.questions.answer(reply.id, reply.answers) : oc.questions.cancel(reply.id);
      }
      return tell(
        run,
        replies.map(({ id }) => id),
      );
    }),
  };
});
