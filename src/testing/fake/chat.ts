import { withoutShellHint } from "../../domain/additions.js";
import type { Params } from "../../protocol/methods.js";
import { hidesStopPhrase, interpret, isStopPhrase, listCommands } from "./commands.js";
import { abortChildren } from "./delegation.js";
import { cancel } from "./endings.js";
import { attachedText, settle, storeInput } from "./inputs.js";
import { Later, type MethodHandlers } from "./MethodHandlers.js";
import { answerWithText } from "./questions.js";
import { startRun } from "./runner.js";
import type { Connection } from "./state/Connection.js";
import { promptForModel } from "./state/masking.js";
import { invalid, RefusedCall } from "./state/RefusedCall.js";
import { publishChat, type Run } from "./state/Run.js";
import type { Input } from "./state/records.js";
import { injected } from "./state/rows.js";
import { canonicalKey, findSession, Session } from "./state/Session.js";
import type { World } from "./state/World.js";

const MINUTE = 60_000;
const RECEIPT_LASTS = 5 * MINUTE;
const OUTCOME_LASTS = 10 * MINUTE;
const KEY_LASTS = 20 * MINUTE;

function cleaned(message: string): string {
  if (message.includes("\0")) throw invalid("message must not contain null bytes");
  return message
    .replace(/(?![\t\n\r\u0080-\u009f])\p{Cc}/gu, "")
    .normalize("NFC")
    .trim();
}

function checkGuards(world: World, session: Session | undefined, params: Params<"chat.send">): void {
  const { expectedPermissionMode: mode, expectedLeafEntryId: leaf } = params;
  if (session?.archivedAt !== undefined) {
    throw invalid(`Session "${session.key}" is archived. Restore it before starting new work.`);
  }
  if (mode !== undefined && mode !== (session?.permissionMode ?? null)) {
    throw invalid("Session settings changed before send. Retry.", { reason: "session-settings-changed" });
  }
  const isOnBranch = leaf === null || session?.rows.some((row) => row.__openclaw.id === leaf);
  const fits = world.isNewer ? isOnBranch : leaf === (session?.leafId ?? null);
  if (leaf !== undefined && params.sessionId === undefined && params.queueMode !== "steer" && !fits) {
    throw invalid("active branch changed; review and retry", { reason: "active-leaf-changed" });
  }
}

/** Cancels a session's active and queued work, or only that with this id. Gives the ids that it stopped. */
export function abort(
  world: World,
  session: Session,
  caller: Connection | undefined,
  runId?: string,
): Array<string> {
  const { active } = session;
  const queued = session.pending.filter(({ state, id }) => state === "queued" && (runId ?? id) === id);
  const running =
    active && !active.ended && [undefined, active.id, active.input.id].includes(runId) ? [active] : [];
  const senders = [...queued, ...running.map(({ input }) => input)].map(({ sender }) => sender);
  if (caller && senders.some((sender) => sender && !caller.actsFor(sender))) throw invalid("unauthorized");
  for (const input of queued) {
    input.state = "cancelled";
    settle(world, input.id, { status: "ok" });
  }
  for (const run of running) cancel(run);
  return [...running, ...queued].map(({ id }) => runId ?? id);
}

/** A newer Gateway stops a run's sub-agents and commands with it, but not a command that was sent to the background. */
function stopWorkOf({ world, session, id }: Run): void {
  abortChildren(world, session, id);
  for (const { process, cancel } of world.tasks.values())
    if (process?.runId === id && !process.detached) cancel?.("Aborted.");
}

/** Ends an input that gets no run of its own, with an empty `final` or the Gateway's own answer. */
function dismiss(world: World, { session, id }: Input, message?: object): void {
  queueMicrotask(() => publishChat(world, session, id, { state: "final", message }));
}

function route(world: World, input: Input, answer: string | undefined, queueMode = "steer"): void {
  const { session, id } = input;
  world.companion?.bindings.received(session.key, id, input.message);
  if (answer === undefined && queueMode === "interrupt") abort(world, session, undefined);
  const { active } = session;
  if (answer === undefined && !active) {
    startRun(world, id, input);
    return;
  }
  input.receipt = { runId: id, status: "ok" };
  const message = answer === undefined ? undefined : injected(answer, id);
  dismiss(world, input, message);
  // A message answers an open question, unless it is a follow-up with a file.
  const mayAnswer = queueMode !== "followup" || input.attachments.length === 0;
  if (message || (mayAnswer && answerWithText(world, session, input.message))) {
    storeInput(input);
    if (message) session.append(message);
    settle(world, id, { status: "ok" });
  } else {
    input.steers = queueMode === "steer" && active?.startedAt !== undefined && !active.ended;
    input.state = "queued";
    session.pending = [...session.pending.filter((other) => other.id !== id), input];
  }
}

