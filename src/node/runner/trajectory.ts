import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { CollectedArtifact } from "../../environments/EnvironmentProvider.js";
import { attempt } from "../exec.js";
import type { GatewayProcess } from "../local/gatewayProcess.js";

/** A session's trajectory, as one JSON object of the exported files by name. Only the Gateway's own program has it. */
export const exportTrajectory = (
  gateway: GatewayProcess,
  sessionKey: string,
  redact: (text: string) => string,
): Effect.Effect<CollectedArtifact, Error> =>
  Effect.acquireUseRelease(
    attempt(() => mkdtemp(join(tmpdir(), "openclaw-trajectory-"))),
    (folder) =>
      Effect.gen(function* () {
        yield* gateway.cli([
          "sessions",
          "export-trajectory",
          "--session-key",
          sessionKey,
          "--workspace",
          folder,
          "--output",
          "run",
        ]);
        const exported = join(folder, ".openclaw", "trajectory-exports", "run");
        const files = yield* Effect.forEach(yield* attempt(() => readdir(exported)), (name) =>
          attempt(async () => [name, redact(await readFile(join(exported, name), "utf8"))]),
        );
        const content = JSON.stringify(Object.fromEntries(files));
        return {
          type: "trajectory",
          title: "trajectory.json",
          mimeType: "application/json",
          content,
        } as const;
      }),
    (folder) => Effect.promise(() => rm(folder, { recursive: true, force: true })),
  );
