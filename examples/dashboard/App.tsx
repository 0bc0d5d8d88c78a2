import { useApprovals, useConnection, useQuestions, useSessions } from "@openclaw/sdk/react";
import { Conversation } from "./Conversation.js";
import { linkTo, useSelected } from "./hooks.js";
import { NewRun } from "./NewRun.js";
import { Problem } from "./Problem.js";

/** A label must be unique, so the title is only its first part. */
const titleOf = (label: string | undefined, key: string) =>
  label?.replace(/ · [^·]*$/, "") ?? key.split(":").at(-1);

function Conversations({ selected }: { selected: string | undefined }) {
  const { data, loading, error } = useSessions();
  const waiting = new Set(
    [...useApprovals().data, ...useQuestions().data].map(({ sessionKey }) => sessionKey),
  );
  const ofPeople = data.filter(({ key }) => !/:subagent:(?!run-|session-)/.test(key));
  return (
    <nav aria-label="Conversations">
      {ofPeople.map(({ key, label, active, lastStatus }) => {
        const status = waiting.has(key) ? "waiting" : active ? "running" : lastStatus;
        return (
          <a key={key} href={linkTo(key)} aria-current={key === selected ? "page" : undefined}>
            <span className="title">{titleOf(label, key)}</span>
            {status && (
              <span className={`badge ${status}`}>
                {status === "waiting" ? "needs you" : status.replace("_", " ")}
              </span>
            )}
          </a>
        );
      })}
      {!loading && !error && ofPeople.length === 0 && <p className="quiet">No conversations yet.</p>}
      <Problem error={error} />
    </nav>
  );
}

export function App() {
  const { state, error, retry } = useConnection();
  const selected = useSelected();
  return (
    <div className="app">
      <aside>
        <h1>OpenClaw</h1>
        <a className="button" href="#new">
          New conversation
        </a>
        <Conversations selected={selected} />
        <p className={`connection ${state}`} role="status">
          Gateway {state}
        </p>
      </aside>
      <main>
        {state === "reconnecting" && (
          <p className="notice" role="alert">
            The connection to the Gateway is lost. Trying again…
          </p>
        )}
        {error && (
          <div className="notice">
            <Problem error={error} />
            <button type="button" onClick={retry}>
              Try again
            </button>
          </div>
        )}
        {selected ? <Conversation key={selected} sessionKey={selected} /> : <NewRun />}
      </main>
    </div>
  );
}
