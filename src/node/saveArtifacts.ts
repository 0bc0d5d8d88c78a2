import { mkdir, writeFile } from "node:fs/promises";
import { join, parse } from "node:path";
import * as Effect from "effect/Effect";
import { invalid } from "../domain/input.js";
import type { DownloadError } from "../resources/artifacts.js";
import type { Artifact, DownloadOptions } from "../services/Artifact.js";

/** The agent chooses the title, so only a plain, visible name of modest length is taken from it. */
const fileName = ({ title = "", type }: Artifact): string => {
  const last = title.split(/[\\/]/).at(-1) ?? "";
  const plain = last.replace(/[\p{Cc}\p{Cf}<>:"|?*]/gu, "_").replace(/^[.\s-]+|[.\s]+$/g, "");
  return [...plain].slice(-60).join("") || type;
};

/** `wx` neither replaces a file nor follows a link. */
async function writeNew(folder: string, fileName: string, bytes: Uint8Array): Promise<string> {
  await mkdir(folder, { recursive: true });
  const { name, ext } = parse(fileName);
  for (let copy = 1; ; copy++) {
    const path = join(folder, copy === 1 ? fileName : `${name}-${copy}${ext}`);
    try {
      await writeFile(path, bytes, { flag: "wx" });
      return path;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }
}

/** Writes artifacts into a folder, each under a new name inside it, and gives their paths in the same order. */
export const saveArtifacts = (
  artifacts: Iterable<Artifact>,
  folder: string,
  options?: DownloadOptions,
): Effect.Effect<ReadonlyArray<string>, DownloadError> =>
  Effect.forEach(artifacts, (artifact) =>
    Effect.flatMap(artifact.download(options), ({ bytes }) =>
      Effect.tryPromise({
        try: () => writeNew(folder, fileName(artifact), bytes),
        catch: (error) =>
          invalid("folder", `cannot write in ${folder} (${(error as NodeJS.ErrnoException).code})`),
      }),
    ),
  );
