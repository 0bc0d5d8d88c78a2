import { useConnection } from "@openclaw/sdk/react";
import { useHistory } from "./history.js";
import { NewRun } from "./NewRun.js";
import { RunPage } from "./RunPage.js";

export function App() {
  const { state, error, retry } = useConnection();
  const { entries, current, add } = useHistory();

  return (
    <div className="app">
      <aside>
        <h1>OpenClaw runs</h1>
        <a className="button" href="#new">
          New run
        </a>
        <nav aria-label="Runs">
          {entries.map((entry) => (
            <a
              key={entry.runId}
              href={`#${entry.runId}`}
              aria-current={entry === current ? "page" : undefined}
            >
              {entry.prompt}
            </a>
          ))}
        </nav>
        <p className={`connection ${state}`} role="status">
          Gateway {state}
        </p>
      </aside>
      <main>
        {error && (
          <p className="problem" role="alert">
            {error.message}{" "}
            <button type="button" onClick={retry}>
              Try again
            </button>
          </p>
        )}
        {current ? <RunPage key={current.runId} entry={current} /> : <NewRun onStarted={add} />}
      </main>
    </div>
  );
}
