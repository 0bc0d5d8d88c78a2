import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SessionRecord } from "./Host.js";
import { pluginId } from "./protocol.js";

/** One JSON file for each session, in a folder under the Gateway's state. */
export class Records<Value extends { readonly sessionKey: string }> {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  read(sessionKey: string): Value | undefined {
    const file = this.fileOf(sessionKey);
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
  }

  get all(): ReadonlyArray<Value> {
    const names = existsSync(this.#folder)
      ? readdirSync(this.#folder).filter((name) => name.endsWith(".json"))
      : [];
    return names.map((name) => JSON.parse(readFileSync(join(this.#folder, name), "utf8")));
  }

  write(value: Value): void {
    const file = this.fileOf(value.sessionKey);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(`${file}.new`, JSON.stringify(value), { flush: true });
    renameSync(`${file}.new`, file);
  }

  remove(sessionKey: string): void {
    rmSync(this.fileOf(sessionKey), { force: true });
  }

  private fileOf(sessionKey: string): string {
    return join(this.#folder, `${createHash("sha256").update(sessionKey).digest("hex")}.json`);
  }
}

export const sessionRecords = (stateDir: string): Records<SessionRecord> =>
  new Records(join(stateDir, pluginId, "sessions"));

/** The sessions whose mode is to be put back. */
export const clearedRecords = (
  stateDir: string,
): Records<{ readonly version: 1; readonly sessionKey: string }> =>
  new Records(join(stateDir, pluginId, "cleared"));
