import { createHash, randomUUID } from "node:crypto";
import { link, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type { InvalidInput } from "../domain/errors.js";
import { decodeInput, invalid, Name } from "../domain/input.js";
import { DeviceStore, type DeviceStoreService } from "../gateway/DeviceStore.js";
import { deviceFromIdentity, generateIdentity } from "../gateway/identity.js";

const version = 1;

const DeviceFile = Schema.Struct({ version: Schema.Literal(version), identity: Schema.String });
const TokenFile = Schema.Struct({
  version: Schema.Literal(version),
  token: Schema.NonEmptyString,
  scopes: Schema.Array(Schema.String),
});

/** The folder for this user's device key when no `stateDir` is given. */
export const defaultStateDir = (): string =>
  join(
    process.env.XDG_STATE_HOME || process.env.LOCALAPPDATA || join(homedir(), ".local", "state"),
    "openclaw-sdk",
  );

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;

const onDisk = <A>(verb: string, path: string, action: () => Promise<A>): Effect.Effect<A, InvalidInput> =>
  Effect.tryPromise({
    try: action,
    catch: (error) =>
      invalid(
        "stateDir",
        `cannot ${verb} ${path} (${codeOf(error)}). Choose a folder that this user can write to`,
      ),
  });

const damaged = (path: string): InvalidInput =>
  invalid(
    "stateDir",
    `${path} is damaged, or from a newer version of this SDK. Restore it, or remove it and pair again`,
  );

const read = <A>(path: string, schema: Schema.Schema<A>): Effect.Effect<A | undefined, InvalidInput> =>
  onDisk("read", path, () =>
    readFile(path, "utf8").catch((error) =>
      codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR" ? undefined : Promise.reject(error),
    ),
  ).pipe(
    Effect.flatMap((text) =>
      text === undefined
        ? Effect.succeed(undefined)
        : Effect.mapError(Schema.decode(Schema.parseJson(schema))(text.trim()), () => damaged(path)),
    ),
  );

/** The file appears whole or not at all: it is written under another name, which `publish` then moves or links. */
const write = (path: string, content: object, publish: (draft: string, path: string) => Promise<void>) =>
  onDisk("write", path, async () => {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const draft = `${path}.${randomUUID()}.tmp`;
    try {
      await writeFile(draft, `${JSON.stringify({ version, ...content }, null, 2)}\n`, {
        mode: 0o600,
        flush: true,
      });
      await publish(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
  }).pipe(Effect.uninterruptible);

/** A link never replaces a file, so of several processes that start at once, the first one's key wins. */
const unlessPresent = (draft: string, path: string): Promise<void> =>
  link(draft, path).catch((error) => (codeOf(error) === "EEXIST" ? undefined : Promise.reject(error)));

const storeIn = (folder: string): DeviceStoreService => {
  const devicePath = join(folder, "device.json");
  const tokenPath = (key: string) =>
    join(folder, "tokens", `${createHash("sha256").update(key).digest("hex").slice(0, 32)}.json`);

  return {
    device: Effect.gen(function* () {
      let file = yield* read(devicePath, DeviceFile);
      if (!file) {
        yield* write(devicePath, { identity: Redacted.value(generateIdentity()) }, unlessPresent);
        file = yield* read(devicePath, DeviceFile);
      }
      return yield* Effect.mapError(deviceFromIdentity(file?.identity ?? ""), () => damaged(devicePath));
    }),
    loadToken: (key) =>
      Effect.map(
        read(tokenPath(key), TokenFile),
        (file) => file && { token: file.token, scopes: file.scopes },
      ),
    saveToken: (key, token) => write(tokenPath(key), { for: key, ...token }, rename),
  };
};

/** A path as people type it, which may be relative or start with `~`. */
export const absolutePath = (path: string): string => resolve(path.replace(/^~(?=$|[\\/])/, homedir));

const decodeFolder = decodeInput(Name, "stateDir");

/** Keeps the device key and its tokens in a folder, in files that only their owner can read. */
export const layerStateDir = (stateDir?: string | undefined): Layer.Layer<DeviceStore, InvalidInput> =>
  Layer.effect(
    DeviceStore,
    Effect.suspend(() => decodeFolder(stateDir ?? defaultStateDir())).pipe(
      Effect.map((folder) => storeIn(absolutePath(folder))),
    ),
  );
