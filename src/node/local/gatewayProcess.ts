// A private Gateway in a child process. `NodeOpenClaw.layerLocal` and the runner both start theirs here.
import { randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import { platformProblem } from "../../companion/platforms.js";
import { makeSecrets } from "../../gateway/secrets.js";
import { companionFiles } from "../companionFiles.js";
import { attempt, exec } from "../exec.js";
import { ownConfig } from "./config.js";
import { type Command, findProgram } from "./program.js";
import { supervise } from "./supervisor.js";
import type { BoundConfig } from "./variables.js";

const longestLogBytes = 1024 * 1024;

export interface GatewaySettings extends BoundConfig {
  readonly command: typeof Command.Type | undefined;
  /** A folder for this start alone, which holds the config and the companion. It is removed afterwards. */
  readonly home: string;
  /** Where the Gateway keeps its sessions. By default that is in `home`. */
  readonly state?: string | undefined;
  /** The lock file of `holdFolder`, if other processes may want the same state. */
  readonly lock?: string | undefined;
  /** Further folders that a sandboxed command must not read. */
  readonly hidden: ReadonlyArray<string>;
}

export interface GatewayProcess {
  readonly url: string;
  readonly token: string;
  /** Runs the `openclaw` program on this Gateway's state. */
  readonly cli: (args: ReadonlyArray<string>) => Effect.Effect<Buffer, Error>;
  /** Gives an effect that reads the last megabyte of what the Gateway prints from now on. */
  readonly markLog: Effect.Effect<Effect.Effect<string>>;
}

const markIn = (log: FileHandle): GatewayProcess["markLog"] =>
  Effect.promise(async () => {
    const mark = (await log.stat()).size;
    return Effect.promise(async () => {
      const { size } = await log.stat();
      const buffer = Buffer.alloc(Math.min(size - mark, longestLogBytes));
      await log.read(buffer, 0, buffer.length, size - buffer.length);
      return buffer.toString();
    });
  });

const untilReady = (port: number): Effect.Effect<unknown> =>
  Effect.tryPromise((signal) => fetch(`http://127.0.0.1:${port}/readyz`, { signal })).pipe(
    Effect.filterOrFail((response) => response.ok),
    Effect.delay("250 millis"),
    Effect.eventually,
  );

const restarts = Schedule.union(Schedule.exponential("1 second"), Schedule.spaced("1 minute"));

/** Starts a Gateway, and starts it again if it crashes. It stops when the scope closes or this process dies. */
export const startGateway = (settings: GatewaySettings): Effect.Effect<GatewayProcess, Error, Scope.Scope> =>
  Effect.gen(function* () {
    const unsupported = platformProblem(process.platform);
    if (unsupported) return yield* Effect.fail(new Error(`It needs the companion, and ${unsupported}.`));
    const { home, state = join(home, ".openclaw"), hidden } = settings;
    const [companion, configFile] = [join(home, "companion"), join(home, "openclaw.json")];
    const port = yield* attempt(async () => (await import("get-port")).default({ host: "127.0.0.1" }));
    const token = randomBytes(24).toString("hex");
    const env = {
      PATH: process.env.PATH,
      ...settings.env,
      HOME: home,
      OPENCLAW_STATE_DIR: state,
      OPENCLAW_CONFIG_PATH: configFile,
      OPENCLAW_SDK_PRIVATE_DIRS: [homedir(), ...hidden].join(delimiter),
      OPENCLAW_NO_AUTO_UPDATE: "1",
      OPENCLAW_NO_RESPAWN: "1",
      OPENCLAW_SKIP_CHANNELS: "1",
    };
    const log = yield* Effect.acquireRelease(
      attempt(async () => {
        for (const folder of [home, state]) await mkdir(folder, { recursive: true, mode: 0o700 });
        companionFiles([]).writeTo(companion);
        const config = ownConfig(settings.config, { state, companion, port, token });
        await writeFile(configFile, JSON.stringify(config), { mode: 0o600 });
        // An open file stays readable after `home` has gone.
        return open(join(home, "output.log"), "a+");
      }),
      (file) => Effect.promise(() => file.close().then(() => rm(home, { recursive: true, force: true }))),
    );
    const { redact } = makeSecrets([token, ...settings.secrets]);
    const lastWords = Effect.map(yield* markIn(log), (text) => redact(text).slice(-2000));
    const command = yield* findProgram(settings.command, env);
    const launch = supervise({ command, home, lock: settings.lock, env, output: log.fd });

    const exited = yield* launch;
    const started = yield* Effect.raceFirst(
      Effect.as(untilReady(port), true),
      Effect.as(Effect.timeoutOption(exited, "5 minutes"), false),
    ).pipe(Effect.interruptible);
    if (!started) return yield* Effect.fail(new Error(`The Gateway did not start:\n${yield* lastWords}`));

    // It comes back at the same address, so its clients reconnect as they would to any Gateway.
    const restart = Effect.flatMap(lastWords, (words) =>
      Effect.logWarning(`The Gateway stopped by itself, and is starting again:\n${words}`),
    ).pipe(Effect.andThen(Effect.scoped(Effect.flatten(launch))));
    yield* Effect.forkScoped(Effect.interruptible(Effect.andThen(exited, Effect.repeat(restart, restarts))));

    return {
      url: `ws://127.0.0.1:${port}`,
      token,
      cli: (args) => exec([...command, ...args], { cwd: home, env }),
      markLog: markIn(log),
    };
  });
