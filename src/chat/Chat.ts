// What every request to a chat route starts from: its session, and how that session's runs are started and followed.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { OpenClawEvent } from "../domain/Event.js";
import type { GatewayError, InvalidInput, NotFound, StartError } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { isTerminal } from "../domain/isTerminal.js";
import type { AnyAppTool } from "../handlers/AppTool.js";
import type { ApprovalHandler } from "../handlers/handlers.js";
import type { OpenClaw } from "../OpenClaw.js";
import type { Run } from "../services/handles.js";
import type { RunParams } from "../services/RunParams.js";
import { type ChatSession, openSession } from "./conversation.js";
import { leftToPerson, notingHandlers } from "./handlers.js";
import type { ChatNotes } from "./notes.js";
import { asAppTool, type PageTool } from "./pageTools.js";
import type { ChatParams } from "./params.js";

export type ChatRun = Run<unknown>;
type Settings = RunParams<unknown, AnyAppTool>;
type Brought = Pick<Settings, "input" | "attachments" | "idempotencyKey">;

export interface Chat extends ChatSession {
  readonly params: ChatParams<AnyAppTool>;
  /** All the parameters of the run for a message. */
  settingsFor(message: Brought, pageTools: ReadonlyArray<PageTool>): Settings;
  start(message: Brought, pageTools: ReadonlyArray<PageTool>): Effect.Effect<ChatRun, StartError>;
  /** Takes up a run of this session, with the route's tools and handlers. */
  attach(runId: string, notes: ChatNotes): Effect.Effect<ChatRun, GatewayError | NotFound>;
  /** Whether the page may be asked about a call. */
  mayAsk(toolName: string, args: unknown): boolean;
}

const isNames = (value: unknown): value is ReadonlyArray<string> =>
  Array.isArray(value) && value.every((name) => typeof name === "string");

export const openChat = Effect.fnUntraced(function* (
  params: ChatParams<AnyAppTool>,
): Effect.fn.Return<Chat, InvalidInput, OpenClaw | ApprovalHandler> {
  const { details: _, pageApproves = [], builtInTools: optedIn, ...rest } = params;
  if (!isNames(pageApproves))
    return yield* invalid("pageApproves", 'expected names of tools, such as ["exec"]');
  const session = yield* openSession(params.sessionKey, params.agentId);
  const { oc, core, sessionKey } = session;
  const context = yield* Effect.context<ApprovalHandler>();
  const isApprovable = (name: string): boolean =>
    pageApproves.some((one) => one.trim().toLowerCase() === name);
  const appTool = (name: string): AnyAppTool | undefined => params.tools?.find((tool) => tool.name === name);
  const builtInTools = optedIn === "all" ? undefined : (optedIn ?? (params.tools ? [] : ["ask_user"]));
  // An app's tool can have the name of a built-in one, and an approval does not say which of the two it is for.
  const isOwn = (name: string): boolean => appTool(name) !== undefined && !builtInTools?.includes(name);

  const toolsWith = (pageTools: ReadonlyArray<PageTool>): Settings["tools"] =>
    pageTools.length === 0
      ? params.tools
      : [...(params.tools ?? []), ...pageTools.map((tool) => asAppTool(session, tool))];
  /** The route's own signature has asked its caller for the tools' services, so they are at hand. */
  const withHandlers = <A, E>(call: Effect.Effect<A, E, unknown>, pageTools: ReadonlyArray<PageTool>) =>
    notingHandlers(oc.runs, {
      approves: (name) => isOwn(name) || isApprovable(name),
      runs: (name) => pageTools.some((tool) => tool.name === name),
    }).pipe(
      Effect.flatMap((handlers) => Effect.provide(call as Effect.Effect<A, E>, handlers)),
      Effect.provide(context),
    );
  const settingsFor: Chat["settingsFor"] = (message, pageTools) => ({
    ...rest,
    ...message,
    sessionKey,
    builtInTools,
    tools: toolsWith(pageTools),
    ifBusy: params.ifBusy ?? "queue",
  });

  return {
    ...session,
    params,
    settingsFor,
    start: (message, pageTools) => withHandlers(oc.runs.start(settingsFor(message, pageTools)), pageTools),
    attach: (runId, notes) => {
      const pageTools = (notes.message(runId)?.pageTools ?? []).map((name) => ({ name, description: "" }));
      // A run that waits in this process has yet to describe its tools to the model, and a note has only their names.
      if (pageTools.length > 0 && core.engine.registry.live(runId)?.active?.handlers.current?.tools)
        return oc.runs.get({ runId, sessionKey });
      const { output, outputRetries } = params;
      const options = { tools: toolsWith(pageTools), output, outputRetries };
      return withHandlers(oc.runs.attach({ runId, sessionKey }, options), pageTools);
    },
    mayAsk: (name, args) => {
      try {
        return isApprovable(name) || appTool(name)?.needsApproval(args) === true;
      } catch {
        // These arguments have not been checked against the tool's schema.
        return true;
      }
    },
  };
});

const closes =
  (id: string) =>
  (event: OpenClawEvent): boolean =>
    isTerminal(event) ||
    (event.type === "approval.resolved" && event.data.approvalId === id) ||
    (event.type === "question.answered" && event.data.id === id);

/** Waits until the app's handler has had a request, or the request has ended. Gives whether it was left to the page. */
export const isLeftToPage = ({ oc }: ChatSession, run: ChatRun, id: string): Effect.Effect<boolean> =>
  Effect.raceFirst(
    Deferred.await(leftToPerson(oc.runs, id)),
    run
      .events({ onExpired: "restart" })
      .pipe(Stream.takeUntil(closes(id)), Stream.runDrain, Effect.ignore, Effect.as(false)),
  );

/** Whether an event is a request that now waits for the page. */
export const waitsForPage = Effect.fnUntraced(function* (
  session: ChatSession,
  run: ChatRun,
  { type, data }: OpenClawEvent,
): Effect.fn.Return<boolean, GatewayError> {
  if (type !== "approval.requested" && type !== "question.requested") return false;
  if (!(yield* isLeftToPage(session, run, data.id))) return false;
  const { approvals, questions } = session.oc;
  const found: Effect.Effect<{ readonly status: string }, GatewayError | NotFound> =
    type === "approval.requested" ? approvals.get(data.id) : questions.get(data.id);
  return yield* found.pipe(
    Effect.map(({ status }) => status === "pending"),
    Effect.catchTag("NotFound", () => Effect.succeed(false)),
  );
});
