import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdir, open, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { companionFiles, type PluginSettings, withCompanion } from "../companionFiles.js";
import { childProcess, exec } from "./exec.js";

/**
 * Runs the Gateway until its input closes, which also happens when this process is killed. The Gateway is then
 * asked to stop, because only that ends the commands that it started, and is killed if it takes too long.
 */
const supervisor = `
home=$1; shift
exec 3<&0
"$@" </dev/null 3<&- &
gateway=$!
(read -r _ <&3; kill -TERM "$gateway"; sleep 15; kill -KILL "$gateway") &
wait "$gateway"
rm -rf "$home"
kill -KILL 0`;

const longestLogBytes = 1024 * 1024;

export interface GatewaySettings {
  readonly command: ReadonlyArray<string>;
  readonly home: string;
  readonly workspace: string;
  readonly config: Readonly<Record<string, unknown>>;
  readonly env: Readonly<Record<string, string | undefined>>;
}

export interface GatewayProcess {
  readonly url: string;
  readonly token: string;
  /** Runs the `openclaw` program on this Gateway's state. */
  readonly cli: (args: ReadonlyArray<string>) => Effect.Effect<Buffer, Error>;
  /** Gives an effect that reads the last megabyte of what the Gateway prints from now on. */
  readonly markLog: Effect.Effect<Effect.Effect<string>>;
}

export const attempt = <A>(action: () => Promise<A>): Effect.Effect<A, Error> =>
  Effect.tryPromise({ try: action, catch: (error) => error as Error });

/** The caller's configuration, on loopback and without what a short-lived Gateway has no use for. */
const configure = ({ config, home, workspace }: GatewaySettings, port: number, token: string): object => {
  const given = config as {
    gateway?: object;
    agents?: { defaults?: object };
    tools?: { codeMode?: boolean | string | object };
    plugins?: PluginSettings;
  };
  const { codeMode = "auto" } = given.tools ?? {};
  return {
    update: { checkOnStart: false },
    discovery: { mdns: { mode: "off" } },
    ...config,
    tools: {
      sessions: { visibility: "tree" },
      ...given.tools,
      // The SDK refuses Code Mode on the default executor, where a model's JavaScript could go round the handler.
      codeMode: { executor: "quickjs", ...(typeof codeMode === "object" ? codeMode : { enabled: codeMode }) },
    },
    plugins: withCompanion(given.plugins ?? {}, join(home, "companion")),
    logging: { file: join(home, "openclaw.log") },
    gateway: {
      controlUi: { enabled: false },
      ...given.gateway,
      mode: "local",
      bind: "loopback",
      port,
      auth: { mode: "token", token },
    },
    agents: {
      ...given.agents,
      defaults: { skipBootstrap: true, heartbeat: { every: "0m" }, ...given.agents?.defaults, workspace },
    },
  };
};

/** Starts a Gateway in `home`. When the scope closes or this process dies, it stops and `home` is removed. */
export const startGateway = (settings: GatewaySettings): Effect.Effect<GatewayProcess, Error, Scope.Scope> =>
  Effect.gen(function* () {
    const { command, home } = settings;
    const state = join(home, ".openclaw");
    const [port, token] = [
      yield* attempt(async () => (await import("get-port")).default({ host: "127.0.0.1" })),
      randomBytes(24).toString("hex"),
    ];
    const env = {
      PATH: process.env.PATH,
      ...settings.env,
      HOME: home,
      OPENCLAW_STATE_DIR: state,
      OPENCLAW_NO_AUTO_UPDATE: "1",
      OPENCLAW_NO_RESPAWN: "1",
      OPENCLAW_SKIP_CHANNELS: "1",
    };
    const log = yield* Effect.acquireRelease(
      attempt(async () => {
        await mkdir(state, { recursive: true, mode: 0o700 });
        companionFiles([]).writeTo(join(home, "companion"));
        await writeFile(join(state, "openclaw.json"), JSON.stringify(configure(settings, port, token)));
        // An open file stays readable after `home` has gone.
        return open(join(home, "output.log"), "a+");
      }),
      (file) => Effect.promise(() => file.close().then(() => rm(home, { recursive: true, force: true }))),
    );
    const markLog = Effect.promise(async () => {
      const mark = (await log.stat()).size;
      return Effect.promise(async () => {
        const { size } = await log.stat();
        const buffer = Buffer.alloc(Math.min(size - mark, longestLogBytes));
        await log.read(buffer, 0, buffer.length, size - buffer.length);
        return buffer.toString();
      });
    });
    const wholeLog = yield* markLog;
    const cli: GatewayProcess["cli"] = (args) => exec([...command, ...args], { cwd: home, env });
    yield* Effect.mapError(
      cli(["--version"]),
      ({ message }) => new Error(`${message} Install OpenClaw, or name its program in the command option.`),
    );

    const { spawn } = yield* childProcess;
    const { exited } = yield* Effect.acquireRelease(
      Effect.sync(() => {
        const args = ["-c", supervisor, "openclaw-runner", home, ...command, "gateway"];
        const child = spawn("/bin/sh", args, {
          cwd: home,
          env,
          stdio: ["pipe", log.fd, log.fd],
          detached: true,
        });
        const ended = once(child, "exit");
        return { child, exited: Effect.ignore(attempt(() => ended)) };
      }),
      ({ child, exited }) =>
        Effect.andThen(
          Effect.sync(() => child.stdin?.destroy()),
          exited,
        ),
    );
    const ready = Effect.tryPromise((signal) => fetch(`http://127.0.0.1:${port}/readyz`, { signal })).pipe(
      Effect.filterOrFail((response) => response.ok),
      Effect.delay("250 millis"),
      Effect.eventually,
    );
    const started = yield* Effect.raceFirst(
      Effect.as(ready, true),
      Effect.as(Effect.timeoutOption(exited, "5 minutes"), false),
    ).pipe(Effect.interruptible);
    if (started) return { url: `ws://127.0.0.1:${port}`, token, cli, markLog };
    return yield* Effect.fail(new Error(`Its Gateway did not start:\n${(yield* wholeLog).slice(-2000)}`));
  });
