import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { OpenClawCore } from "../Core.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import { noRun } from "../gateway/notFound.js";
import type { ArtifactUrl, DownloadError } from "../resources/artifacts.js";
import { readTurn } from "../runs/reading.js";
import { wasAccepted } from "../runs/record/turns.js";
import { type Artifact, type ArtifactDownload, type DownloadOptions, runArtifacts } from "./Artifact.js";

/** The run that made an artifact. A `RunRef` fits. */
export interface ArtifactQuery {
  readonly runId: string;
  /** Needed only for another process's run in a session of its choosing. */
  readonly sessionKey?: string | undefined;
}

/** What runs made, during the run and after it. Every call needs `artifacts.read`. */
export interface ArtifactsService {
  list(query: ArtifactQuery): Effect.Effect<ReadonlyArray<Artifact>, GatewayError | NotFound>;
  get(artifactId: string, query: ArtifactQuery): Effect.Effect<Artifact, GatewayError | NotFound>;
  download(
    artifactId: string,
    query: ArtifactQuery & DownloadOptions,
  ): Effect.Effect<ArtifactDownload, DownloadError>;
  /** The bytes, without holding them all. */
  stream(artifactId: string, query: ArtifactQuery): Stream.Stream<Uint8Array, DownloadError>;
  /** A short-lived link that needs no credential. */
  url(artifactId: string, query: ArtifactQuery): Effect.Effect<ArtifactUrl, DownloadError>;
}

const decodeQuery = decodeInput(Schema.Struct({ runId: Name, sessionKey: Schema.optional(Name) }), "query");

const make = Effect.gen(function* () {
  const { connection, engine, store } = yield* OpenClawCore;

  const ofRun = (query: ArtifactQuery) =>
    Effect.gen(function* () {
      const { runId, sessionKey } = yield* decodeQuery(query);
      yield* connection.requireScope("artifacts.read");
      const ref = yield* engine.locate(sessionKey === undefined ? runId : { runId, sessionKey });
      // The Gateway lists nothing for a run that it never had, and a key is taken on trust.
      if (
        sessionKey !== undefined &&
        !engine.registry.records.some((record) => record.ref.runId === ref.runId)
      ) {
        const turn = yield* readTurn(connection, ref.sessionKey, ref.runId, "artifacts.read");
        if (!wasAccepted(turn)) return yield* noRun(runId);
      }
      return runArtifacts(engine, store, ref);
    });
  const get: ArtifactsService["get"] = (id, query) => Effect.flatMap(ofRun(query), (run) => run.get(id));

  return Artifacts.of({
    list: (query) => Effect.flatMap(ofRun(query), (run) => run.list()),
    get,
    download: (id, query) => {
      const { redact, ...run } = { ...query };
      return Effect.flatMap(get(id, run), (artifact) => artifact.download({ redact }));
    },
    stream: (id, query) => Stream.flatMap(get(id, query), (artifact) => artifact.stream()),
    url: (id, query) => Effect.flatMap(get(id, query), (artifact) => artifact.url()),
  });
});

/**
 * The `artifacts` namespace.
 *
 * @example
 * import { Artifacts } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Artifacts, (artifacts) => artifacts.list({ runId: "run-1" }));
 */
export class Artifacts extends Context.Tag("@openclaw/sdk/Artifacts")<Artifacts, ArtifactsService>() {
  static readonly layer: Layer.Layer<Artifacts, never, OpenClawCore> = Layer.effect(Artifacts, make);
}
