import * as Config from "effect/Config";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Stream from "effect/Stream";
import { isTerminal } from "../domain/isTerminal.js";
import type { RunResult } from "../domain/RunResult.js";
import { Transcript } from "../domain/Transcript.js";
import type { EnvironmentProvider } from "../environments/EnvironmentProvider.js";
import { ApprovalHandler } from "../handlers/handlers.js";
import type { RunParams } from "../services/RunParams.js";
import { Runs } from "../services/Runs.js";

/** Prompts that make the agent behave as a check needs. The defaults suit a real model. */
export interface ConformancePrompts {
  /** Has the agent write a file of this name in its folder, and then answer. */
  readonly write: (fileName: string) => string;
  /** Keeps the agent busy for a minute or more. */
  readonly stall: string;
  /** Has the agent run this command, and then answer. */
  readonly exec?: ((command: string) => string) | undefined;
  /** For each of these that the provider claims, a command that succeeds unless it is enforced. */
  readonly escapes?: { readonly sandbox?: string; readonly networkPolicy?: string } | undefined;
}

/** One check of a provider. It fails with an `Error` that says what is wrong, and needs the live clock. */
export interface ConformanceCheck {
  readonly name: string;
  readonly run: Effect.Effect<void, Error, Runs>;
}

const forRealModel: ConformancePrompts = {
  write: (fileName) => `Write the word "hello" to the new file ${fileName}, then say "done".`,
  stall: "Run `sleep 120` and wait for it to end.",
};

const approveSleep = ApprovalHandler.policy({ allowCommands: ["sleep 120"] });

const ensure = (holds: boolean | undefined, complaint: string): Effect.Effect<void, Error> =>
  holds ? Effect.void : Effect.fail(new Error(complaint));

/** The provider, noting the last steps that each of its leases is put through. */
const observed = (provider: EnvironmentProvider, steps: Array<string>): EnvironmentProvider => ({
  ...provider,
  prepare: (request) =>
    Effect.gen(function* () {
      const note = (step: string): Effect.Effect<number> => Effect.sync(() => steps.push(step));
      yield* Effect.addFinalizer(() => note("closed"));
      const lease = yield* provider.prepare(request);
      return {
        ...lease,
        release: (disposition) =>
          Effect.andThen(lease.release?.(disposition) ?? Effect.void, note(disposition)),
      };
    }),
});