function send(world: World, params: Params<"chat.send">, sender: Connection): object {
  const { idempotencyKey: id, attachments = [], timeoutMs, suppressCommandInterpretation: literal } = params;
  if (literal && !sender.may("admin")) throw invalid("system provenance fields require admin scope");
  const message = cleaned(params.message);
  if (!message && attachments.length === 0) throw invalid("message or attachment required");
  const key = canonicalKey(params.sessionKey, params.agentId);
  const existing = world.sessions.get(key);
  if (!literal && isStopPhrase(message)) {
    const runIds = existing ? abort(world, existing, sender) : [];
    return { ok: true, aborted: runIds.length > 0, runIds };
  }

  const earlier = world.inputs.get(id);
  const age = world.now() - (world.outcomes.get(id)?.endedAt ?? world.now());
  if (earlier && age < RECEIPT_LASTS) {
    if (earlier.message !== message) {
      throw invalid("This message ID was already used for different input.", {
        reason: "chat-request-conflict",
      });
    }
    if (earlier.receipt instanceof RefusedCall) throw earlier.receipt;
    return earlier.receipt ?? { runId: id, status: "in_flight" };
  }
  checkGuards(world, existing, params);
  const started = { runId: id, status: "started" };
  if (earlier && age < KEY_LASTS) return started;

  // A session made this way has no permission mode, so it runs any command unasked.
  const session = existing ?? new Session(world, key);
  if (!literal && hidesStopPhrase(message)) abort(world, session, undefined);
  const meaning = literal ? { prompt: message } : interpret(world, session, message, sender);
  const prompt =
    "prompt" in meaning
      ? promptForModel(withoutShellHint(meaning.prompt), world.companion?.keepsText(key, id) === true) +
        attachedText(attachments)
      : "";
  const accepted = { entryId: world.newId(), acceptedAt: world.now(), state: "taken" } as const;
  const input: Input = { id, session, sender, message, prompt, attachments, timeoutMs, ...accepted };
  world.inputs.set(id, input);
  world.outcomes.delete(id);
  route(world, input, "answer" in meaning ? meaning.answer : undefined, params.queueMode);
  session.changed({ reason: "send" });
  return started;
}

function wait(world: World, runId: string, timeoutMs: number): unknown {
  const known = world.outcomes.get(runId);
  if (known && world.now() - known.endedAt < OUTCOME_LASTS) return known;
  // An unknown id gets the same answer as a run that goes on.
  const noOutcome = () =>
    world.inputs.get(runId)?.state === "queued"
      ? { runId, status: "pending", timeoutPhase: "queue", providerStarted: false }
      : { runId, status: "timeout" };
  if (timeoutMs === 0) return noOutcome();
  return new Later((reply) => {
    const waiters = world.waiters.get(runId) ?? new Set();
    const cancelDeadline = world.after(timeoutMs, () => answer(noOutcome()));
    function answer(outcome: object): void {
      cancelDeadline();
      waiters.delete(answer);
      if (waiters.size === 0) world.waiters.delete(runId);
      reply(outcome);
    }
    world.waiters.set(runId, waiters.add(answer));
  });
}

export const chatHandlers = (world: World): MethodHandlers => ({
  "chat.send": (params, caller) => send(world, params, caller),

  "sessions.send": ({ key, agentId, message, idempotencyKey = world.newId() }, caller) => {
    const session = findSession(world, key, agentId);
    if (!session) throw invalid(`session not found: ${key}`);
    return send(world, { sessionKey: session.key, message, idempotencyKey }, caller);
  },

  "chat.abort": ({ sessionKey, agentId, runId }, caller) => {
    const session = findSession(world, sessionKey, agentId);
    const active = session?.active;
    const runIds = session ? abort(world, session, caller, runId) : [];
    if (world.isNewer && active && runId !== undefined && runIds.length > 0 && active.ended)
      stopWorkOf(active);
    return { ok: true, aborted: runIds.length > 0, runIds };
  },

  "sessions.abort": ({ key, agentId, runId }, caller) => {
    const session =
      key === undefined ? world.runs.get(runId ?? "")?.session : findSession(world, key, agentId);
    if (!session && key === undefined && !caller.may("admin")) {
      const details = { code: "SESSION_MUTATION_TARGET_REQUIRED", method: "sessions.abort" };
      throw invalid("session mutation target is unavailable", details);
    }
    if (session && runId === undefined) abortChildren(world, session);
    const [abortedRunId = null] = session ? abort(world, session, caller, runId) : [];
    if (abortedRunId) session?.changed({ reason: "abort" });
    return { ok: true, abortedRunId, status: abortedRunId ? "aborted" : "no-active-run" };
  },

  "agent.wait": ({ runId, timeoutMs = 30_000 }) => wait(world, runId, timeoutMs),

  "commands.list": listCommands,
});
