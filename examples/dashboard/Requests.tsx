import type { Approval, Question, RunRef } from "@openclaw/sdk/promise";
import { useApprovals, useQuestions } from "@openclaw/sdk/react";

type OnFailure = (error: Error) => void;

/** The card takes the focus, not its button, so that a stray key approves nothing. */
const focusOnMount = (element: HTMLElement | null) => element?.focus();

/** A command must not be able to hide or turn around a part of itself. */
const visible = (text: string) =>
  text.replace(/[^\P{C}\n]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

export function Requests({ run, onFailure }: { run: RunRef; onFailure: OnFailure }) {
  const approvals = useApprovals({ sessionKey: run.sessionKey });
  const questions = useQuestions({ sessionKey: run.sessionKey });
  return (
    <>
      {approvals.data.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} onFailure={onFailure} />
      ))}
      {questions.data.map((request) => (
        <QuestionCard key={request.id} request={request} onFailure={onFailure} />
      ))}
    </>
  );
}

function ApprovalCard({ approval, onFailure }: { approval: Approval; onFailure: OnFailure }) {
  const { command, summary, cwd, envKeys, respond } = approval;
  return (
    <section className="request" aria-label="Approval" tabIndex={-1} ref={focusOnMount}>
      <h3>{command ? "Run this command?" : "Allow this?"}</h3>
      <pre>{visible(command ?? summary)}</pre>
      {cwd && <p className="quiet">In {cwd}</p>}
      {envKeys && <p className="quiet">With its own values for {envKeys.join(", ")}</p>}
      <div className="row">
        <button
          type="button"
          className="primary"
          onClick={() => respond({ decision: "allow-once" }).catch(onFailure)}
        >
          Approve
        </button>
        <button type="button" onClick={() => respond({ decision: "deny" }).catch(onFailure)}>
          Deny
        </button>
      </div>
    </section>
  );
}

function QuestionCard({ request, onFailure }: { request: Question; onFailure: OnFailure }) {
  function submit(form: FormData) {
    const chosen = (id: string) =>
      form.get(`${id}.other`) ? [String(form.get(`${id}.other`))] : form.getAll(id).map(String);
    request
      .answer(Object.fromEntries(request.questions.map(({ questionId }) => [questionId, chosen(questionId)])))
      .catch(onFailure);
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
      {request.questions.map(({ questionId, question, options, multiSelect, secret }) => (
        <fieldset key={questionId}>
          <legend>{question}</legend>
          {options.map(({ label }) => (
            <label key={label} className="choice">
              <input type={multiSelect ? "checkbox" : "radio"} name={questionId} value={label} /> {label}
            </label>
          ))}
          <input
            name={`${questionId}.other`}
            type={secret ? "password" : "text"}
            aria-label="Your own answer"
            placeholder="Or your own answer"
          />
        </fieldset>
      ))}
      <div className="row">
        <button type="submit" className="primary">
          Answer
        </button>
        <button type="button" onClick={() => request.cancel().catch(onFailure)}>
          Skip
        </button>
      </div>
    </form>
  );
}
