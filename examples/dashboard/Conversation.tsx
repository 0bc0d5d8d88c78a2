import { type SessionState, useSession } from "@openclaw/sdk/react";
import { useEffect, useRef } from "react";
import { ExchangeView } from "./ExchangeView.js";
import { useAction, useDraft } from "./hooks.js";
import { Artifacts, Changes } from "./Outputs.js";
import { Problem } from "./Problem.js";

function FollowUp({ sessionKey, session: { send, active } }: { sessionKey: string; session: SessionState }) {
  const [draft, setDraft] = useDraft(sessionKey);
  const { run, waiting, disabled, error } = useAction();
  return (
    <form
      className="follow-up"
      onSubmit={(event) => {
        event.preventDefault();
        run(() => send(draft).then(() => setDraft("")));
      }}
    >
      <Problem error={error} />
      <div className="row">
        <textarea
          className="wide"
          aria-label="Follow-up"
          rows={2}
          required
          value={draft}
          placeholder={active ? "Add to what the agent is doing" : "Follow up"}
          onChange={({ target }) => setDraft(target.value)}
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) =>
            key === "Enter" && (ctrlKey || metaKey) && currentTarget.form?.requestSubmit()
          }
        />
        <button type="submit" className="primary" disabled={disabled}>
          {waiting ? "Waiting…" : active ? "Steer" : "Send"}
        </button>
      </div>
    </form>
  );
}

export function Conversation({ sessionKey }: { sessionKey: string }) {
  const session = useSession(sessionKey);
  const { exchanges, active, loading, missing, error, hasMore, loadMore, cancel } = session;
  const action = useAction();
  const latest = active ?? exchanges.at(-1);
  const status = latest?.status ?? "pending";
  const progress = `${latest?.runId} ${status} ${latest?.toolCalls.filter((call) => call.status !== "running").length}`;
  const end = useRef<HTMLDivElement>(null);
  const count = latest?.items.length;
  // biome-ignore lint/correctness/useExhaustiveDependencies: it scrolls when something new begins.
  useEffect(() => void end.current?.scrollIntoView({ block: "nearest" }), [latest?.runId, count]);

  if (missing)
    return (
      <p className="notice" role="alert">
        The Gateway no longer has this conversation.
      </p>
    );
  return (
    <>
      <header>
        <span className={`badge ${status}`} role="status" aria-label="Run status">
          {loading ? "loading" : status.replace("_", " ")}
        </span>
        {active && (
          <button type="button" disabled={action.disabled} onClick={() => action.run(cancel)}>
            Cancel run
          </button>
        )}
      </header>
      <div className="columns">
        <section aria-label="Transcript">
          {hasMore && (
            <button type="button" disabled={action.disabled} onClick={() => action.run(loadMore)}>
              Show earlier
            </button>
          )}
          {exchanges.map((exchange) => (
            <ExchangeView key={exchange.runId} exchange={exchange} />
          ))}
          <Problem error={(active || hasMore ? action.error : undefined) ?? error} />
          <div ref={end} className="end" />
          <FollowUp sessionKey={sessionKey} session={session} />
        </section>
        <div className="outputs">
          <Changes sessionKey={sessionKey} progress={progress} />
          <Artifacts
            sessionKey={sessionKey}
            runIds={exchanges.filter(({ artifacts }) => artifacts.length > 0).map(({ runId }) => runId)}
            progress={progress}
          />
        </div>
      </div>
    </>
  );
}
