import type { Transcript } from "@openclaw/sdk/promise";
import { useRun } from "@openclaw/sdk/react";
import { useState } from "react";
import type { Entry } from "./history.js";
import { Artifacts, Changes } from "./Outputs.js";
import { Requests } from "./Requests.js";

export function RunPage({ entry: { prompt, ...ref } }: { entry: Entry }) {
  const { items, toolCalls, status, result, usage, error, cancel } = useRun(ref);
  const [failure, setFailure] = useState<Error>();
  const problem = failure ?? error ?? (status === "cancelled" ? undefined : result?.error);
  const progress = toolCalls.filter((call) => call.status !== "running").length + (result ? 1 : 0);

  return (
    <>
      <header>
        <h2>{prompt}</h2>
        {usage?.totalTokens !== undefined && <span className="quiet">{usage.totalTokens} tokens</span>}
        {usage?.costUsd !== undefined && <span className="quiet">${usage.costUsd.toFixed(4)}</span>}
        <span className={`badge ${status}`} role="status" aria-label="Run status">
          {status.replace("_", " ")}
        </span>
        {!result && (
          <button type="button" onClick={() => cancel().catch(setFailure)}>
            Cancel run
          </button>
        )}
      </header>
      <div className="columns">
        <section aria-label="Transcript">
          {items.map((item) => (
            <Item key={item.id} item={item} />
          ))}
          <Requests run={ref} onFailure={setFailure} />
          {problem && (
            <p className="problem" role="alert">
              {problem.message}
            </p>
          )}
        </section>
        <div className="outputs">
          <Changes run={ref} progress={progress} />
          <Artifacts run={ref} ended={result !== undefined} onFailure={setFailure} />
        </div>
      </div>
    </>
  );
}

function Item({ item }: { item: Transcript["items"][number] }) {
  if (item.kind !== "tool") return <p className={item.kind}>{item.text}</p>;
  // The call inside it is shown by itself.
  if (item.toolName === "tool_call" && item.status !== "failed") return null;
  const { command, path } = (item.args ?? {}) as { command?: unknown; path?: unknown };
  return (
    <details className="tool" open={item.toolName === "exec"}>
      <summary>
        <b>{item.toolName}</b>
        <code>{String(command ?? path ?? "")}</code>
        <span className={`badge ${item.exitCode ? "failed" : item.status}`}>
          {item.exitCode ? `exit ${item.exitCode}` : item.status}
        </span>
      </summary>
      {item.output && <pre>{item.output}</pre>}
    </details>
  );
}
