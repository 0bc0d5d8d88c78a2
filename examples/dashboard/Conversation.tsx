import type { SessionState } from "@openclaw/sdk/react";
import { useRef } from "react";
import { ExchangeView } from "./ExchangeView.js";
import { useAction, useDraft } from "./hooks.js";
import { Artifacts, Changes } from "./Outputs.js";
import { Problem } from "./Problem.js";
import { Badge, type Status } from "./Status.js";

function FollowUp({
  sessionKey,
  session: { send, active },
  onSend,
}: {
  sessionKey: string;
  session: SessionState;
  onSend: () => void;
}) {
  const [draft, setDraft] = useDraft(sessionKey);
  const { run, busy, waiting, disabled, error } = useAction();
  return (
    <form
      className="follow-up"
      onSubmit={(event) => {
        event.preventDefault();
        onSend();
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
          readOnly={busy}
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

export function Conversation({
  sessionKey,
  session,
  status,
}: {
  sessionKey: string;
  session: SessionState;
  status: Status;
}) {
  const { exchanges, active, missing, error, hasMore, loadMore, cancel } = session;
  const action = useAction();
  const latest = active ?? exchanges.at(-1);
  const progress = `${latest?.runId} ${latest?.status} ${latest?.toolCalls.filter((call) => call.status !== "running").length}`;
  // History does not name a worktree's patch. The last run's patch holds all the work so far, so that run is always asked.
  const lastEnded = exchanges.findLast(({ result }) => result !== undefined);
  const withFiles = exchanges.filter((one) => one.artifacts.length > 0 || one === lastEnded);
  const scroller = useRef<HTMLDivElement>(null);

  if (missing)
    return (
      <p className="notice" role="alert">
        The Gateway no longer has this conversation.
      </p>
    );
  return (
    <>
      <header>
        <span role="status" aria-label="Run status">
          <Badge status={status} />
        </span>
        {active && (
          <button type="button" disabled={action.disabled} onClick={() => action.run(cancel)}>
            Cancel run
          </button>
        )}
      </header>
      <div className="columns">
        <div className="talk">
          <div className="follows-end" ref={scroller}>
            <section aria-label="Transcript">
              {hasMore && (
                <button type="button" disabled={action.disabled} onClick={() => action.run(loadMore)}>
                  Show earlier
                </button>
              )}
              {exchanges.map((exchange) => (
                <ExchangeView
                  key={exchange.runId}
                  exchange={exchange}
                  waitsElsewhere={exchange === active && status === "elsewhere"}
                />
              ))}
              {status === "elsewhere" && (
                <p className="request">
                  The agent is waiting for an approval. Answer it in the browser or program that started this
                  run.
                </p>
              )}
            </section>
          </div>
          <Problem error={(active || hasMore ? action.error : undefined) ?? error} />
          <FollowUp
            sessionKey={sessionKey}
            session={session}
            onSend={() => scroller.current?.scrollTo(0, 0)}
          />
        </div>
        <div className="outputs">
          <Changes sessionKey={sessionKey} progress={progress} />
          <Artifacts
            sessionKey={sessionKey}
            runIds={withFiles.map(({ runId }) => runId)}
            progress={progress}
          />
        </div>
      </div>
    </>
  );
}
