import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { ArtifactSummary } from "../domain/Artifact.js";
import { type GatewayError, type NotFound, Unsupported } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { RunRef } from "../domain/RunResult.js";
import type { MemoryArtifactStore, StoredArtifact } from "../environments/ArtifactStore.js";
import { keptArtifacts } from "../environments/keptArtifacts.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { notFound } from "../gateway/notFound.js";
import {
  type ArtifactUrl,
  artifactUrl,
  type DownloadError,
  downloadArtifact,
  getArtifact,
  listArtifacts,
  streamArtifact,
} from "../resources/artifacts.js";
import type { Engine } from "../runs/Engine.js";

/** An artifact, with all of its bytes. */
export interface ArtifactDownload {
  readonly artifact: ArtifactSummary;
  readonly bytes: Uint8Array;
}

/** How to download an artifact. */
export interface DownloadOptions {
  /** In a text artifact, masks the secrets that the SDK was given. A patch may then no longer apply. */
  readonly redact?: boolean | undefined;
}

/** Something that a run made. Its calls need `artifacts.read`. */
export interface Artifact extends ArtifactSummary {
  download(options?: DownloadOptions): Effect.Effect<ArtifactDownload, DownloadError>;
  /** Its bytes, without holding them all. */
  stream(): Stream.Stream<Uint8Array, DownloadError>;
  /** A short-lived link that needs no credential. One that an environment collected has none. */
  url(): Effect.Effect<ArtifactUrl, DownloadError>;
}

/** The artifacts of one run. */
export interface RunArtifacts {
  list(): Effect.Effect<ReadonlyArray<Artifact>, GatewayError>;
  get(artifactId: string): Effect.Effect<Artifact, GatewayError | NotFound>;
}

const decodeId = decodeInput(Name, "artifactId");
const decodeOptions = decodeInput(Schema.Struct({ redact: Schema.optional(Schema.Boolean) }), "options");
const isText = ({ mimeType = "" }: ArtifactSummary): boolean => /^text\/|json|xml|yaml/.test(mimeType);

const downloader =
  (
    artifact: ArtifactSummary,
    read: Effect.Effect<Uint8Array, DownloadError>,
    mask: (text: string) => string,
  ) =>
  (options: DownloadOptions = {}): Effect.Effect<ArtifactDownload, DownloadError> =>
    Effect.zipWith(decodeOptions(options), read, ({ redact }, bytes) => {
      if (!redact || !isText(artifact)) return { artifact, bytes };
      const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
      const masked = mask(text);
      return { artifact, bytes: masked === text ? bytes : new TextEncoder().encode(masked) };
    });

const onGateway = (connection: ConnectionService, ref: RunRef, artifact: ArtifactSummary): Artifact => ({
  ...artifact,
  download: downloader(artifact, downloadArtifact(connection, ref, artifact.id), connection.redactContent),
  stream: () => streamArtifact(connection, ref, artifact.id),
  url: () => artifactUrl(connection, ref, artifact.id),
});

const withoutLink = (
  summary: ArtifactSummary,
  read: Effect.Effect<Uint8Array, GatewayError>,
  redact: (text: string) => string,
): Artifact => {
  const message = "The SDK collected this artifact, so it has no link. Download it instead.";
  return {
    ...summary,
    download: downloader(summary, read, redact),
    stream: () => Stream.fromEffect(read),
    url: () => Effect.fail(new Unsupported({ feature: "artifacts.url", message })),
  };
};

const collected = ({ summary, bytes, redact }: StoredArtifact): Artifact =>
  withoutLink(
    summary,
    Effect.sync(() => bytes.slice()),
    redact,
  );

/** What the run's Gateway lists, and what its environment collected. */
export const runArtifacts = (engine: Engine, store: MemoryArtifactStore, ref: RunRef): RunArtifacts => {
  const site = engine.registry.siteOf(ref.runId);
  const { connection } = site;
  const gatewayIsGone = (): boolean => site !== engine.site && connection.status().state === "failed";
  const stored = Effect.gen(function* () {
    yield* connection.requireScope("artifacts.read");
    const own = store.list(ref.runId);
    if (own.length > 0 || gatewayIsGone() || !(yield* site.capabilities("artifacts.read")).companion)
      return own.map(collected);
    const kept = yield* keptArtifacts(connection, ref);
    return kept.map(({ summary, read }) => withoutLink(summary, read, connection.redactContent));
  });
  return {
    list: () =>
      Effect.gen(function* () {
        const own = yield* stored;
        const listed = gatewayIsGone() ? [] : yield* listArtifacts(connection, ref);
        const others = listed.filter(({ id }) => !own.some((one) => one.id === id));
        return [...others.map((one) => onGateway(connection, ref, one)), ...own];
      }),
    get: (artifactId) =>
      Effect.gen(function* () {
        const id = yield* decodeId(artifactId);
        const own = (yield* stored).find((one) => one.id === id);
        if (own) return own;
        if (gatewayIsGone())
          return yield* notFound("artifact", id, "What was collected is kept for an hour.");
        return onGateway(connection, ref, yield* getArtifact(connection, ref, id));
      }),
  };
};
