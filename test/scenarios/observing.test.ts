import { inspect } from "node:util";
import * as NodeSdk from "@effect/opentelemetry/NodeSdk";
import { expect, it } from "@effect/vitest";
import { InMemoryMetricExporter, PeriodicExportingMetricReader } from "@opentelemetry/sdk-metrics";
import { InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { Effect, Logger, LogLevel } from "effect";
import { ApprovalHandler } from "../../src/index.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, onTarget } from "../support/namespaces.js";
import { exec, play } from "../support/runs.js";

function telemetry() {
  const spans = new InMemorySpanExporter();
  const metricReader = new PeriodicExportingMetricReader({ exporter: new InMemoryMetricExporter(1) });
  const layer = NodeSdk.layer(() => ({
    resource: { serviceName: "test" },
    spanProcessor: new SimpleSpanProcessor(spans),
    metricReader,
  }));
  const total = (name: string, attributes: object = {}) =>
    Effect.map(
      Effect.promise(() => metricReader.collect()),
      ({ resourceMetrics }) => {
        const metric = resourceMetrics.scopeMetrics
          .flatMap(({ metrics }) => metrics)
          .find(({ descriptor }) => descriptor.name === name);
        const point = metric?.dataPoints.find(
          (one) => JSON.stringify(one.attributes) === JSON.stringify(attributes),
        );
        return (point?.value as any)?.count ?? point?.value ?? 0;
      },
    );
  return { layer, spans: () => spans.getFinishedSpans(), total };
}

it.scopedLive(
  "traces a run under the caller's span, without its words, and counts it",
  onTarget((oc, { kind }) => {
    const { layer, spans, total } = telemetry();
    const totals = Effect.all([
      total("openclaw_runs", { status: "completed" }),
      total("openclaw_run_duration_seconds", { status: "completed" }),
      total("openclaw_tokens", { type: "input" }),
      total("openclaw_cost_usd"),
    ]);
    return Effect.gen(function* () {
      const before = yield* totals;
      const handler = ApprovalHandler.layer((request) =>
        Effect.succeed(request.approveOnce({ reason: "harmless" })),
      );
      const input = script(exec("echo private"), { text: "private too" });
      const { result } = yield* play(oc, input, handler).pipe(Effect.withSpan("caller"));

      const named = (name: string) => spans().find((span) => span.name === name)!;
      const parentOf = (name: string) =>
        spans().find((span) => span.spanContext().spanId === named(name).parentSpanContext?.spanId)?.name;
      expect(parentOf("invoke_agent main")).toBe("caller");
      for (const child of [
        "execute_tool exec",
        "approval exec",
        "openclaw chat.send",
        kind === "companion" ? "openclaw openclaw-sdk.decide" : "openclaw approval.resolve",
      ]) {
        expect(parentOf(child), child).toBe("invoke_agent main");
      }
      expect(named("invoke_agent main").attributes).toMatchObject({
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": result.sessionKey,
        "gen_ai.usage.input_tokens": 200,
        "gen_ai.usage.output_tokens": result.usage?.outputTokens,
      });
      expect(named("approval exec").attributes).toMatchObject({ "openclaw.approval.reason": "harmless" });
      expect(JSON.stringify(spans().map(({ attributes, events }) => [attributes, events]))).not.toContain(
        "private",
      );

      const added = (yield* totals).map((now, at) => now - before[at]);
      expect(added).toEqual([1, 1, 200, expect.closeTo(result.usage!.costUsd!, 9)]);
    }).pipe(Effect.provide(layer));
  }),
);

it.scopedLive(
  "gives raw only on request, and whole only with admin",
  onTarget((_, gateway) =>
    Effect.gen(function* () {
      const input = script(
        { tool: "exec", args: { command: "true", env: { A: "in-the-clear" } } },
        { text: "Done." },
      );
      const rawOf = (options: Parameters<typeof clientOf>[1]) =>
        Effect.map(
          Effect.flatMap(clientOf(gateway, options), (oc) => play(oc, input)),
          ({ events }) => JSON.stringify(events.find(({ type }) => type === "tool.call.started")?.raw),
        );
      expect(yield* rawOf({})).toBeUndefined();
      expect(yield* rawOf({ raw: "redacted" })).toContain('"env":"[redacted]"');
      expect(yield* rawOf({ raw: "full", scopes: ["admin"] })).toContain("in-the-clear");
      expect({ ...(yield* Effect.flip(rawOf({ raw: "full" }))) }).toMatchObject({
        _tag: "ScopeMissing",
        scope: "admin",
      });
    }),
  ),
);

it.scopedLive(
  "keeps credentials out of every log line, error, span and event, even when the agent says them",
  onTarget((_, gateway) => {
    const { layer, spans } = telemetry();
    const { token } = gateway;
    const header = "planted-header-value";
    const logs: unknown[] = [];
    return Effect.gen(function* () {
      const oc = yield* clientOf(gateway, { raw: "full", scopes: ["admin"], headers: { "x-key": header } });
      let requests = 0;
      const handler = ApprovalHandler.layer((request) =>
        requests++ === 0
          ? Effect.succeed(request.approveOnce({ reason: token }))
          : Effect.fail(new Error(token)),
      );
      const input = script(exec(`echo ${token} ${header}`, { thinking: token }), exec(`mkdir ${token}`), {
        text: `The key is ${token} and ${header}.`,
      });
      const { events, result } = yield* play(oc, input, handler);
      const errors = [
        yield* Effect.flip(oc.gateway.call("sessions.resolve", { label: token })),
        yield* Effect.flip(clientOf({ url: gateway.url, token: `${token}-wrong` })),
        yield* Effect.flip(clientOf({ url: `ftp://user:${token}@localhost`, token })),
      ];
      expect(result.output?.text).toBe("The key is [redacted] and [redacted].");
      const traced = spans().map(({ name, attributes, events, status }) => ({
        name,
        attributes,
        events,
        status,
      }));
      for (const [name, seen] of Object.entries({ events, logs, errors, traced })) {
        expect(seen.length, name).toBeGreaterThan(0);
        const text =
          inspect(seen, { depth: null, maxStringLength: null, maxArrayLength: null }) + JSON.stringify(seen);
        for (const planted of [token, header])
          expect(
            text.split("\n").filter((line) => line.includes(planted)),
            name,
          ).toEqual([]);
      }
    }).pipe(
      Effect.withSpan("caller"),
      Effect.provide([
        layer,
        Logger.replace(
          Logger.defaultLogger,
          Logger.map(Logger.jsonLogger, (line) => logs.push(line)),
        ),
      ]),
      Logger.withMinimumLogLevel(LogLevel.All),
    );
  }),
);
