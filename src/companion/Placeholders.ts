import { lstatSync, mkdirSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/**
 * A sandbox can make a path read-only only if it exists. So a protected path that is missing gets an empty stand-in, for
 * as long as any command needs it. The library would do that too, but it makes a file where a folder belongs, and keeps
 * its stand-ins until no sandbox at all is running.
 */
export class Placeholders {
  readonly #users = new Map<string, number>();

  /** Makes sure that these exist. Gives the function that takes the stand-ins away again. */
  hold(files: ReadonlyArray<string>, folders: ReadonlyArray<string>): () => void {
    const held: Array<string> = [];
    const ensure = (path: string, isFolder: boolean): void => {
      if (!this.#users.has(path) && lstatSync(path, { throwIfNoEntry: false })) return;
      ensure(dirname(path), true);
      if (isFolder) mkdirSync(path, { recursive: true });
      else writeFileSync(path, "", { flag: "a" });
      this.#users.set(path, (this.#users.get(path) ?? 0) + 1);
      held.unshift(path);
    };
    const release = (): void => held.splice(0).forEach((path) => void this.release(path));
    try {
      for (const file of files) ensure(file, false);
      for (const folder of folders) ensure(folder, true);
    } catch (error) {
      release();
      throw error;
    }
    return release;
  }

  private release(path: string): void {
    const users = (this.#users.get(path) ?? 1) - 1;
    if (users > 0) return void this.#users.set(path, users);
    this.#users.delete(path);
    try {
      const stats = lstatSync(path);
      if (stats.isDirectory()) rmdirSync(path);
      else if (stats.size === 0) rmSync(path);
    } catch {
      // It is gone, or the owner has put something into it meanwhile.
    }
  }
}
