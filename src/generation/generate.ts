import { bytesToHex, randomBytes } from "@noble/hashes/utils";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import type { ModelRequest, ModelUsage } from "../companion/generation.js";
import type { GatewayKnowledge } from "../confinement/capabilities.js";
import { candidatesOf } from "../confinement/models.js";
import type { Usage } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { noAgent } from "../gateway/notFound.js";
import { unsupportedCode } from "../gateway/unsupported.js";
import { callCompanion } from "../resources/companion.js";
import { usageOf } from "../resources/rows.js";
import { Budget } from "../runs/limits/Budget.js";
import { sumUsage } from "../runs/limits/Meter.js";
import { outputInstructions, readOutput, repairPrompt } from "../runs/output/repair.js";
import { countUsage, usageAttributes } from "../runs/telemetry.js";
import {
  doesNotFit,
  failureOf,
  type GenerateError,
  needsCompanion,
  onlyInRuns,
  overBudget,
  type Progress,
  timedOut,
} from "./failures.js";
import { decodeSettings, type GenerateParams, type Generation, type Settings, storageKey } from "./params.js";

const scope = "agent.run";
const defaultTimeoutMs = 600_000;
/** Further calls wait in the client, so that an unbounded batch floods neither the Gateway nor the provider. */
const mostAtOnce = 32;
/** A client that has lost its connection must still be able to stop. The companion then ends the call at its deadline. */
const tidyUpMs = 2_000;

const toUsage = ({ costUsd, ...tokens }: ModelUsage): Usage | undefined =>
  usageOf([{ role: "assistant", usage: present({ ...tokens, cost: present({ total: costUsd }) }) }]);

const bestEffort = (call: Effect.Effect<unknown, unknown>): Effect.Effect<void> =>
  call.pipe(Effect.interruptible, Effect.timeout(tidyUpMs), Effect.ignore);

/** What every turn of a call sends. All that this reads of the Gateway is remembered, so it usually costs no call. */
const prepare = Effect.fnUntraced(function* (
  gateway: GatewayKnowledge,
  settings: Settings,
): Effect.fn.Return<ModelRequest, GenerateError> {
  const { input, output, instructions, model, temperature, maxOutputTokens } = settings;
  const prompt = output ? input + (yield* outputInstructions(output)) : input;
  const { companion, companionFault } = yield* gateway.capabilities(scope);
  if (!companion) return yield* needsCompanion(companionFault);
  const agents = gateway.remember("agents", gateway.connection.call("agents.list", {}, { scope }));
  const agentId = settings.agentId?.toLowerCase() ?? (yield* agents).defaultId;
  const [candidate] = yield* candidatesOf(gateway, agentId, { model }, scope);
  if (candidate === undefined) return yield* noAgent(agentId);
  // The Gateway itself calls a model of Codex directly for a single answer. Other runtimes have a login of their own.
  if (candidate.runtime !== "openclaw" && candidate.runtime !== "codex") return yield* onlyInRuns(candidate);
  return {
    agentId,
    model: model && candidate.model,
    instructions,
    input: prompt,
    repairs: [],
    temperature,
    maxOutputTokens,
  };
});

