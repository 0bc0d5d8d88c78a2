import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Metric from "effect/Metric";
import * as MetricBoundaries from "effect/MetricBoundaries";
import * as Option from "effect/Option";
import type * as Tracer from "effect/Tracer";
import type { OpenClawEvent } from "../domain/Event.js";
import type { RunResult, Usage } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { Conclusion } from "./result.js";
import type { Plan } from "./start/params.js";

const runs = Metric.counter("openclaw_runs", {
  description: "Runs that this client started, by status",
  incremental: true,
});
const tokens = Metric.counter("openclaw_tokens", {
  description: "Tokens that those runs and models.generate used, by type",
  incremental: true,
});
const cost = Metric.counter("openclaw_cost_usd", {
  description: "What those tokens cost",
  incremental: true,
});
const duration = Metric.histogram(
  "openclaw_run_duration_seconds",
  MetricBoundaries.exponential({ start: 0.25, factor: 2, count: 16 }),
  "Time from the call to the result",
);

export const countUsage = (usage: Usage | undefined): Effect.Effect<void> =>
  Effect.all(
    [
      Metric.incrementBy(Metric.tagged(tokens, "type", "input"), usage?.inputTokens ?? 0),
      Metric.incrementBy(Metric.tagged(tokens, "type", "output"), usage?.outputTokens ?? 0),
      Metric.incrementBy(cost, usage?.costUsd ?? 0),
    ],
    { discard: true },
  );

const count = ({ status, usage }: RunResult, seconds: number): Effect.Effect<void> =>
  Effect.all(
    [
      Metric.increment(Metric.tagged(runs, "status", status)),
      Metric.update(Metric.tagged(duration, "status", status), seconds),
      countUsage(usage),
    ],
    { discard: true },
  );

export const usageAttributes = (usage: Usage | undefined): Record<string, number | undefined> => ({
  "gen_ai.usage.input_tokens": usage?.inputTokens,
  "gen_ai.usage.output_tokens": usage?.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage?.cacheReadTokens,
  "gen_ai.usage.cache_creation.input_tokens": usage?.cacheWriteTokens,
  "openclaw.usage.cost_usd": usage?.costUsd,
});

const annotate = (span: Tracer.Span, attributes: Record<string, unknown>): void => {
  for (const [name, value] of Object.entries(present(attributes))) span.attribute(name, value);
};

/** Gives each tool call and approval a span. No prompt, command, argument or output goes into one. */
const childSpans = (tracer: Tracer.Tracer, clock: Clock.Clock, parent: Tracer.Span) => {
  const open = new Map<string, Tracer.Span>();
  const begin = (
    id: string,
    name: string,
    within: string | undefined,
    attributes: Record<string, unknown>,
  ): void => {
    const above = Option.some(open.get(within ?? "") ?? parent);
    const span = tracer.span(name, above, Context.empty(), [], clock.unsafeCurrentTimeNanos(), "internal");
    annotate(span, attributes);
    open.set(id, span);
  };
  const end = (id: string, attributes: Record<string, unknown>, error?: string): void => {
    const span = open.get(id);
    if (span === undefined) return;
    open.delete(id);
    annotate(span, { ...attributes, "error.type": error });
    span.end(clock.unsafeCurrentTimeNanos(), error ? Exit.fail(error) : Exit.void);
  };
  const event = ({ type, data }: OpenClawEvent): void => {
    if (type === "tool.call.started") {
      begin(data.toolCallId, `execute_tool ${data.toolName}`, data.parentToolCallId, {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": data.toolName,
        "gen_ai.tool.call.id": data.toolCallId,
      });
    } else if (type === "tool.call.completed") end(data.toolCallId, { "process.exit.code": data.exitCode });
    else if (type === "tool.call.failed") end(data.toolCallId, {}, "tool_error");
    else if (type === "approval.requested") {
      begin(data.id, `approval ${data.toolName ?? data.kind}`, undefined, {
        "openclaw.approval.id": data.id,
        "gen_ai.tool.call.id": data.toolCallId,
      });
    } else if (type === "approval.resolved") {
      end(data.approvalId, {
        "openclaw.approval.status": data.status,
        "openclaw.approval.reason": data.reason,
      });
    }
  };
  return { event, endAll: () => [...open.keys()].forEach((id) => void end(id, {}, "unfinished")) };
};

/** Runs `drive` in a span named by OpenTelemetry's GenAI conventions, and counts its result. */
export const traced = <E>(
  run: ActiveRun,
  plan: Plan,
  drive: Effect.Effect<Conclusion, E>,
): Effect.Effect<Conclusion, E> =>
  Effect.gen(function* () {
    const { subject } = run;
    const clock = yield* Effect.clock;
    const began = yield* Clock.currentTimeMillis;
    const span = yield* Effect.makeSpan(`invoke_agent ${subject.agentId}`, {
      kind: "client",
      captureStackTrace: false,
    });
    annotate(span, {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.provider.name": "openclaw",
      "gen_ai.agent.id": subject.agentId,
      "gen_ai.agent.name": subject.agentId,
      "gen_ai.conversation.id": subject.sessionKey,
      "gen_ai.request.model": plan.model,
      "openclaw.run.id": subject.runId,
    });
    const children = childSpans(yield* Effect.tracer, clock, span);
    // With tracing switched off, the span is a stand-in that records nothing.
    if (span.spanId !== "noop") run.story.listen(children.event);

    return yield* Effect.onExit(Effect.withParentSpan(drive, span), (exit) => {
      children.endAll();
      if (Exit.isFailure(exit)) return Effect.sync(() => span.end(clock.unsafeCurrentTimeNanos(), exit));
      const { status, usage, error } = exit.value.result;
      annotate(span, {
        "openclaw.run.status": status,
        ...usageAttributes(usage),
        "error.type": error?.code,
      });
      span.end(clock.unsafeCurrentTimeNanos(), error ? Exit.fail(error.code) : Exit.void);
      // A joined run was counted by whoever started it.
      return run.joined
        ? Effect.void
        : count(exit.value.result, (clock.unsafeCurrentTimeMillis() - began) / 1000);
    });
  });
