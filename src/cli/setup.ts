import { chownSync, existsSync, readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { platformProblem } from "../companion/platforms.js";
import { pluginId } from "../companion/protocol.js";
import { clearedRecords } from "../companion/records.js";
import { coreToolTraits } from "../domain/coreTools.js";
import {
  companionEntry,
  companionFiles,
  companionSource,
  isCompanionFolder,
  type PluginSettings,
  withCompanion,
} from "../node/companionFiles.js";
import { type ConfigChange, valueAt } from "../node/gatewayConfig.js";
import { gatewaySettings, withSettings } from "../node/gatewaySettings.js";
import { NodeOpenClaw } from "../node/NodeOpenClaw.js";
import { ask, notAgreed } from "./ask.js";
import { changesBetween, describeChange } from "./config/changes.js";
import { install, uninstall } from "./config/install.js";
import { applyConfig, localGateway, onDisk, requireWritable, stateDirOf } from "./localGateway.js";
import { readReceipt, receiptFile, writeReceipt } from "./receipt.js";

export interface SetupOptions {
  /** Names of the app's tools to list in the companion's manifest. */
  readonly tools: ReadonlyArray<string>;
  readonly yes: boolean;
  /** Declines every setting that affects the whole Gateway. */
  readonly keepSettings: boolean;
}

const asOwner = Effect.provide(
  NodeOpenClaw.layerConfigWith({ scopes: ["admin"], appName: "openclaw-sdk setup" }),
);

/** It reads no config, so the settings are those that a Gateway on its defaults lacks. */
export const printPatch = (keepSettings: boolean): Effect.Effect<number> =>
  Effect.suspend(() => {
    const plugins = {
      enabled: true,
      load: { paths: [companionSource()] },
      entries: { [pluginId]: companionEntry },
    };
    const patch = keepSettings ? { plugins } : withSettings({ plugins });
    return Effect.as(Console.log(JSON.stringify(patch, null, 2)), 0);
  });

const removeCopies = (installDir: string, except?: string): void => {
  for (const name of existsSync(installDir) ? readdirSync(installDir) : []) {
    const path = join(installDir, name);
    if (isCompanionFolder(path) && path !== except) rmSync(path, { recursive: true, force: true });
  }
};

const isUnfitName = (name: string): boolean =>
  !/^[a-z][a-z0-9_-]{0,63}$/.test(name) || /^app_\d+$|^tool_call$/.test(name) || !!coreToolTraits(name);

/** Asks about each setting of the whole Gateway that the config lacks. */
const chooseSettings = Effect.fnUntraced(function* (config: unknown, { yes, keepSettings }: SetupOptions) {
  const agreed: Array<ConfigChange> = [];
  const declined: Array<string> = [];
  for (const { why, changes } of gatewaySettings) {
    const lacking = changes(config);
    if (lacking.length === 0) continue;
    const steps = lacking.map(describeChange);
    if (!keepSettings && (yield* ask(`\n${why}\nFor the whole Gateway, this will:`, steps, yes)))
      agreed.push(...lacking);
    else declined.push(`Not done: ${steps.join(", ")}. ${why}`);
  }
  return { agreed, declined };
});

export const setup = (options: SetupOptions): Effect.Effect<number, Error> =>
  Effect.gen(function* () {
    const unfit = options.tools.find(isUnfitName);
    if (unfit !== undefined)
      return yield* Effect.fail(
        new Error(
          `"${unfit}" cannot be listed: a name is in lower case, and not that of one of the Gateway's tools. An app's tool of any name works without --tool.`,
        ),
      );
    const unsupported = platformProblem(process.platform);
    if (unsupported)
      return yield* Effect.fail(new Error(`The companion cannot be installed: ${unsupported}.`));
    const gateway = yield* localGateway;
    const { config, files, installDir } = gateway;
    const receipt = yield* onDisk(() => readReceipt(installDir));
    const tools = [...new Set([...receipt.tools, ...options.tools])].sort();
    const companion = companionFiles(tools);
    const folder = join(installDir, `companion-${companion.digest}`);
    const plugins = (valueAt(config, "plugins") ?? {}) as PluginSettings;
    const changes = changesBetween(plugins, withCompanion(plugins, folder), ["plugins"]);
    const isNewCopy = !existsSync(folder);
    const isCurrent = changes.length === 0 && !isNewCopy;

    const steps = [
      `copy the companion to ${folder}`,
      ...changes.map(describeChange),
      "store the text of the apps' sessions as typed, even `password=…`. Known formats of keys stay masked",
      "reload the Gateway's plugins, which stops the runs that an older companion holds",
    ];
    const mayInstall = isCurrent || (yield* ask("This will:", steps, options.yes));
    // Without a terminal, the settings are still printed, to show all that --yes would agree to.
    if (!mayInstall && process.stdin.isTTY) return yield* Effect.fail(notAgreed());
    const { agreed, declined } = yield* chooseSettings(config, options);
    const unasked = declined.length > 0 && !options.keepSettings && !process.stdin.isTTY;
    if (!mayInstall || unasked) return yield* Effect.fail(notAgreed());

    if (isCurrent && agreed.length === 0) yield* Console.log("Nothing to change.");
    else {
      yield* requireWritable(gateway);
      yield* onDisk(() => {
        const next = install(files, { ...receipt, tools }, [...changes, ...agreed]);
        if (!isCurrent) companion.writeTo(folder);
        // The receipt comes first, so that `--remove` can undo a setup that was cut short.
        writeReceipt(installDir, next);
        // The companion keeps its records here too, so under `sudo` the folder must still be the Gateway's user's.
        const { uid, gid } = statSync(dirname(installDir));
        if (process.getuid?.() === 0) chownSync(installDir, uid, gid);
      });
    }
    const takeBack = onDisk(() => {
      if (!files.isUnsaved) return;
      if (isNewCopy) rmSync(folder, { recursive: true, force: true });
      writeReceipt(installDir, receipt);
    });
    yield* Effect.tapError(applyConfig(gateway, "installed"), () => takeBack);
    yield* onDisk(() => removeCopies(installDir, folder));
    yield* Console.log([...declined, "The companion is installed."].join("\n"));
    return 0;
  }).pipe(asOwner);

export const remove = (yes: boolean): Effect.Effect<number, Error> =>
  Effect.gen(function* () {
    const gateway = yield* localGateway;
    const { connection, files, installDir } = gateway;
    const steps = yield* onDisk(() => uninstall(files, readReceipt(installDir)));
    if (files.edited.length > 0) {
      yield* requireWritable(gateway);
      const stop = "stop the runs that the companion holds, and guard their sessions again";
      if (!(yield* ask("This will:", [...steps, stop], yes))) return yield* Effect.fail(notAgreed());
    }
    yield* applyConfig(gateway, "removed");
    // These are the sessions whose mode the companion had no chance to put back, as after a crash.
    const cleared = clearedRecords(yield* stateDirOf(gateway));
    for (const { sessionKey: key } of cleared.all) {
      const { session } = yield* connection.call("sessions.describe", { key });
      if (session && !session.permissionMode)
        yield* connection.call("sessions.patch", { key, permissionMode: "guarded" }, { scope: "admin" });
      cleared.remove(key);
    }
    yield* onDisk(() => {
      removeCopies(installDir);
      rmSync(receiptFile(installDir), { force: true });
      if (existsSync(installDir) && readdirSync(installDir).length === 0) rmdirSync(installDir);
    });
    yield* Console.log("The companion is not installed.");
    return 0;
  }).pipe(asOwner);
