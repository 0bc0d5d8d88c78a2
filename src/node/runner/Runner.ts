import { mkdtemp, readdir, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Config from "effect/Config";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import {
  type ConnectError,
  EnvironmentFailed,
  type InvalidInput,
  type Unsupported,
} from "../../domain/errors.js";
import type { RunResult } from "../../domain/RunResult.js";
import type {
  CollectedArtifact,
  EnvironmentLease,
  EnvironmentPolicy,
  EnvironmentProvider,
} from "../../environments/EnvironmentProvider.js";
import { patchArtifact } from "../../environments/GitWatch.js";
import { checkProvider } from "../../environments/policy.js";
import { readSecrets } from "../../environments/secrets.js";
import { DeviceStore } from "../../gateway/DeviceStore.js";
import { makeSecrets } from "../../gateway/secrets.js";
import { layerClient, type OpenClawOptions, type OpenClawServices } from "../../OpenClaw.js";
import { attempt } from "../exec.js";
import { merged } from "../gatewayConfig.js";
import { startGateway } from "../local/gatewayProcess.js";
import { bindVariables, privateVariables } from "../local/variables.js";
import { layerNodeTransport } from "../transport.js";
import { fetchSource } from "./checkout.js";
import { decodeRunnerOptions, type RunnerOptions } from "./options.js";
import { exportTrajectory } from "./trajectory.js";

/** What starting a runner can raise. */
export type RunnerError = EnvironmentFailed | InvalidInput | Unsupported;

/** A runner whose Gateway is up. Each run that takes it as its `environment` gets a checkout of its own. */
export interface SharedRunner extends EnvironmentProvider {
  readonly gateway: { readonly url: string; readonly token: Redacted.Redacted<string> };
}

const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });

/** Retained checkouts stay, and nothing else does. */
const makeRoot = Effect.acquireRelease(
  attempt(async () => realpath(await mkdtemp(join(tmpdir(), "openclaw-runner-")))),
  (root) =>
    Effect.promise(async () => {
      const names = await readdir(join(root, "work")).catch(() => []);
      await remove(names.some((name) => name.startsWith("run-")) ? join(root, "source.git") : root);
    }),
);

/** A run's policy adds to its runner's, so that a run which is given a variable does not lose its sandbox. */
const combined = (runner: EnvironmentPolicy, run: EnvironmentPolicy) => ({
  sandbox: run.sandbox ?? runner.sandbox,
  network: run.network ?? runner.network,
  env: { ...runner.env, ...run.env },
  secrets: { ...runner.secrets, ...run.secrets },
});

const provider = (options: RunnerOptions): EnvironmentProvider => {
  const { sandbox, network, env, secrets } = options;
  return {
    id: "runner",
    capabilities: {
      checkout: true,
      sandbox: true,
      networkPolicy: true,
      secrets: true,
      artifacts: true,
      logs: true,
    },
    policy: { sandbox, network, env, secrets },
    prepare: (request) =>
      Effect.flatMap(share({ ...options, ...combined(options, request.policy) }), (shared) =>
        shared.prepare(request),
      ),
  };
};

