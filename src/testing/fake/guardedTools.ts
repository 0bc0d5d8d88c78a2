import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { askApproval } from "./approvals.js";
import { prompt } from "./delegation.js";
import { atNextHeartbeat } from "./heartbeats.js";
import type { Step } from "./state/options.js";
import type { Progress } from "./state/records.js";
import { type Tool, type ToolCall, type ToolResult, toolError, toolResult } from "./state/ToolCall.js";
import { interrupt } from "./state/World.js";
import { openTask } from "./tasks.js";

/** Runs a command, reporting all of its output so far. Interruption kills it. */
export type Process = (
  report: (output: string) => void,
) => Effect.Effect<{ readonly output: string; readonly exitCode: number }>;

export interface Command {
  readonly command: string;
  readonly process: Process;
  /** The names of variables that are set for it. */
  readonly envKeys?: ReadonlyArray<string> | undefined;
  /** When the call returns and leaves the command running as a task: 0 is at once. Default: never. */
  readonly yieldMs?: number | undefined;
  /** Its end as a task wakes the agent, if it has output or fails. Without `steps`, the script is asked. */
  readonly wake?: { readonly steps?: Iterable<Step> | undefined } | undefined;
}

const ALL_DECISIONS = ["allow-once", "allow-always", "deny"];
const HARMLESS = /^(?:pwd|true)$/;

