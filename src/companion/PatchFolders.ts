import { createHash } from "node:crypto";
import { createReadStream, existsSync, rmSync } from "node:fs";
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Checkout, findCheckout, writePatch } from "./gitPatch.js";
import { KeyedQueue } from "./KeyedQueue.js";
import type { Patches, PatchSummary } from "./patchProtocol.js";

/** As long as the Gateway keeps a worktree's snapshot. */
const keptMs = 30 * 86_400_000;
const pieceBytes = 3 * 1024 * 1024;
const checkoutFile = "checkout.json";

/** A run's file. It has no patch until the first is made. */
interface RunFile {
  readonly patch?: PatchSummary;
}

const hashOf = (text: string): string => createHash("sha256").update(text).digest("hex");

const readJson = async <Value>(file: string): Promise<Value | undefined> =>
  existsSync(file) ? JSON.parse(await readFile(file, "utf8")) : undefined;

async function writeJson(file: string, value: object): Promise<void> {
  await writeFile(`${file}.new`, JSON.stringify({ version: 1, ...value }));
  await rename(`${file}.new`, file);
}

/** Keeps the patches of each worktree's session in a folder, so that any process can get them after the run. */
export class PatchFolders implements Patches {
  readonly #root: string;
  readonly #worktreeOf: (sessionKey: string) => string;
  readonly #busy = new KeyedQueue();

  constructor(root: string, worktreeOf: (sessionKey: string) => string) {
    this.#root = root;
    this.#worktreeOf = worktreeOf;
  }

  readonly startPatch: Patches["startPatch"] = ({ sessionKey, runId, isNewWorktree }) =>
    this.inTurn(sessionKey, async (folder) => {
      if (isNewWorktree) {
        const checkout = await findCheckout(this.#worktreeOf(sessionKey));
        await mkdir(folder, { recursive: true, mode: 0o700 });
        if ((await readJson<Checkout>(join(folder, checkoutFile)))?.root !== checkout.root)
          await writeJson(join(folder, checkoutFile), checkout);
      }
      const started = existsSync(join(folder, checkoutFile));
      if (started) await writeJson(join(folder, `${hashOf(runId)}.run`), {});
      return { started };
    });

  readonly patch: Patches["patch"] = ({ sessionKey, runId }) => this.update(sessionKey, runId, false);

  readonly finishPatch: Patches["finishPatch"] = ({ sessionKey, runId }) =>
    this.update(sessionKey, runId, true);

  readonly readPatch: Patches["readPatch"] = async ({ sessionKey, digest, offset }) => {
    const file = join(this.#root, hashOf(sessionKey), `${digest}.patch`);
    if (!/^[0-9a-f]{64}$/.test(digest) || !existsSync(file)) throw new Error("that patch has been replaced");
    const piece = await buffer(createReadStream(file, { start: offset, end: offset + pieceBytes - 1 }));
    return { data: piece.toString("base64") };
  };

  forget(sessionKey: string): void {
    rmSync(join(this.#root, hashOf(sessionKey)), { recursive: true, force: true });
  }

  /** Removes old patches. A worktree's first commit is remembered for as long as its session exists. */
  async prune(): Promise<void> {
    for (const session of existsSync(this.#root) ? await readdir(this.#root) : [])
      for (const name of await readdir(join(this.#root, session))) {
        const path = join(this.#root, session, name);
        if (name !== checkoutFile && (await stat(path)).mtimeMs < Date.now() - keptMs)
          await rm(path, { recursive: true, force: true });
      }
  }

  private update(sessionKey: string, runId: string, final: boolean): Promise<RunFile> {
    return this.inTurn(sessionKey, async (folder) => {
      const file = join(folder, `${hashOf(runId)}.run`);
      const [run, checkout] = [
        await readJson<RunFile>(file),
        await readJson<Checkout>(join(folder, checkoutFile)),
      ];
      if (run?.patch?.final) return { patch: run.patch };
      if (run === undefined || checkout === undefined || !existsSync(checkout.root)) return {};
      const scratch = await mkdtemp(join(folder, "git-"));
      try {
        const made = join(scratch, "patch");
        const found = await writePatch(checkout, scratch, made);
        // Each run has a file of its own, so that a later look can replace it.
        const hash = createHash("sha256").update(runId);
        for await (const piece of createReadStream(made)) hash.update(piece);
        const digest = hash.digest("hex");
        const patch = { ...found, digest, sizeBytes: (await stat(made)).size, madeAt: Date.now(), final };
        await rename(made, join(folder, `${digest}.patch`));
        await writeJson(file, { patch });
        if (run.patch && run.patch.digest !== digest)
          await rm(join(folder, `${run.patch.digest}.patch`), { force: true });
        return { patch };
      } finally {
        await rm(scratch, { recursive: true, force: true });
      }
    });
  }

  /** One step at a time for each session, and each looks at the worktree afresh. */
  private inTurn<A>(sessionKey: string, step: (folder: string) => Promise<A>): Promise<A> {
    return this.#busy.run(sessionKey, () => step(join(this.#root, hashOf(sessionKey))));
  }
}
