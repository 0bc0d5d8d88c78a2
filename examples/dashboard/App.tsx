import { useConnection, useSession } from "@openclaw/sdk/react";
import { Conversation } from "./Conversation.js";
import { useSelected } from "./hooks.js";
import { NewRun } from "./NewRun.js";
import { Problem } from "./Problem.js";
import { Conversations } from "./Sidebar.js";
import { statusOf, useElsewhere } from "./Status.js";

export function App() {
  const { state, error, retry } = useConnection();
  const selected = useSelected();
  const session = useSession(selected);
  const elsewhere = useElsewhere();
  const status = statusOf(session, elsewhere.has(selected ?? ""));
  return (
    <div className="app">
      <aside>
        <h1>OpenClaw</h1>
        <a className="button" href="#new">
          New conversation
        </a>
        <Conversations selected={selected} selectedStatus={status} elsewhere={elsewhere} />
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
        {selected ? (
          <Conversation key={selected} sessionKey={selected} session={session} status={status} />
        ) : (
          <NewRun />
        )}
      </main>
    </div>
  );
}
