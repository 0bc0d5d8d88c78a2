import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils";
import * as Effect from "effect/Effect";
import type { ArtifactSummary } from "../domain/Artifact.js";
import { present } from "../domain/values.js";
import { downloadArtifact } from "../resources/artifacts.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { MemoryArtifactStore } from "./ArtifactStore.js";
import type { CollectedArtifact } from "./EnvironmentProvider.js";

export const jsonArtifact = (
  type: CollectedArtifact["type"],
  title: string,
  value: unknown,
): CollectedArtifact => ({
  type,
  title,
  mimeType: "application/json",
  content: JSON.stringify(value, null, 2),
});

/** It is the same in every process. */
export const collectedId = (
  runId: string,
  { type, title }: Pick<CollectedArtifact, "type" | "title">,
): string => `${type}_${bytesToHex(sha256(`${runId}/${title}`)).slice(0, 16)}`;

/** It outlasts the run, so it holds nothing else of it. */
const redactor =
  ({ secrets, site: { connection } }: ActiveRun) =>
  (text: string): string =>
    secrets.redactContent(connection.redactContent(text));

/** What has been collected of one run. Each new or changed artifact is stored, then told. */
export class Collection {
  private readonly told = new Map<string, { readonly summary: ArtifactSummary; readonly digest: string }>();

  constructor(
    private readonly run: ActiveRun,
    private readonly store: MemoryArtifactStore,
  ) {}

  get maxBytes(): number {
    return this.store.maxBytes;
  }

  get summaries(): ReadonlyArray<ArtifactSummary> {
    return [...this.told.values()].map(({ summary }) => summary);
  }

  add({ type, title, mimeType, content, omittedFiles }: CollectedArtifact): Effect.Effect<void, Error> {
    return Effect.gen(this, function* () {
      const { runId, sessionId } = this.run.subject;
      const id = collectedId(runId, { type, title });
      const bytes = typeof content === "string" ? utf8ToBytes(content) : content;
      const digest = `${bytesToHex(sha256(bytes))}${omittedFiles ?? ""}`;
      const earlier = this.told.get(id);
      if (earlier?.digest === digest) return;
      const createdAt = earlier?.summary.createdAt ?? new Date(this.store.now()).toISOString();
      const about = { id, type, createdAt, runId, sessionId, title, mimeType, omittedFiles };
      const summary = yield* this.keep(present({ ...about, sizeBytes: bytes.length }), bytes);
      this.told.set(id, { summary, digest });
      this.run.story.tell(earlier ? "artifact.updated" : "artifact.created", summary);
    });
  }

  /** Copies an artifact that has been told from a Gateway that will be gone. */
  rescue(summary: ArtifactSummary): Effect.Effect<void, Error> {
    return Effect.flatMap(downloadArtifact(this.run.site.connection, this.run.ref, summary.id), (bytes) =>
      Effect.asVoid(this.keep(summary, bytes)),
    );
  }

  private keep(summary: ArtifactSummary, bytes: Uint8Array): Effect.Effect<ArtifactSummary, Error> {
    const { run, store } = this;
    const stored = store.put(run.ref.runId, { summary, bytes, redact: redactor(run) });
    const problem = `${summary.title} (${bytes.length} bytes) does not fit. Raise retention.maxArtifactBytes.`;
    return stored ? Effect.succeed(stored) : Effect.fail(new Error(problem));
  }
}