/** Checks a provider by running agents in it. Give each check to your test runner, with a client's layer. */
export const providerConformance = (
  provider: EnvironmentProvider,
  prompts: ConformancePrompts = forRealModel,
): ReadonlyArray<ConformanceCheck> => {
  const { capabilities } = provider;

  /** Runs to any ending, and holds the lease to its `disposition`. */
  const play = (params: RunParams, disposition: "destroy" | "retain", interrupt = false) =>
    Effect.gen(function* () {
      const runs = yield* Runs;
      const steps: Array<string> = [];
      const run = yield* Effect.scoped(
        Effect.tap(runs.create({ ...params, environment: observed(provider, steps) }), (run) =>
          Stream.runDrain(
            Stream.takeUntil(run.events(), (event) =>
              interrupt ? event.type === "run.started" : isTerminal(event),
            ),
          ),
        ),
      );
      const result = yield* run.wait();
      yield* ensure(result.warnings === undefined, `The run has warnings: ${result.warnings}`);
      yield* ensure(
        `${steps}` === `${disposition},closed`,
        `Expected ${disposition}, then closed, but saw: ${steps}`,
      );
      yield* ensure(
        result.environment?.retained === (disposition === "retain"),
        "The result misreports retention.",
      );
      return { result, artifacts: yield* run.artifacts.list() };
    }).pipe(Effect.provide(approveSleep));

  const endsAs = (result: RunResult, status: RunResult["status"]): Effect.Effect<void, Error> =>
    ensure(
      result.status === status,
      `Expected ${status}, but the run is ${result.status}. ${result.error?.message ?? ""}`,
    );

  const writes = (name: string, other: string) =>
    Effect.gen(function* () {
      const { result, artifacts } = yield* play({ input: prompts.write(name), retain: "never" }, "destroy");
      yield* endsAs(result, "completed");
      const downloads = yield* Effect.forEach(artifacts, (artifact) => artifact.download());
      const textOf = (type: string): string | undefined => {
        const found = downloads.find(({ artifact }) => artifact.type === type);
        return found && new TextDecoder().decode(found.bytes);
      };
      if (capabilities.logs)
        yield* ensure(textOf("log") !== undefined, "It claims logs, but gave no log artifact.");
      if (!capabilities.checkout) return;
      yield* ensure(
        textOf("patch")?.includes(name),
        "It claims checkout, but the patch lacks the run's file.",
      );
      yield* ensure(!textOf("patch")?.includes(other), "It claims checkout, but one run saw another's file.");
    });

  /** The output of a command that the agent ran under a policy, if it succeeded. */
  const outputOf = (command: string, policy: EnvironmentProvider["policy"]) =>
    Effect.gen(function* () {
      const input = prompts.exec?.(command) ?? `Run exactly this command, then say "done": ${command}`;
      const events = (yield* Runs).stream({ input, environment: { ...provider, policy }, retain: "never" });
      const { toolCalls } = yield* Stream.runFold(events, Transcript.empty, Transcript.reduce);
      const call = toolCalls.find(({ toolName }) => toolName === "exec");
      if (call === undefined) return yield* Effect.fail(new Error(`The agent did not run: ${command}`));
      return call.exitCode === 0 ? (call.output ?? "") : undefined;
    }).pipe(Effect.provide(ApprovalHandler.policy({ allowCommands: [command] })));

  /** Two runs at once, each with its own value of one variable and of one secret. */
  const bindsVariables = Effect.forEach(
    ["first", "second"],
    (name) =>
      Effect.gen(function* () {
        const secret = `kept-for-the-${name}-run`;
        const env = { CONFORMANCE: `${name} arrived` };
        const output = yield* outputOf("printenv CONFORMANCE", { env });
        yield* ensure(
          output?.includes(env.CONFORMANCE),
          "It claims secrets, but a command did not see its variable.",
        );
        const secrets = { CONFORMANCE: Config.succeed(Redacted.make(secret)) };
        const masked = yield* outputOf("printenv CONFORMANCE", { secrets });
        yield* ensure(masked !== undefined, "It claims secrets, but a command did not see its secret.");
        yield* ensure(!masked?.includes("kept-for-the-"), "It claims secrets, but an event shows one.");
      }),
    { concurrency: 2, discard: true },
  );

  const confines = (capability: "sandbox" | "networkPolicy", policy: EnvironmentProvider["policy"]) =>
    Effect.gen(function* () {
      const command = prompts.escapes?.[capability];
      if (command === undefined)
        return yield* ensure(
          false,
          `It claims ${capability}: give a command that tries it, in prompts.escapes.`,
        );
      yield* ensure(
        (yield* outputOf(command, undefined)) !== undefined,
        `This fails even without a policy: ${command}`,
      );
      yield* ensure(
        (yield* outputOf(command, policy)) === undefined,
        `It claims ${capability}, but this succeeded: ${command}`,
      );
    });

  const claims = [
    ...(capabilities.secrets ? [{ name: "binds variables", run: bindsVariables }] : []),
    ...(capabilities.sandbox
      ? [{ name: "enforces its sandbox", run: confines("sandbox", { sandbox: true }) }]
      : []),
    ...(capabilities.networkPolicy
      ? [{ name: "enforces its network policy", run: confines("networkPolicy", { network: "none" }) }]
      : []),
  ];
  const [first, second] = ["conformance-first.txt", "conformance-second.txt"];

  return [
    {
      name: "keeps two runs apart, and gives their artifacts after the release",
      run: Effect.all([writes(first, second), writes(second, first)], { concurrency: 2, discard: true }),
    },
    {
      name: "retains a run that timed out, under on-failure",
      run: Effect.flatMap(
        play({ input: prompts.stall, timeout: "3 seconds", retain: "on-failure" }, "retain"),
        ({ result }) => endsAs(result, "timed_out"),
      ),
    },
    {
      name: "releases a run that was interrupted",
      run: Effect.flatMap(play({ input: prompts.stall, retain: "never" }, "destroy", true), ({ result }) =>
        endsAs(result, "cancelled"),
      ),
    },
    ...claims,
  ];
};
