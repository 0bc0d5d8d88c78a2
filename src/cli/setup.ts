import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline/promises";
import { isDeepStrictEqual } from "node:util";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { OpenClawCore } from "../Core.js";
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
import { NodeOpenClaw } from "../node/NodeOpenClaw.js";
import { hasCompanion } from "../resources/companion.js";

/** What `setup` keeps for its next run. */
interface Receipt {
  readonly version: 1;
  readonly tools: ReadonlyArray<string>;
  /** The settings from before, if all plugins were off. */
  readonly whenOff?: PluginSettings | undefined;
}

const asOwner = Effect.provide(
  NodeOpenClaw.layerConfigWith({ scopes: ["admin"], appName: "openclaw-sdk setup" }),
);
const refuse = (message: string): Effect.Effect<never, Error> => Effect.fail(new Error(message));
const onDisk = <A>(action: () => A): Effect.Effect<A, Error> =>
  Effect.try({ try: action, catch: (error) => error as Error });

export const printPatch = Effect.suspend(() => {
  const plugins = {
    enabled: true,
    load: { paths: [companionSource()] },
    entries: { [pluginId]: companionEntry },
  };
  return Effect.as(Console.log(JSON.stringify({ plugins }, null, 2)), 0);
});

const readGateway = Effect.gen(function* () {
  const { connection } = yield* OpenClawCore;
  const reply = yield* connection.call("config.get", {});
  if (
    !/^(127\.|localhost$|\[::1\]$)/.test(new URL(connection.url).hostname) ||
    !reply.path ||
    !existsSync(reply.path)
  )
    return yield* refuse(
      "The Gateway's files are not on this machine. Run this on its host, or apply the patch from `openclaw-sdk setup --print` there.",
    );
  const stateDir = dirname(reply.path);
  const receiptFile = join(stateDir, pluginId, "setup.json");
  const receipt: Receipt = yield* onDisk(() =>
    existsSync(receiptFile) ? JSON.parse(readFileSync(receiptFile, "utf8")) : { version: 1, tools: [] },
  );
  // As the owner wrote it, without the Gateway's defaults.
  const plugins = (reply as { parsed?: { plugins?: PluginSettings } }).parsed?.plugins ?? {};
  return { connection, stateDir, receiptFile, receipt, plugins, hash: reply.hash };
});

/** Each setting that differs, by its path under `plugins`. `null` removes one. */
const changesBetween = (
  before: PluginSettings,
  after: PluginSettings,
): ReadonlyArray<readonly [ReadonlyArray<string>, unknown]> => {
  const read = (settings: unknown, path: ReadonlyArray<string>): unknown =>
    path.reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], settings) ?? null;
  return [["enabled"], ["allow"], ["deny"], ["slots", "memory"], ["load", "paths"], ["entries", pluginId]]
    .filter((path) => !isDeepStrictEqual(read(before, path), read(after, path)))
    .map((path) => [path, read(after, path)]);
};

const confirm = (lines: ReadonlyArray<string>, yes: boolean): Effect.Effect<void, Error> =>
  Effect.gen(function* () {
    yield* Console.log(`This will:\n${lines.map((line) => `  ${line}`).join("\n")}`);
    if (yes) return;
    if (!process.stdin.isTTY)
      return yield* refuse("Nothing was changed: there is no terminal to ask at. Pass --yes.");
    const terminal = createInterface({ input: process.stdin, output: process.stdout });
    const answer = yield* Effect.promise(() =>
      terminal
        .question("Go on? [y/N] ")
        .catch(() => "")
        .finally(() => terminal.close()),
    );
    if (!/^y(es)?$/i.test(answer.trim())) return yield* refuse("Nothing was changed.");
  });

const describe = ([path, value]: readonly [ReadonlyArray<string>, unknown]): string =>
  value === null
    ? `remove plugins.${path.join(".")}`
    : `set plugins.${path.join(".")} to ${JSON.stringify(value)}`;

