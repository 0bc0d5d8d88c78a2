import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { OpenClawCore } from "../Core.js";
import { pluginId } from "../companion/protocol.js";
import type { GatewayError } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { valueAt } from "../node/gatewayConfig.js";
import type { ConfigGetResult } from "../protocol/generated/types.js";
import { hasCompanion } from "../resources/companion.js";
import { ConfigFiles } from "./config/ConfigFiles.js";

/** A Gateway whose files are on this machine. */
export interface LocalGateway {
  readonly connection: ConnectionService;
  /** The config as the owner wrote it, with its includes and without the Gateway's defaults. */
  readonly config: unknown;
  readonly revision: ConfigGetResult["configRevisionHash"];
  readonly files: ConfigFiles;
  /** Holds the companion's code and the receipt. It is beside the config file. */
  readonly installDir: string;
}

export const onDisk = <A>(action: () => A): Effect.Effect<A, Error> =>
  Effect.try({ try: action, catch: (error) => error as Error });
const refuse = (message: string): Effect.Effect<never, Error> => Effect.fail(new Error(message));

/** What the Gateway finds wrong with its config files, if anything. */
const faultsIn = (reply: ConfigGetResult): string | undefined =>
  valueAt(reply, "valid") === false
    ? (valueAt(reply, "issues") as ReadonlyArray<{ path: string; message: string }>)
        .map(({ path, message }) => `\n  ${path}: ${message}`)
        .join("")
    : undefined;

export const localGateway: Effect.Effect<LocalGateway, Error | GatewayError, OpenClawCore> = Effect.gen(
  function* () {
    const { connection } = yield* OpenClawCore;
    const reply = yield* connection.call("config.get", {});
    const { path } = reply;
    if (!/^(127\.|localhost$|\[::1\]$)/.test(new URL(connection.url).hostname) || !path || !existsSync(path))
      return yield* refuse(
        "The Gateway's files are not on this machine. Run this on its host, or apply the patch from `openclaw-sdk setup --print` there.",
      );
    const faults = faultsIn(reply);
    if (faults !== undefined) return yield* refuse(`Nothing was changed. First correct ${path}:${faults}`);
    return {
      connection,
      config: valueAt(reply, "sourceConfig"),
      revision: reply.configRevisionHash,
      files: new ConfigFiles(path),
      installDir: join(dirname(path), pluginId),
    };
  },
);

/** The Gateway's state folder, which need not hold its config. It is the folder whose free space the Gateway reports. */
export const stateDirOf = ({ connection }: LocalGateway): Effect.Effect<string, Error> =>
  Effect.flatMap(
    connection.request({ method: "system.info", spec: undefined, params: {}, repeatable: true, options: {} }),
    (reply) => {
      const folder = valueAt(reply, "diskPath");
      return typeof folder === "string"
        ? Effect.succeed(folder)
        : refuse(
            "The Gateway did not name its state folder, so some sessions may be left unguarded. Check that it can read that folder, and run this again.",
          );
    },
  );

/** Fails on a Gateway whose config belongs to a deployment system, as under Nix. */
export const requireWritable = ({ connection }: LocalGateway): Effect.Effect<void, Error> =>
  Effect.flatMap(
    connection.request({
      method: "plugins.list",
      spec: undefined,
      params: {},
      repeatable: true,
      options: {},
    }),
    (reply) =>
      valueAt(reply, "mutationAllowed") === false
        ? refuse(
            "Nothing was changed: this Gateway's config is managed elsewhere (OPENCLAW_CONFIG_READONLY or OPENCLAW_NIX_MODE). Make the change there; `openclaw-sdk setup --print` shows what the companion needs.",
          )
        : Effect.void,
  );

/** Saves the edits, and waits until they are in force, with the companion there or gone. A config that the Gateway rejects is put back. */
export const applyConfig = (
  { connection, config, files, revision }: LocalGateway,
  wanted: "installed" | "removed",
): Effect.Effect<void, Error> =>
  Effect.gen(function* () {
    yield* onDisk(() => files.save());
    const isInForce = Effect.gen(function* () {
      const reply = yield* connection.call("config.get", {});
      const faults = faultsIn(reply);
      if (faults !== undefined) {
        yield* onDisk(() => files.revert());
        return yield* refuse(`The Gateway rejected the change, so your config is back as it was:${faults}`);
      }
      // Until the Gateway notices the new files, it reports on the old ones.
      if (files.edited.length > 0 && reply.configRevisionHash === revision) return false;
      if (reply.configRevisionHash === reply.appliedConfigHash)
        return (yield* hasCompanion(connection)) === (wanted === "installed");
      return valueAt(config, "gateway", "reload", "mode") === "off" ? yield* notInForce : false;
    });
    yield* Effect.repeat(isInForce, { schedule: Schedule.spaced("500 millis"), until: (done) => done }).pipe(
      Effect.timeoutTo({ duration: "3 minutes", onSuccess: () => Effect.void, onTimeout: () => notInForce }),
      Effect.flatten,
    );
  });

const notInForce = refuse(
  "The settings are saved, but not in force. Restart the Gateway and run this again. If that does not help, run `openclaw-sdk doctor`.",
);
