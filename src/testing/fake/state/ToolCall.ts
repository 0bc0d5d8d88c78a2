import * as Effect from "effect/Effect";
import { sourceOfResult } from "../../../companion/markMessage.js";
import { resultForModel } from "./masking.js";
import type { Run } from "./Run.js";
import { type Block, textBlocks, textOf } from "./rows.js";

export interface ToolResult {
  readonly content: ReadonlyArray<Block>;
  readonly details: Readonly<Record<string, unknown>>;
  readonly isError: boolean;
}

export type Tool = (call: ToolCall) => Effect.Effect<ToolResult>;

const LEAF_DEPTH = 5;
const NOT_IN_A_LEAF: ReadonlySet<string> = new Set(["ask_user", "sessions_spawn"]);

const pretty = (value: unknown): string => JSON.stringify(value, null, 2);

export const toolResult = (
  value: unknown,
  details: ToolResult["details"] = {},
  isError = false,
): ToolResult => ({
  content: textBlocks(typeof value === "string" ? value : pretty(value)),
  details,
  isError,
});

/** The result of a tool that threw. */
export function toolError(tool: string, error: string): ToolResult {
  const details = { status: "error", tool, error };
  return toolResult(details, details, true);
}

/** One tool call, told on the three streams that the Gateway uses for it. */
export class ToolCall {
  private readonly startedAt: number;

  constructor(
    readonly run: Run,
    readonly id: string,
    readonly name: string,
    args: unknown,
    private readonly parentId?: string,
  ) {
    this.startedAt = run.world.now();
    run.calledTools = true;
    run.openCalls.push(this);
    this.item("start", "running");
    this.tool("start", { args });
  }

  /** Reports all of the output so far. */
  update(output: string): void {
    if (!this.run.openCalls.includes(this)) return;
    const details = { status: "running", tail: output };
    this.tool("update", { partialResult: { content: textBlocks(output), details } });
    this.item("update", "running");
    this.output({ phase: "delta", output: output.trim(), status: "running" });
  }

  finish({ content: given, details, isError }: ToolResult, stored = true): void {
    const { run, id: toolCallId, name: toolName } = this;
    const { companion } = run.world;
    const marks = companion && sourceOfResult(companion, run.session.key, toolName);
    const content = given.map((block) =>
      block.text ? { ...block, text: resultForModel(block.text, marks) } : block,
    );
    const at = run.openCalls.indexOf(this);
    if (at < 0) return;
    run.openCalls.splice(at, 1);
    const status = isError ? "failed" : "completed";
    this.tool("result", { isError, commandBearing: toolName === "exec", result: { content, details } });
    this.item("end", status);
    this.output({ phase: "end", output: textOf({ content }), status, exitCode: details.exitCode });
    if (!isError) run.successfulTools.add(toolName);
    if (stored && !this.parentId)
      run.session.append({ role: "toolResult", toolCallId, toolName, content, isError }, run.id);
  }

  private tool(phase: string, fields: object): void {
    this.run.emit("tool", {
      phase,
      name: this.name,
      toolCallId: this.id,
      parentToolCallId: this.parentId,
      ...fields,
    });
  }

  private item(phase: string, status: string): void {
    const { id, name, startedAt } = this;
    const endedAt = phase === "end" ? this.run.world.now() : undefined;
    const fields = { name, kind: "tool", phase, title: name, status, startedAt, endedAt };
    this.run.emit("item", { itemId: `tool:${id}`, toolCallId: id, ...fields });
  }

  private output(fields: object): void {
    const { id, name } = this;
    if (name === "exec")
      this.run.emit("command_output", { itemId: `command:${id}`, toolCallId: id, name, ...fields });
  }
}

/** The companion, if there is one, has its say first. */
function governed(call: ToolCall, args: unknown, tool: Tool): Effect.Effect<ToolResult> {
  const { world, session, id: runId } = call.run;
  const { companion } = world;
  if (companion === undefined) return tool(call);
  const use = {
    sessionKey: session.key,
    runId,
    toolName: call.name,
    toolCallId: call.id,
    args: { ...(args as object) },
  };
  return Effect.flatMap(
    Effect.promise((signal) => companion.check({ ...use, signal })),
    (reason) =>
      reason === undefined ? tool(call) : Effect.succeed(toolResult(reason, { status: "blocked" }, true)),
  );
}

/** The model calls a tool. `undefined` stands for one that the session does not have. */
export const callTool = (
  run: Run,
  name: string,
  args: unknown,
  tool: Tool | undefined,
): Effect.Effect<void> =>
  Effect.suspend(() => {
    const id = `call_${run.world.next()}`;
    run.reply.endWithCall(id, name, args, tool !== undefined);
    const call = new ToolCall(run, id, name, args);
    const outcome = tool
      ? governed(call, args, tool)
      : Effect.succeed(toolResult(`Tool ${name} not found`, {}, true));
    return Effect.map(outcome, (result) => call.finish(result));
  });

/** The model calls a tool that hides behind `tool_call`, so that clients see two calls, one inside the other. */
export const callHiddenTool = (run: Run, name: string, args: unknown, tool: Tool): Effect.Effect<void> =>
  callTool(run, "tool_call", { id: name, args }, (outer) => {
    if (run.session.spawnDepth >= LEAF_DEPTH && NOT_IN_A_LEAF.has(name))
      return Effect.succeed(toolError("tool_call", `Unknown tool id: ${name}.`));
    const inner = new ToolCall(run, `tool_search_code:${outer.id}:${name}:1`, name, args, outer.id);
    return Effect.map(governed(inner, args, tool), (result) => {
      inner.finish(result);
      if (result.isError) return toolError("tool_call", textOf(result));
      const { content, details } = result;
      const wrapped = {
        tool: { id: `openclaw:core:${name}`, name, source: "openclaw" },
        result: { content, details },
      };
      return toolResult(wrapped, wrapped);
    });
  });
