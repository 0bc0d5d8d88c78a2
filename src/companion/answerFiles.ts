import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type KeptAnswer, keptAnswerMs } from "./generation.js";
import { pluginId } from "./protocol.js";

const unlessMissing = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== "ENOENT") throw error;
};

/** One JSON file for each answer that has a key. No call blocks the Gateway's one thread, as a batch makes many. */
export class AnswerFiles {
  readonly #folder: string;

  constructor(stateDir: string) {
    this.#folder = join(stateDir, pluginId, "answers");
  }

  async read(id: string): Promise<KeptAnswer | undefined> {
    const text = await readFile(this.fileOf(id), "utf8").catch(unlessMissing);
    if (text === undefined) return undefined;
    const answer: KeptAnswer = JSON.parse(text);
    if (answer.version !== 1) throw new Error("a newer companion stored the answer under this key");
    return answer;
  }

  async write(id: string, answer: KeptAnswer): Promise<void> {
    const draft = join(this.#folder, `${randomUUID()}.new`);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    await writeFile(draft, JSON.stringify(answer), { flush: true, mode: 0o600 });
    await rename(draft, this.fileOf(id));
  }

  remove(id: string): Promise<void> {
    return rm(this.fileOf(id), { force: true });
  }

  /** Removes the answers that have been kept long enough, and the drafts that a crash left. */
  async prune(now: number): Promise<void> {
    for (const name of (await readdir(this.#folder).catch(unlessMissing)) ?? []) {
      const file = join(this.#folder, name);
      const facts = await stat(file).catch(unlessMissing);
      if (facts && now - facts.mtimeMs > keptAnswerMs) await rm(file, { force: true });
    }
  }

  /** `checkParams` lets only hexadecimal ids through, so an id cannot name another folder. */
  private fileOf(id: string): string {
    return join(this.#folder, `${id}.json`);
  }
}
