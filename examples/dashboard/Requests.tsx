import type { Exchange } from "@openclaw/sdk/promise";
import { useOpenClaw } from "@openclaw/sdk/react";
import { useAction } from "./hooks.js";
import { Problem } from "./Problem.js";

/** The card takes the focus, not its button, so that a stray key approves nothing. */
const focusOnMount = (element: HTMLElement | null) => {
  if (!document.activeElement?.matches("textarea:not(:placeholder-shown)")) element?.focus();
};

/** A command must not be able to hide or turn around a part of itself. */
const visible = (text: string) =>
  text.replace(/[^\P{C}\n]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

export function ApprovalCard({ approval }: { approval: Exchange["approvals"][number] }) {
  const { id, command, summary, args, cwd, envKeys, decisions } = approval;
  const client = useOpenClaw();
  const { run, busy, disabled, error } = useAction();
  const respond = (decision: "allow-once" | "deny") =>
    run(async () => client?.approvals.respond(id, { decision }));
  const rest = command === undefined ? Object.entries(args ?? {}) : [];
  return (
    <section className="request" aria-label="Approval" tabIndex={-1} ref={focusOnMount}>
      <h3>{command ? "Run this command?" : "Allow this?"}</h3>
      <pre>{visible(command ?? summary)}</pre>
      {rest.map(([name, value]) => (
        <pre key={name}>
          {visible(`${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)}
        </pre>
      ))}
      {cwd && <p className="quiet">In {cwd}</p>}
      {envKeys && <p className="quiet">With its own values for {envKeys.join(", ")}</p>}
      <div className="row">
        <button
          type="button"
          className="primary"
          disabled={disabled || !decisions.includes("allow-once")}
          onClick={() => respond("allow-once")}
        >
          Approve
        </button>
        <button type="button" disabled={disabled} onClick={() => respond("deny")}>
          Deny
        </button>
        {busy && <span className="quiet">Sending…</span>}
      </div>
      <Problem error={error} />
    </section>
  );
}

export function QuestionCard({ request }: { request: Exchange["questions"][number] }) {
  const client = useOpenClaw();
  const { run, disabled, error } = useAction();
  function submit(form: FormData) {
    const chosen = (id: string) =>
      form.get(`${id}.other`) ? [String(form.get(`${id}.other`))] : form.getAll(id).map(String);
    const answers = Object.fromEntries(
      request.questions.map(({ questionId }) => [questionId, chosen(questionId)]),
    );
    run(async () => client?.questions.answer(request.id, answers));
  }
  return (
    <form
      className="request"
      aria-label="Question"
      tabIndex={-1}
      ref={focusOnMount}
      onSubmit={(event) => {
        event.preventDefault();
        submit(new FormData(event.currentTarget));
      }}
    >
      {request.questions.map(({ questionId, question, options, multiSelect, secret, optionsOnly }) => (
        <fieldset key={questionId}>
          <legend>{question}</legend>
          {options.map(({ label }) => (
            <label key={label} className="choice">
              <input type={multiSelect ? "checkbox" : "radio"} name={questionId} value={label} /> {label}
            </label>
          ))}
          <input
            name={`${questionId}.other`}
            hidden={optionsOnly}
            type={secret ? "password" : "text"}
            aria-label="Your own answer"
            placeholder="Or your own answer"
          />
        </fieldset>
      ))}
      <div className="row">
        <button type="submit" className="primary" disabled={disabled}>
          Answer
        </button>
        <button
          type="button"
          disabled={disabled}
          onClick={() => run(async () => client?.questions.cancel(request.id))}
        >
          Skip
        </button>
      </div>
      {error && (
        <Problem
          error={"field" in error ? { message: "Choose or write an answer to each question." } : error}
        />
      )}
    </form>
  );
}
