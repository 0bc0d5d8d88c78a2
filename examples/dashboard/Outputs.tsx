import { type Artifact, type Client, ConnectionFailed } from "@openclaw/sdk/promise";
import { useConnection, useOpenClaw } from "@openclaw/sdk/react";
import { useEffect, useState } from "react";
import { useAction } from "./hooks.js";
import { Problem } from "./Problem.js";

/** Reads something now, and again whenever `key` changes or the connection is back. */
function useReading<A>(key: string, read: (client: Client) => Promise<A>): { value?: A; error?: Error } {
  const client = useOpenClaw();
  const connected = useConnection().state === "connected";
  const [state, setState] = useState<{ value?: A; error?: Error }>({});
  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` stands for what `read` depends on.
  useEffect(() => {
    let wanted = true;
    if (client && connected)
      read(client)
        .then(
          (value) => ({ value }),
          (error) => ({ error }),
        )
        .then((next) => wanted && setState(next));
    return () => {
      wanted = false;
    };
  }, [client, connected, key]);
  return state;
}

const lineClasses: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };

/** The session's own diff, which unlike a collected patch is still there after a reload. */
export function Changes({ sessionKey, progress }: { sessionKey: string; progress: string }) {
  const { value, error } = useReading(`${sessionKey} ${progress}`, (client) =>
    client.gateway.call("sessions.diff", { sessionKey }),
  );
  return (
    <section aria-label="Changes">
      <h3>Changes</h3>
      {!value?.files.length && (
        <p className="quiet">
          {error ? "The changes could not be read." : value ? "No changes in git." : "Not read yet."}
        </p>
      )}
      {value?.files.map(({ path, patch, additions, deletions }) => (
        <details key={path} className="tool" open>
          <summary>
            <code>{path}</code>
            <span className="quiet">
              +{additions} −{deletions}
            </span>
          </summary>
          <pre className="diff">
            {(patch?.slice(patch.indexOf("@@")).trimEnd() ?? "Binary or too large to show.")
              .split("\n")
              .map((line, at) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: lines have no identity but their place.
                <span key={at} className={lineClasses[line.charAt(0)]}>
                  {line}
                </span>
              ))}
          </pre>
        </details>
      ))}
    </section>
  );
}

async function save(artifact: Artifact) {
  const href = await artifact.download().then(
    ({ bytes }) => URL.createObjectURL(new Blob([bytes.slice()], { type: "application/octet-stream" })),
    // A Gateway lets no other origin's script read its files, but a link to one works.
    async (error) => (error instanceof ConnectionFailed ? (await artifact.url()).url : Promise.reject(error)),
  );
  Object.assign(document.createElement("a"), {
    href,
    download: artifact.title ?? artifact.id,
    target: "_blank",
  }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Artifacts({
  sessionKey,
  runIds,
  progress,
}: {
  sessionKey: string;
  runIds: string[];
  progress: string;
}) {
  const { value, error } = useReading(`${runIds} ${progress}`, async (client) =>
    (await Promise.all(runIds.map((runId) => client.artifacts.list({ runId, sessionKey })))).flat(),
  );
  const download = useAction();
  return (
    <section aria-label="Artifacts">
      <h3>Artifacts</h3>
      {!value?.length && (
        <p className="quiet">
          {error ? "The artifacts could not be read." : value ? "None." : "Not read yet."}
        </p>
      )}
      <Problem error={download.error} />
      {value?.map((artifact) => (
        <div key={artifact.id} className="artifact">
          <code>{artifact.title ?? artifact.id}</code>
          {artifact.sizeBytes !== undefined && <span className="quiet">{artifact.sizeBytes} bytes</span>}
          <button
            type="button"
            aria-label={`Download ${artifact.title}`}
            disabled={download.disabled}
            onClick={() => download.run(() => save(artifact))}
          >
            Download
          </button>
        </div>
      ))}
    </section>
  );
}