/** Saves the changes, and waits until the companion is there or gone. */
const apply = (
  { connection, hash }: Effect.Effect.Success<typeof readGateway>,
  changes: ReturnType<typeof changesBetween>,
  wanted: boolean,
) =>
  Effect.gen(function* () {
    const plugins = Object.fromEntries(
      changes.map(([[first, second], value]) => [first, second ? { [second]: value } : value]),
    );
    const replacePaths = ["plugins.allow", "plugins.deny", "plugins.load.paths"];
    const params = { raw: JSON.stringify({ plugins }), baseHash: hash, replacePaths };
    if (changes.length > 0)
      yield* connection
        .request({
          method: "config.patch",
          spec: undefined,
          params,
          repeatable: false,
          options: { admin: true, timeoutMs: 180_000 },
        })
        .pipe(
          // A Gateway that restarts for the change may not reply.
          Effect.catchTag("OutcomeUnknown", () => Effect.void),
        );
    const isDone = Effect.zipWith(
      hasCompanion(connection),
      connection.call("config.get", {}),
      (has, config) => has === wanted && config.configRevisionHash === config.appliedConfigHash,
    );
    yield* Effect.repeat(isDone, { schedule: Schedule.spaced("500 millis"), until: (done) => done }).pipe(
      Effect.timeoutFail({
        duration: "90 seconds",
        onTimeout: () =>
          new Error(
            "The settings are saved, but not in force. Restart the Gateway, and run `openclaw-sdk doctor`.",
          ),
      }),
    );
  });

const removeFolders = (
  paths: ReadonlyArray<string> | null | undefined,
  stateDir: string,
  except?: string,
): void => {
  for (const path of paths ?? [])
    if (dirname(path) === join(stateDir, pluginId) && path !== except)
      rmSync(path, { recursive: true, force: true });
};

export const setup = (names: ReadonlyArray<string>, yes: boolean) =>
  Effect.gen(function* () {
    const unfit = names.find(
      (name) =>
        !/^[a-z][a-z0-9_-]{0,63}$/.test(name) || /^app_\d+$|^tool_call$/.test(name) || coreToolTraits(name),
    );
    if (unfit !== undefined)
      return yield* refuse(
        `"${unfit}" cannot be listed: a name is in lower case, and not that of one of the Gateway's tools. An app's tool of any name works without --tool.`,
      );
    const gateway = yield* readGateway;
    const { plugins, receipt, stateDir } = gateway;
    const tools = [...new Set([...receipt.tools, ...names])].sort();
    const files = companionFiles(tools);
    const folder = join(stateDir, pluginId, `companion-${files.digest}`);
    const changes = changesBetween(plugins, withCompanion(plugins, folder));
    if (changes.length > 0 || !existsSync(folder)) {
      yield* confirm(
        [
          `copy the companion to ${folder}`,
          ...changes.map(describe),
          "reload the Gateway's plugins, which stops the runs that an older companion holds",
        ],
        yes,
      );
      const { enabled, allow, slots } = plugins;
      const whenOff =
        enabled === false
          ? { enabled, allow: allow ?? null, slots: { memory: slots?.memory ?? null } }
          : receipt.whenOff;
      yield* onDisk(() => {
        files.writeTo(folder);
        writeFileSync(gateway.receiptFile, JSON.stringify({ version: 1, tools, whenOff } satisfies Receipt));
      });
    } else yield* Console.log("Nothing to change.");
    yield* apply(gateway, changes, true);
    yield* onDisk(() => removeFolders(plugins.load?.paths, stateDir, folder));
    yield* Console.log("The companion is installed.");
    return 0;
  }).pipe(asOwner);

export const remove = (yes: boolean) =>
  Effect.gen(function* () {
    const gateway = yield* readGateway;
    const { connection, plugins, receipt, stateDir } = gateway;
    const paths = plugins.load?.paths?.filter((path) => !isCompanionFolder(path));
    const others = plugins.allow?.filter((id) => id !== pluginId);
    const changes = changesBetween(plugins, {
      ...plugins,
      // An empty list would let every plugin in.
      ...(others?.length ? { allow: others } : receipt.whenOff),
      load: { paths: paths?.length ? paths : null },
      entries: {},
    });
    if (changes.length > 0)
      yield* confirm(
        [...changes.map(describe), "stop the runs that the companion holds, and guard their sessions again"],
        yes,
      );
    yield* apply(gateway, changes, false);
    // Those that it had no chance to put back, as after a crash.
    const cleared = clearedRecords(stateDir);
    for (const { sessionKey: key } of cleared.all) {
      const { session } = yield* connection.call("sessions.describe", { key });
      if (session && !session.permissionMode)
        yield* connection.call("sessions.patch", { key, permissionMode: "guarded" }, { scope: "admin" });
      cleared.remove(key);
    }
    yield* onDisk(() => {
      removeFolders(plugins.load?.paths, stateDir);
      rmSync(gateway.receiptFile, { force: true });
    });
    yield* Console.log("The companion is not installed.");
    return 0;
  }).pipe(asOwner);