/** Asks the model, and asks again while its answer does not fit the schema. */
const converse = Effect.fnUntraced(function* (
  { connection }: GatewayKnowledge,
  settings: Settings,
  request: ModelRequest,
  progress: Progress,
) {
  const { output, outputRetries = 2, timeout: timeoutMs = defaultTimeoutMs } = settings;
  const ledger = Option.getOrUndefined(yield* Effect.serviceOption(Budget))?.ledger;
  const charge = ledger && (yield* ledger.open(() => {}));
  const repairs: Array<ModelRequest["repairs"][number]> = [];
  let paidFor: Usage | undefined;

  for (let turn = 0; ; turn++) {
    if (ledger?.exhausted) return yield* overBudget(progress, ledger.exhausted);
    const caller = `${progress.id}-${turn}`;
    const params = { ...request, repairs, caller, timeoutMs, key: storageKey(settings, turn) };
    const { outcome, paid } = yield* callCompanion(connection, "generate", params, scope).pipe(
      Effect.onInterrupt(() => bestEffort(callCompanion(connection, "stopGenerating", { caller }, scope))),
      Effect.catchIf(
        (error) => error._tag === "RequestRefused" && error.code === unsupportedCode,
        () => needsCompanion("it is older than this SDK"),
      ),
    );
    if (!("text" in outcome)) return yield* failureOf(progress, outcome);
    const usage = toUsage(outcome.usage);
    progress.usage = sumUsage([progress.usage, usage]);
    if (paid) {
      paidFor = sumUsage([paidFor, usage]);
      charge?.(paidFor);
      yield* countUsage(usage);
    }
    yield* Effect.annotateCurrentSpan(
      present({ "gen_ai.response.model": outcome.model, ...usageAttributes(progress.usage) }),
    );
    if (outcome.status !== "answered") return yield* failureOf(progress, outcome);

    const { text } = outcome;
    const read = output && (yield* Effect.either(readOutput(output, text)));
    if (read === undefined || Either.isRight(read))
      return { text, value: read?.right.value, usage: progress.usage ?? {} };
    if (turn === outputRetries) {
      // Otherwise a retry under the same key would only read the same answers again.
      const ids = Array.from({ length: turn + 1 }, (_, at) => storageKey(settings, at)?.id ?? []).flat();
      if (ids.length > 0) yield* bestEffort(callCompanion(connection, "discardAnswers", { ids }, scope));
      return yield* doesNotFit(progress, text, read.left);
    }
    repairs.push({ answer: text, reply: repairPrompt(read.left) });
  }
}, Effect.scoped);

/** The span follows OpenTelemetry's GenAI conventions. It ends with an error's code alone, as a message can quote the answer. */
const inSpan =
  ({ model, temperature, maxOutputTokens }: ModelRequest) =>
  <A>(call: Effect.Effect<A, GenerateError>): Effect.Effect<A, GenerateError> =>
    Effect.acquireUseRelease(
      Effect.makeSpan(model ? `chat ${model}` : "chat", {
        kind: "client",
        captureStackTrace: false,
        attributes: present({
          "gen_ai.operation.name": "chat",
          "gen_ai.provider.name": "openclaw",
          "gen_ai.request.model": model,
          "gen_ai.request.temperature": temperature,
          "gen_ai.request.max_tokens": maxOutputTokens,
        }),
      }),
      (span) => Effect.withParentSpan(call, span),
      (span, exit) =>
        Effect.map(Clock.currentTimeNanos, (now) => {
          const coded = Exit.mapError(exit, (error) => {
            const code = "result" in error ? error.result.error?.code : error._tag;
            span.attribute("error.type", code);
            return code;
          });
          span.end(now, Exit.asVoid(coded));
        }),
    );

export type Generate = <A = undefined>(
  params: string | GenerateParams<A>,
) => Effect.Effect<Generation<A>, GenerateError>;

/** One client's `models.generate`. */
export const makeGenerate = (gateway: GatewayKnowledge): Generate => {
  const slots = Effect.unsafeMakeSemaphore(mostAtOnce);
  return <A>(params: string | GenerateParams<A>) =>
    Effect.gen(function* () {
      const settings = yield* decodeSettings(Predicate.isString(params) ? { input: params } : params);
      const request = yield* prepare(gateway, settings);
      const progress: Progress = { id: `generation-${bytesToHex(randomBytes(16))}`, usage: undefined };
      const generation = yield* converse(gateway, settings, request, progress).pipe(
        Effect.timeoutFail({
          duration: settings.timeout ?? defaultTimeoutMs,
          onTimeout: () => timedOut(progress),
        }),
        inSpan(request),
        slots.withPermits(1),
      );
      return generation as Generation<A>;
    });
};
