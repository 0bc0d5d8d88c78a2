import { deliver } from "./artifacts.js";
import { settle } from "./inputs.js";
import { withoutTags } from "./state/masking.js";
import { type RefusedCall, unavailable } from "./state/RefusedCall.js";
import type { Run } from "./state/Run.js";
import { injected, type Row, textBlocks, usageOf } from "./state/rows.js";
import { splitModel } from "./state/Session.js";
import { toolResult } from "./state/ToolCall.js";
import { interrupt } from "./state/World.js";

const WAIT_TEXT_CHARS = 4_096;
const NO_ANSWER = "⚠️ Agent couldn't generate a response. Please try again.";
const NO_SUMMARY = "The tool run finished, but no final summary was produced.";
const TIMED_OUT = "Request timed out before a response was generated.";

/** Stops a run's steps and its time limit. False if it had already ended. */
export function halt(run: Run): boolean {
  if (run.ended) return false;
  run.ended = true;
  run.pauseTimeLimit();
  interrupt(run.fiber);
  return true;
}

/** Frees a halted run's session, and lets whatever hangs on the run know. */
export function release(run: Run, status: string): void {
  run.world.runs.delete(run.id);
  run.session.active = undefined;
  run.input.run = undefined;
  for (const listener of [...run.onEnd].reverse()) listener(status);
}

interface RunEnding {
  readonly status: "done" | "failed" | "killed" | "timeout";
  /** What `agent.wait` says. */
  readonly outcome: { readonly status: string; readonly error?: string; readonly [field: string]: unknown };
  readonly receipt?: object | RefusedCall;
}

function conclude(run: Run, { status, outcome, receipt }: RunEnding): void {
  const { world, session, input, id: runId, startedAt } = run;
  const { error } = outcome;
  const times = { startedAt, endedAt: world.now() };
  session.lastRun = {
    status,
    ...times,
    lastRunId: runId,
    lastRunError: error,
    abortedLastRun: status === "killed",
  };
  input.receipt ??=
    receipt ??
    (error ? unavailable(error, { runId, status: "error", summary: error }) : { runId, status: "ok" });
  for (const { name } of run.stepsLeft?.reverse() ?? [])
    world.records.unusedSteps.push({ runId, step: name });
  settle(world, runId, outcome);
  if (input.id !== runId) settle(world, input.id, { status: "ok" });
  session.active = undefined;
  session.changed({ phase: status === "done" ? "end" : "error", runId });
  release(run, status);
}

function terminal(run: Run, phase: "end" | "error", fields: object): void {
  const times = { startedAt: run.startedAt, endedAt: run.world.now() };
  run.emit("lifecycle", { phase, ...times, aborted: false, executionSettled: true, ...fields });
}

function lastWords(run: Run, text: string) {
  const [provider, model] = splitModel(run.session.model);
  const cut = text.length > WAIT_TEXT_CHARS ? `${text.slice(0, WAIT_TEXT_CHARS - 1).trimEnd()}…` : text;
  return {
    terminalReply: text ? { disposition: "visible", text: cut } : { disposition: "empty" },
    terminalReceipt: {
      runId: run.id,
      sessionId: run.session.id,
      turnId: run.id,
      requested: { provider, model },
      effective: { provider, model, responseModel: model },
      successfulToolNames: [...run.successfulTools],
      rerouted: false,
      terminalDisposition: text ? "visible" : "not-visible",
    },
  };
}

function abortCalls(run: Run, stored: boolean): void {
  for (const call of [...run.openCalls].reverse()) call.finish(toolResult("Aborted", {}, true), stored);
}

/** The steps ran out: the run ends with its last message, or fails for want of one. */
export function complete(run: Run): void {
  if (!halt(run)) return;
  run.reply.flush();
  if (run.calledTools && !run.reply.text.trim() && run.reply.attachments.length === 0)
    run.reply.stream(NO_SUMMARY);
  const text = withoutTags(run.reply.text).trim();
  const row = run.reply.end();
  const { endingTakes } = run.world.options;
  if (endingTakes === undefined) announceEnd(run, text, row);
  else run.world.after(endingTakes, () => announceEnd(run, text, row));
}

function announceEnd(run: Run, text: string, row: Row | undefined): void {
  const media = run.reply.attachments.map(({ name }) => `MEDIA:./${name}`);
  const answer = [text, ...media].join("\n").trim();
  const state = { stopReason: run.reply.stopReason, livenessState: "working" };
  run.emit("lifecycle", { phase: "finishing", ...state, aborted: false, endedAt: run.world.now() });
  if (answer && row) {
    const words = lastWords(run, answer);
    terminal(run, "end", { ...state, ...words });
    run.chat({ state: "final", stopReason: state.stopReason, message: run.reply.chatMessage() });
    deliver(run, row);
    conclude(run, { status: "done", outcome: { status: "ok", ...words } });
    return;
  }
  const terminalReply = { disposition: row ? "empty" : "silent" };
  const failure = {
    ...state,
    livenessState: "abandoned",
    error: NO_ANSWER,
    ...lastWords(run, ""),
    terminalReply,
  };
  terminal(run, "error", failure);
  run.chat({ state: "aborted", stopReason: "stop" });
  run.chat({ seq: 1, state: "error", errorMessage: NO_ANSWER });
  conclude(run, { status: "killed", outcome: { status: "error", startedAt: run.startedAt, ...failure } });
}