/** Redirection, substitution and the like, which an approval cannot pin down. */
function cannotBeBound(command: string): boolean {
  const script = /^(?:ba)?sh -c /.test(command) ? command : command.replace(/'[^']*'|"[^"$`]*"/g, "''");
  return /[<>`]|\$\(|(?:^|[;&|]\s*)cd\s|^python3? -m /.test(script);
}

function denied(why: string, command: string): ToolResult {
  const aggregated = `Exec denied (${why}): ${command}`;
  return toolResult(
    aggregated,
    { status: "failed", exitCode: null, durationMs: 0, aggregated, timedOut: false },
    true,
  );
}

/** Gives the call's result if the command may not run. */
const gate = (
  call: ToolCall,
  command: string,
  envKeys: Command["envKeys"],
): Effect.Effect<ToolResult | undefined> =>
  Effect.gen(function* () {
    const { run } = call;
    const { world, session } = run;
    const { permissionMode: mode = "full", agentId, cwd } = session;
    const grant = JSON.stringify([agentId, cwd, command]);
    if (mode === "read-only") return toolError("exec", "exec denied: host=gateway security=deny");
    if (mode === "full" || HARMLESS.test(command) || world.allowlist.has(grant)) return undefined;
    if (cannotBeBound(command))
      return denied("SYSTEM_RUN_DENIED: approval cannot safely bind this command", command);
    if (
      run.input.sender?.may("approvals") === false ||
      session.spawnedBy ||
      run.input.hidden === "announcement"
    )
      return toolError("exec", "missing scope: operator.approvals");

    const decisions = world.options.allowAlways === false ? ["allow-once", "deny"] : ALL_DECISIONS;
    const place = { host: "gateway", nodeId: null, warningText: null };
    const policy = { security: "allowlist", ask: "on-miss", allowedDecisions: decisions };
    const commandAnalysis = { commandCount: 1, nestedCommandCount: 0, riskKinds: [], warningLines: [] };
    // The Gateway marks the commands of every session below the top with a variable of its own.
    const variables =
      session.spawnDepth > 0 ? [...(envKeys ?? []), "OPENCLAW_SUBAGENT_EXEC"].sort() : envKeys;
    const verdict = yield* askApproval(call, {
      kind: "exec",
      subject: command,
      request: { command, cwd, envKeys: variables, ...place, ...policy, commandAnalysis, sessionId: null },
      presentation: { commandText: command, commandPreview: null, ...place },
      decisions,
      expiresIn: "30 minutes",
    });
    if (!verdict)
      return toolError("exec", "exec denied: Headless runs cannot wait for interactive exec approval.");
    if (verdict.decision === "allow-always") world.allowlist.add(grant);
    if (verdict.status === "allowed") return undefined;
    const item = { itemId: `command:${call.id}`, toolCallId: call.id, message: command };
    run.emit("approval", { phase: "resolved", kind: "exec", status: "denied", ...item });
    return denied(
      `gateway id=${verdict.id}, ${verdict.status === "denied" ? "user-denied" : "approval-timeout"}`,
      command,
    );
  });

/** Leaves a command running as a task, which outlives its run however that ends. */
function background(
  call: ToolCall,
  command: string,
  running: Fiber.RuntimeFiber<unknown>,
  progress: Progress,
  wake: Command["wake"],
) {
  const { world, session } = call.run;
  const sessionId = `job-${world.next()}`;
  const fields = { kind: "exec", title: command, runId: `exec:${sessionId}`, sourceId: sessionId };
  const finish = openTask(world, session, fields, () => interrupt(running), progress);
  running.addObserver(() => {
    const { tail: output, exitCode } = progress;
    // A command that was stopped wakes nobody.
    if (exitCode === undefined) return;
    finish(
      exitCode === 0 ? "completed" : "failed",
      exitCode ? `Command failed (exit code ${exitCode})` : undefined,
    );
    if (!wake || !(output || exitCode)) return;
    const turn = {
      id: world.newId(),
      text: `Exec finished (code ${exitCode}): ${output}`,
      steps: wake.steps,
    };
    if (world.isNewer) prompt(world, session, { ...turn, kind: "notice" });
    else atNextHeartbeat(world, session, () => prompt(world, session, { ...turn, kind: "heartbeat" }));
  });
  const details = { status: "running", sessionId, startedAt: world.now(), cwd: session.cwd, tail: "" };
  return toolResult(`Command still running (session ${sessionId}).`, details);
}

/** The `exec` tool. A command that exits with an error is no failure of the tool. */
export const execTool =
  ({ command, process, envKeys, yieldMs, wake }: Command): Tool =>
  (call) =>
    Effect.gen(function* () {
      const { world, session } = call.run;
      const refusal = yield* gate(call, command, envKeys);
      if (refusal) return refusal;
      world.records.commands.push(command);
      const startedAt = world.now();
      const progress: Progress = { runId: call.run.id, detached: yieldMs === 0, tail: "" };
      const running = world.fork(
        Effect.map(
          process((output) => {
            progress.tail = output;
            call.update(output);
          }),
          ({ output, exitCode }) => Object.assign(progress, { tail: output, exitCode }),
        ),
      );
      const ended = Effect.asVoid(Fiber.await(running));
      if (yieldMs !== 0) {
        const waiting = yieldMs === undefined ? ended : Effect.race(ended, Effect.sleep(yieldMs));
        yield* Effect.onInterrupt(waiting, () => Fiber.interrupt(running));
      }
      const { tail: output, exitCode } = progress;
      if (exitCode === undefined || yieldMs === 0) return background(call, command, running, progress, wake);
      const aggregated = output.trim() + (exitCode === 0 ? "" : `\n\n(Command exited with code ${exitCode})`);
      const details = {
        status: "completed",
        exitCode,
        durationMs: world.now() - startedAt,
        aggregated,
        cwd: session.cwd,
      };
      return toolResult(aggregated || "(no output)", details);
    });

export interface PluginRequest {
  readonly title: string;
  readonly description?: string | undefined;
  readonly severity?: "info" | "warning" | "critical" | undefined;
  /** Default: two minutes. */
  readonly expiresIn?: Duration.DurationInput | undefined;
}

/** A tool that a plugin lets run only with approval. */
export const approvedTool =
  (
    { title, description = title, severity, expiresIn = "2 minutes" }: PluginRequest,
    result: ToolResult,
  ): Tool =>
  (call) => {
    const shown = { pluginId: "fake", title, description, toolName: call.name };
    const asking = askApproval(call, {
      kind: "plugin",
      subject: title,
      request: { ...shown, severity: severity ?? null },
      presentation: { ...shown, severity: severity ?? "warning" },
      decisions: ALL_DECISIONS,
      expiresIn,
    });
    return Effect.map(asking, (verdict) => {
      if (verdict?.status === "allowed") return result;
      const refusal =
        verdict?.status === "denied" ? "Denied by user. The tool call did not run." : "Approval timed out";
      const error = verdict ? refusal : "Plugin approval unavailable (no approval route)";
      return toolResult(error, { status: "error", error }, true);
    });
  };
