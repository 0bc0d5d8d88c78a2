import { Environment } from "@openclaw/sdk/promise";
import { useAgents, useOpenClaw } from "@openclaw/sdk/react";
import { linkTo, useAction, useDraft } from "./hooks.js";
import { Problem } from "./Problem.js";
import { nameConversation } from "./titles.js";

export function NewRun() {
  const client = useOpenClaw();
  const agents = useAgents();
  const { run, busy, waiting, disabled, error } = useAction();
  const [prompt, setPrompt] = useDraft("new");

  async function submit(form: FormData) {
    if (client === undefined) return;
    const cwd = String(form.get("repo")).trim();
    const environment = cwd ? Environment.worktree({ cwd }) : undefined;
    const started = await client.runs.start({
      input: prompt,
      agentId: String(form.get("agent") ?? "") || undefined,
      environment,
    });
    setPrompt("");
    location.hash = linkTo(started.sessionKey);
    await nameConversation(client, started);
  }

  return (
    <form
      className="new"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        run(() => submit(form));
      }}
    >
      <h2>What should the agent do?</h2>
      <label>
        Prompt
        <textarea
          name="prompt"
          value={prompt}
          onChange={({ target }) => setPrompt(target.value)}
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
      <Problem error={error} />
      <div className="row">
        <button type="submit" className="primary" disabled={disabled}>
          {waiting ? "Waiting for the Gateway…" : busy ? "Starting…" : "Start"}
        </button>
        <span className="quiet">or Ctrl+Enter</span>
      </div>
    </form>
  );
}

const focusOnMount = (element: HTMLElement | null) => element?.focus();
