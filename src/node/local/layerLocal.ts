import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { type ConnectError, EnvironmentFailed, type InvalidInput } from "../../domain/errors.js";
import { decodeInput, Name } from "../../domain/input.js";
import { DeviceStore } from "../../gateway/DeviceStore.js";
import { resolveOptions } from "../../gateway/options.js";
import { defaultScopes } from "../../gateway/scopes.js";
import { layerClient, type OpenClawOptions, type OpenClawServices } from "../../OpenClaw.js";
import { attempt } from "../exec.js";
import { type GatewayConfig, merged, valueAt } from "../gatewayConfig.js";
import { absolutePath, layerStateDir } from "../stateDir.js";
import { layerNodeTransport } from "../transport.js";
import { variable } from "../variable.js";
import { startGateway } from "./gatewayProcess.js";
import { holdFolder, lockIn } from "./lock.js";
import type { LocalOptions } from "./options.js";
import { Command } from "./program.js";
import { bindVariables, hostVariables, privateVariables } from "./variables.js";

const Model = Name.pipe(
  Schema.pattern(/^[\w.-]+\/\S+$/, {
    message: () => 'expected a provider and a model, such as "anthropic/claude-opus-5"',
  }),
);
const checkedByClient = Schema.optional(Schema.Unknown);

const decodeOptions = decodeInput(
  Schema.Struct({
    model: Model,
    stateDir: Schema.optional(Name),
    config: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
    command: Schema.optional(Command),
    scopes: checkedByClient,
    raw: checkedByClient,
    retention: checkedByClient,
    isolation: checkedByClient,
    maxWorkingRuns: checkedByClient,
  }),
  "options",
);

/** The config's model may be one name, or a primary one with fallbacks, which are kept. */
const withModel = (config: GatewayConfig, primary: string): GatewayConfig =>
  merged(config, { agents: { defaults: { model: { primary } } } });

const readVariables = (
  config: GatewayConfig,
): Effect.Effect<Record<string, string | undefined>, InvalidInput> =>
  Effect.all(Object.fromEntries(privateVariables(config).map((name) => [name, variable(name)])));

const makeHome = Effect.acquireRelease(
  attempt(async () => realpath(await mkdtemp(join(tmpdir(), "openclaw-local-")))),
  (home) => Effect.promise(() => rm(home, { recursive: true, force: true })),
);

/** The device is kept, since sessions belong to it. Its token is not, as each start has another address. */
const deviceIn = (folder: string): Layer.Layer<DeviceStore, InvalidInput> =>
  Effect.flatMap(DeviceStore, ({ device }) => device).pipe(
    Effect.provide(layerStateDir(folder)),
    Effect.map(DeviceStore.layerDevice),
    Layer.unwrapEffect,
  );

/** The Gateway has another home and working folder than this process, so it gets the whole path. */
const workspaceIn = (config: GatewayConfig): unknown => {
  const path = valueAt(config, "agents", "defaults", "workspace");
  return typeof path === "string" && !path.startsWith("${") ? absolutePath(path) : path;
};

const failed = ({ message }: Error): EnvironmentFailed =>
  new EnvironmentFailed({ provider: "local", message: `The local Gateway could not be started. ${message}` });

export const layerLocal = (
  options: LocalOptions,
): Layer.Layer<OpenClawServices, ConnectError | EnvironmentFailed> =>
  Layer.unwrapScoped(
    Effect.gen(function* () {
      const { model, stateDir, config: given = {}, command, ...rest } = yield* decodeOptions(options);
      const asked = rest as Partial<OpenClawOptions>;
      // The Gateway is the app's own, so a run may work in any of the app's folders.
      const client = { ...asked, scopes: asked.scopes ?? [...defaultScopes, "environment.write" as const] };
      // A mistake in these should not cost the wait for a Gateway.
      yield* resolveOptions({ url: "ws://127.0.0.1", scopes: client.scopes, raw: client.raw });
      const wanted = withModel(given, model);
      const values = {
        ...Object.fromEntries(hostVariables.map((name) => [name, process.env[name]])),
        ...(yield* readVariables(wanted)),
      };
      const bound = yield* bindVariables(wanted, values, (name) => `Set the variable ${name}`);

      const kept = stateDir === undefined ? undefined : yield* holdFolder(absolutePath(stateDir));
      const home = yield* Effect.mapError(makeHome, failed);
      const folder = kept ?? home;
      const workspace = workspaceIn(bound.config) ?? join(folder, "workspace");
      const { url, token } = yield* Effect.mapError(
        startGateway({
          ...bound,
          config: merged(bound.config, { agents: { defaults: { workspace } } }),
          command,
          home,
          state: join(folder, "gateway"),
          lock: kept && lockIn(kept),
          hidden: [folder],
        }),
        failed,
      );
      return Layer.provide(layerClient({ ...client, url, token: Redacted.make(token) }), [
        layerNodeTransport,
        deviceIn(folder),
      ]);
    }),
  );