/** The agent ends its turn to wait for its sub-agents. */
export function yieldRun(run: Run): void {
  if (!halt(run)) return;
  const state = { yielded: true, stopReason: "end_turn", livenessState: "paused", ...lastWords(run, "") };
  terminal(run, "end", state);
  run.chat({ state: "final", yielded: true });
  conclude(run, { status: "done", outcome: { status: "ok", ...state } });
}

const failoverReason = (status: number): string =>
  status >= 500
    ? "server_error"
    : ({ 401: "auth", 402: "billing", 403: "auth", 429: "rate_limit" }[status] ?? "format");

/** The model's provider refused the request. */
export function fail(run: Run, error: string, httpStatus: number): void {
  if (!halt(run)) return;
  const [provider, model] = splitModel(run.session.model);
  const errorObservation = { provider, model, failoverReason: failoverReason(httpStatus) };
  const summary = `⚠️ Agent failed before reply: ${error}`;
  const row = injected(`⚠️ ${error}`, `${run.id}:terminal-error`);
  run.session.append({ ...row, api: "openai-completions", provider, model, stopReason: "error" }, run.id);
  terminal(run, "error", { livenessState: "blocked", errorObservation, error });
  run.chat({ state: "error", errorMessage: error, errorDetail: errorObservation });
  run.chat({ seq: 1, state: "error", errorMessage: summary });
  conclude(run, { status: "failed", outcome: { status: "error", error: summary } });
}

/** The run passed its time limit. Inside a tool, the Gateway reports that as a success. */
export function timeOut(run: Run): void {
  if (!halt(run)) return;
  const { session, id, startedAt } = run;
  const [call] = run.openCalls;
  if (call) {
    abortCalls(run, true);
    const words = lastWords(run, "");
    const notice = injected(`⚠️ ${call.name.replace(/^./, (first) => first.toUpperCase())} failed`, id);
    terminal(run, "end", { stopReason: "toolUse", livenessState: "paused", ...words });
    run.chat({ state: "final", stopReason: "toolUse" });
    run.chat({ seq: 1, state: "final", message: notice });
    session.append(notice);
    conclude(run, { status: "done", outcome: { status: "ok", ...words } });
    return;
  }
  const words = lastWords(run, run.reply.text.trim());
  const failure = {
    error: TIMED_OUT,
    livenessState: "paused",
    timeoutPhase: "provider",
    providerStarted: true,
    ...words,
  };
  const row = { content: textBlocks(""), stopReason: "aborted", errorMessage: "request timed out" };
  session.append({ role: "assistant", ...row, usage: usageOf(0, 0) }, id);
  terminal(run, "error", failure);
  run.chat({ state: "error", errorMessage: TIMED_OUT, errorKind: "timeout" });
  run.chat({ seq: 1, state: "error", errorMessage: TIMED_OUT });
  conclude(run, { status: "timeout", outcome: { status: "timeout", startedAt, ...failure } });
}

/** A client stopped the run. An open tool's result, which is not stored, and a second terminal event follow the first. */
export function cancel(run: Run, stopReason = "rpc"): void {
  if (!halt(run)) return;
  const { id: runId, startedAt, reply } = run;
  const endedAt = run.world.now();
  // A run that is stopped before it starts leaves no user row.
  if (startedAt === undefined) {
    run.input.state = "cancelled";
    run.session.pending.push(run.input);
  }
  run.chat({ seq: run.seq + 1, state: "aborted", stopReason, message: reply.chatMessage() });
  run.emit("lifecycle", { phase: "end", status: "cancelled", aborted: true, stopReason, startedAt, endedAt });
  run.seq = 0;
  abortCalls(run, false);
  if (startedAt !== undefined) {
    terminal(run, "error", { error: "This operation was aborted", aborted: true, stopReason: "aborted" });
  }
  if (reply.chatText) {
    const openclawAbort = { aborted: true, origin: stopReason, runId };
    run.session.append({ ...injected(reply.chatText, `${runId}:assistant`), openclawAbort }, runId);
  }
  conclude(run, {
    status: "killed",
    outcome: { status: "error", startedAt, stopReason },
    receipt: { runId, status: "timeout", summary: "aborted", stopReason, endedAt },
  });
}
