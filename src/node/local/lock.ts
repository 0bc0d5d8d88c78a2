// The lock is a file that its holder keeps touching. The usual library for that installs signal handlers, which end an
// app in the middle of its own graceful shutdown.
import { mkdir, readFile, realpath, rm, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { InvalidInput } from "../../domain/errors.js";
import { invalid } from "../../domain/input.js";
import { attempt } from "../exec.js";

/** The lock of a holder that was killed lapses after this long. */
const staleMs = 5000;

export const lockIn = (folder: string): string => join(folder, "gateway.lock");

/** Waits long enough for a lock to lapse, and for as long as the supervisor says that the holder's Gateway is stopping. */
const untilFree = (lock: string): Schedule.Schedule<number> =>
  Schedule.whileOutputEffect(Schedule.spaced("500 millis"), (tries) =>
    Effect.promise(async () => tries < 14 || (await readFile(lock, "utf8").catch(() => "gone")) !== ""),
  );

const isHeld = (error: NodeJS.ErrnoException): boolean => error.code === "EEXIST" && error.syscall === "open";

const take = async (lock: string): Promise<void> => {
  const held = await stat(lock).catch(() => undefined);
  if (held && Date.now() - held.mtimeMs > staleMs) await rm(lock, { force: true });
  await writeFile(lock, "", { flag: "wx" });
};

/**
 * Makes the folder, holds it for the scope, and gives its real path. This only gives a second process its answer in
 * seconds. What protects the state is the Gateway's own lock, whose refusal comes late and names other causes.
 */
export const holdFolder = (folder: string): Effect.Effect<string, InvalidInput, Scope.Scope> =>
  Effect.gen(function* () {
    const lock = lockIn(folder);
    yield* attempt(() => mkdir(folder, { recursive: true, mode: 0o700 }));
    yield* Effect.acquireRelease(
      attempt(() => take(lock)),
      () => Effect.ignore(attempt(() => rm(lock))),
    ).pipe(Effect.retry({ while: isHeld, schedule: untilFree(lock) }));
    const renew = Effect.ignore(attempt(() => utimes(lock, new Date(), new Date())));
    yield* Effect.forkScoped(Effect.interruptible(Effect.schedule(renew, Schedule.spaced("1 second"))));
    return yield* attempt(() => realpath(folder));
  }).pipe(
    Effect.mapError((error: NodeJS.ErrnoException) =>
      invalid(
        "stateDir",
        isHeld(error)
          ? `another local Gateway is using ${folder}. Stop the process that started it, or choose another folder. Several processes can share a Gateway that runs on its own, through NodeOpenClaw.layer or OpenClaw.connect`
          : `cannot use ${folder} (${error.code}). Choose a folder that this user can write to`,
      ),
    ),
  );
