import { concatBytes } from "@noble/hashes/utils";
import * as Chunk from "effect/Chunk";
import * as Effect from "effect/Effect";
import * as Encoding from "effect/Encoding";
import * as Stream from "effect/Stream";
import type { AppScope } from "../domain/AppScope.js";
import type { ArtifactSummary } from "../domain/Artifact.js";
import { type GatewayError, InvalidReply, type NotFound, Unsupported } from "../domain/errors.js";
import type { RunRef } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { unsupportedCode } from "../gateway/unsupported.js";
import type { Result } from "../protocol/methods.js";
import { fetchBytes, httpUrlOf, resolveLink, underPrefix } from "./fetchBytes.js";
import { readHistory } from "./history.js";

type ArtifactRow = Result<"artifacts.get">["artifact"];

/** What fetching an artifact can raise. */
export type DownloadError = GatewayError | NotFound | Unsupported;

/** A link to an artifact's bytes. Whoever holds it can read them. */
export interface ArtifactUrl {
  readonly url: string;
  /** Absent for a link that the Gateway did not issue. */
  readonly expiresAt?: string | undefined;
}

const mediaTypes: ReadonlySet<string> = new Set(["image", "audio", "video"]);

/** The Gateway does not date an artifact, so it takes the time of the message that holds it. */
const summarize = (
  connection: ConnectionService,
  ref: RunRef,
  artifacts: ReadonlyArray<ArtifactRow>,
  scope: AppScope,
): Effect.Effect<ReadonlyArray<ArtifactSummary>, GatewayError> =>
  Effect.gen(function* () {
    if (artifacts.length === 0) return [];
    const first = Math.min(...artifacts.map((artifact) => artifact.messageSeq ?? Number.POSITIVE_INFINITY));
    const { rows, info, sessionId } = yield* readHistory(connection, ref.sessionKey, {
      scope,
      until: (row) => (row.__openclaw?.seq ?? first) <= first,
    });
    return artifacts.map((artifact) => {
      const row = rows.find((row) => (row.__openclaw?.seq ?? 0) >= (artifact.messageSeq ?? 0)) ?? rows.at(-1);
      const createdAt = row?.timestamp ?? row?.__openclaw?.recordTimestampMs ?? info.updatedAt ?? Date.now();
      return present({
        id: artifact.id,
        type: mediaTypes.has(artifact.type) ? "media" : "file",
        createdAt: new Date(createdAt).toISOString(),
        runId: ref.runId,
        sessionId,
        title: artifact.title,
        mimeType: artifact.mimeType,
        sizeBytes: artifact.sizeBytes,
      });
    });
  });

/** The files and media that a run delivered. The Gateway finds an ended run only through its session. */
export const listArtifacts = (
  connection: ConnectionService,
  ref: RunRef,
  scope: AppScope = "artifacts.read",
): Effect.Effect<ReadonlyArray<ArtifactSummary>, GatewayError> =>
  Effect.flatMap(
    connection.call("artifacts.list", { sessionKey: ref.sessionKey, runId: ref.runId }, { scope }),
    ({ artifacts }) => summarize(connection, ref, artifacts, scope),
  );

const orNoArtifact = (id: string) =>
  refusedAs(/^artifact_(scope_)?not_found$/, () =>
    notFound("artifact", id, "artifacts.list({ runId }) gives those of a run."),
  );

export const getArtifact = (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
  artifactId: string,
): Effect.Effect<ArtifactSummary, GatewayError | NotFound> =>
  connection.call("artifacts.get", { sessionKey, runId, artifactId }).pipe(
    orNoArtifact(artifactId),
    Effect.flatMap(({ artifact }) =>
      summarize(connection, { runId, sessionKey }, [artifact], "artifacts.read"),
    ),
    Effect.map(([summary]) => summary as ArtifactSummary),
  );

const lacks = (connection: ConnectionService, feature: string, what: string): Unsupported =>
  new Unsupported({ feature, message: `Gateway ${connection.hello().server.version} ${what}` });

const requestDownload = (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
  artifactId: string,
  transport?: "http",
) =>
  connection.call("artifacts.download", present({ sessionKey, runId, artifactId, transport })).pipe(
    orNoArtifact(artifactId),
    refusedAs(/^artifact_download_unsupported$/, () =>
      lacks(connection, "artifacts.download", "lists this artifact, but cannot give its bytes."),
    ),
  );

/** An artifact's bytes, whether the Gateway gives them in its reply or behind a link. */
export const streamArtifact = (
  connection: ConnectionService,
  ref: RunRef,
  artifactId: string,
): Stream.Stream<Uint8Array, DownloadError> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const { url, data } = yield* requestDownload(connection, ref, artifactId);
      if (url !== undefined)
        return fetchBytes(
          connection,
          yield* resolveLink(underPrefix(url, connection), httpUrlOf(connection)),
        );
      const bytes = data === undefined ? undefined : Encoding.decodeBase64(data);
      if (bytes?._tag === "Right") return Stream.succeed(bytes.right);
      const message = "The Gateway's reply to artifacts.download holds neither a link nor base64 data.";
      return yield* new InvalidReply({ method: "artifacts.download", path: "data", message });
    }),
  );

export const downloadArtifact = (
  connection: ConnectionService,
  ref: RunRef,
  artifactId: string,
): Effect.Effect<Uint8Array, DownloadError> =>
  Effect.map(Stream.runCollect(streamArtifact(connection, ref, artifactId)), (chunks) =>
    concatBytes(...Chunk.toReadonlyArray(chunks)),
  );

export const artifactUrl = (
  connection: ConnectionService,
  ref: RunRef,
  artifactId: string,
): Effect.Effect<ArtifactUrl, DownloadError> =>
  Effect.gen(function* () {
    const noLink = () =>
      lacks(connection, "artifacts.url", "gives no link to this artifact. Download it instead.");
    // An older Gateway refuses `transport` outright, although it has links to delivered files.
    const { url, expiresAt } = yield* requestDownload(connection, ref, artifactId, "http").pipe(
      Effect.catchIf(
        (error) => error._tag === "RequestRefused" && error.code === unsupportedCode,
        () => requestDownload(connection, ref, artifactId),
      ),
    );
    if (url === undefined) return yield* noLink();
    return present({
      url: (yield* resolveLink(underPrefix(url, connection), httpUrlOf(connection))).href,
      expiresAt,
    });
  });
