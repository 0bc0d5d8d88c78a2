import { Environment } from "@openclaw/sdk/promise";
import { useAgents, useConnection, useStartRun } from "@openclaw/sdk/react";
import type { Entry } from "./history.js";

export function NewRun({ onStarted }: { onStarted: (entry: Entry) => void }) {
  const { state } = useConnection();
  const agents = useAgents();
  const { start, starting, error } = useStartRun();

  async function submit(form: HTMLFormElement) {
    const field = (name: string) => String(new FormData(form).get(name) ?? "");
    const [prompt, cwd] = [field("prompt"), field("repo").trim()];
    const environment = cwd ? Environment.worktree({ cwd }) : undefined;
    const run = await start({ input: prompt, agentId: field("agent") || undefined, environment });
    if (run) onStarted({ ...run, prompt });
  }

  return (
    <form
      className="new"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      <h2>What should the agent do?</h2>
      <label>
        Prompt
        <textarea
          name="prompt"
          rows={5}
          required
          ref={focusOnMount}
          placeholder="Run the tests and fix what fails"
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) =>
            key === "Enter" && (ctrlKey || metaKey) && currentTarget.form?.requestSubmit()
          }
        />
      </label>
      <div className="row">
        <label>
          Agent
          <select name="agent">
            {agents.data.map(({ id, name }) => (
              <option key={id} value={id}>
                {name ?? id}
              </option>
            ))}
          </select>
        </label>
        <label className="wide">
          Repository, for a fresh worktree (optional)
          <input name="repo" placeholder="A path in the agent's workspace" />
        </label>
      </div>
      {error && (
        <p className="problem" role="alert">
          {error.message}
        </p>
      )}
      <div className="row">
        <button type="submit" className="primary" disabled={starting || state !== "connected"}>
          {starting ? "Starting…" : "Start run"}
        </button>
        <span className="quiet">or Ctrl+Enter</span>
      </div>
    </form>
  );
}

const focusOnMount = (element: HTMLElement | null) => element?.focus();
