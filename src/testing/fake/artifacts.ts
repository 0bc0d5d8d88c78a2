import * as Encoding from "effect/Encoding";
import type { MethodHandlers } from "./MethodHandlers.js";
import { invalid } from "./state/RefusedCall.js";
import type { Run } from "./state/Run.js";
import type { Artifact, Attachment } from "./state/records.js";
import type { Row } from "./state/rows.js";
import { findSession } from "./state/Session.js";
import type { World } from "./state/World.js";

const TICKET_MS = 5 * 60_000;

export function addArtifact(
  { world, session, id: runId }: Run,
  attachment: Attachment,
  messageSeq: number,
): Artifact {
  const id =
    attachment.mode === "url" ? `artifact_managed_media_${world.newId()}` : `artifact_${world.next()}`;
  const artifact = { ...attachment, id, sessionKey: session.key, runId, messageSeq };
  session.artifacts.push(artifact);
  return artifact;
}

/** Attaches the reply's files to its stored row. Live events never show them. */
export function deliver(run: Run, row: Row): void {
  const blocks = run.reply.attachments.map((attachment) => {
    const { id: artifactId, name: label, mimeType, bytes } = addArtifact(run, attachment, row.__openclaw.seq);
    return {
      type: "attachment",
      attachment: { artifactId, kind: "document", label, mimeType, sizeBytes: bytes.length },
    };
  });
  if (blocks.length === 0) return;
  Object.assign(row, { content: [...row.content, ...blocks] });
  run.session.changed({ phase: "message" });
}

/** The artifact behind a download URL's path and query, while that is valid. */
export function redeem(world: World, path: string): Artifact | undefined {
  const download = world.downloads.get(path);
  const valid = download && download.expiresAt > world.now() && download.client?.state !== "closed";
  return valid ? download.artifact : undefined;
}

const summaryOf = ({ id, name, mimeType, bytes, sessionKey, runId, messageSeq, mode }: Artifact): object => ({
  id,
  type: /^(?:image|audio|video)(?=\/)/.exec(mimeType)?.[0] ?? "file",
  title: name,
  mimeType,
  sizeBytes: bytes.length,
  sessionKey,
  runId,
  messageSeq,
  source: "session-transcript",
  download: { mode },
});

interface Query {
  readonly sessionKey?: string | undefined;
  readonly runId?: string | undefined;
  readonly taskId?: string | undefined;
  readonly agentId?: string | undefined;
}

export function artifactHandlers(world: World): MethodHandlers {
  function inScope({ sessionKey, runId, taskId, agentId }: Query): Array<Artifact> {
    if (!(sessionKey ?? runId ?? taskId)) {
      throw invalid("artifacts require one of sessionKey, runId, or taskId", {
        type: "artifact_query_unsupported",
      });
    }
    // A run id leads to its session only while the run is active.
    const key =
      sessionKey ??
      world.runs.get(runId ?? "")?.session.key ??
      world.tasks.get(taskId ?? "")?.summary.sessionKey;
    if (!key) throw invalid("no session found for artifact query", { type: "artifact_scope_not_found" });
    const all = taskId ? [] : (findSession(world, key, agentId)?.artifacts ?? []);
    return all.filter((artifact) => (runId ?? artifact.runId) === artifact.runId);
  }
  function find({ artifactId, ...query }: Query & { readonly artifactId: string }): Artifact {
    const artifact = inScope(query).find(({ id }) => id === artifactId);
    if (!artifact) throw invalid("artifact not found", { type: "artifact_not_found", artifactId });
    return artifact;
  }

  return {
    "artifacts.list": (query) => ({ artifacts: inScope(query).map(summaryOf) }),

    "artifacts.get": (query) => ({ artifact: summaryOf(find(query)) }),

    "artifacts.download": (query, caller) => {
      const artifact = find(query);
      const inline = artifact.mode === "bytes";
      const wantsUrl = !inline || ("transport" in query && query.transport === "http");
      // In memory there is no HTTP server for a URL to point at.
      if (!wantsUrl || !caller.socket.servesHttp) {
        return {
          artifact: summaryOf(artifact),
          encoding: "base64",
          data: Encoding.encodeBase64(artifact.bytes),
        };
      }
      const url = `/api/chat/media/outgoing/${artifact.id}/full?mediaTicket=${crypto.randomUUID()}`;
      const expiresAt = world.now() + TICKET_MS;
      world.downloads.set(url, { artifact, expiresAt, client: inline ? caller : undefined });
      return { artifact: summaryOf(artifact), url, expiresAt: new Date(expiresAt).toISOString() };
    },
  };
}