const share = (options: RunnerOptions): Effect.Effect<SharedRunner, RunnerError, Scope.Scope> =>
  Effect.gen(function* () {
    const { repo, ref = "HEAD", config, command, collect = [] } = yield* decodeRunnerOptions(options);
    const { id, capabilities } = yield* checkProvider(provider(options));
    const secrets = yield* readSecrets(options.secrets);
    const { redact, add } = makeSecrets([...Object.values(secrets), /\/\/([^/]*)@/.exec(repo)?.[1] ?? ""]);
    const failed = (step: string) => (error: Error) =>
      new EnvironmentFailed({
        provider: "runner",
        message: redact(`The runner could not ${step}. ${error.message}`),
      });
    const bound = yield* bindVariables(
      config,
      { ...options.env, ...secrets },
      (name) => `Add ${name} to the runner's secrets`,
    );

    const root = yield* Effect.mapError(makeRoot, failed("make its folder"));
    const source = yield* Effect.mapError(
      fetchSource(join(root, "source.git"), repo, ref),
      failed(`fetch ${ref} of ${repo}`),
    );
    const workspace = join(root, "work");
    const running = yield* Effect.mapError(
      startGateway({
        ...bound,
        config: merged(bound.config, { agents: { defaults: { workspace } } }),
        command,
        home: join(root, "home"),
        hidden: [root],
      }),
      failed("start"),
    );
    add(running.token);
    const gateway = { url: running.url, token: Redacted.make(running.token) };

    const collectFrom = (cwd: string, log: Effect.Effect<string>, { sessionKey = "" }: RunResult) =>
      Effect.gen(function* () {
        const tree = yield* source.snapshot(cwd);
        const patch = yield* source.patch(tree);
        const artifacts: Array<CollectedArtifact> = [
          { type: "log", title: "gateway.log", mimeType: "text/plain", content: redact(yield* log) },
        ];
        if (patch.length > 0) artifacts.push({ ...patchArtifact, content: patch });
        if (collect.includes("trajectory"))
          artifacts.push(yield* exportTrajectory(running, sessionKey, redact));
        if (collect.includes("workspace")) {
          const content = yield* source.archive(tree);
          artifacts.push({
            type: "workspace",
            title: "workspace.tar.gz",
            mimeType: "application/gzip",
            content,
          });
        }
        return artifacts;
      });

    const alreadyRead = Record.map(secrets, (value) => Config.succeed(Redacted.make(value)));
    const gatewaysOwn = privateVariables(config);
    const forCommands = (ofRun: EnvironmentPolicy): EnvironmentPolicy => {
      const policy = combined({ ...options, secrets: alreadyRead }, ofRun);
      const isShared = (_: unknown, name: string): boolean => !gatewaysOwn.includes(name);
      return {
        ...policy,
        env: Record.filter(policy.env, isShared),
        secrets: Record.filter(policy.secrets, isShared),
      };
    };

    const prepare: SharedRunner["prepare"] = ({ runId, policy }) =>
      Effect.gen(function* () {
        const cwd = join(workspace, runId);
        const log = yield* running.markLog;
        yield* Effect.onError(source.checkOut(cwd), () => Effect.promise(() => remove(cwd)));
        return {
          gateway,
          session: { cwd },
          enforce: forCommands(policy),
          secrets: Object.values(secrets),
          collect: (result) => collectFrom(cwd, log, result),
          release: (disposition) => (disposition === "destroy" ? attempt(() => remove(cwd)) : Effect.void),
        } satisfies EnvironmentLease;
      });
    return { id, capabilities, gateway, prepare };
  });

/**
 * Runs agents on a Gateway of its own, in fresh checkouts.
 *
 * @example
 * import { Runner } from "@openclaw/sdk/node";
 * const client = Runner.layer({ repo: ".", config: {} });
 */
export class Runner extends Context.Tag("@openclaw/sdk/Runner")<Runner, SharedRunner>() {
  /** Starts a Gateway for each run, and stops it afterwards. */
  static provider(options: RunnerOptions): EnvironmentProvider {
    return provider(options);
  }

  /** Starts one Gateway for as long as the scope, for any number of runs. */
  static share(options: RunnerOptions): Effect.Effect<SharedRunner, RunnerError, Scope.Scope> {
    return share(options);
  }

  /** A shared runner and a client of its Gateway, for a job that has no other Gateway. */
  static layer(
    options: RunnerOptions,
    client: Pick<OpenClawOptions, "scopes" | "raw" | "retention"> = {},
  ): Layer.Layer<Runner | OpenClawServices, RunnerError | ConnectError> {
    return Layer.unwrapScoped(
      Effect.map(share(options), (runner) =>
        layerClient({ ...client, ...runner.gateway }).pipe(
          Layer.provide([layerNodeTransport, Layer.fresh(DeviceStore.layerMemory)]),
          Layer.merge(Layer.succeed(Runner, runner)),
        ),
      ),
    );
  }
}
