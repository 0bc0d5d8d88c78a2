import { generateId } from "ai";
import { useEffect, useRef, useState } from "react";
import { Answer } from "./Answer.js";
import { type Message, user } from "./api.js";
import { Composer, fileNameOf, partsOf } from "./Composer.js";
import { changeDraft, type Draft, emptyDraft, useDraft } from "./drafts.js";
import { type Assistant, asksApproval, textOf, useAssistant } from "./useAssistant.js";

const focusAtEnd = (field: HTMLTextAreaElement | null) => {
  field?.focus();
  field?.setSelectionRange(field.value.length, field.value.length);
};

const draftOf = ({ parts }: Message): Draft => ({ text: textOf(parts), files: parts.filter(fileNameOf) });

/** What a screen reader says. It gets an answer once, when that is whole, and not word by word. */
function announcement({ isAnswering, messages }: Assistant) {
  const last = messages.at(-1);
  if (isAnswering) return "The assistant is answering.";
  if (last?.role !== "assistant") return "";
  if (asksApproval(last)) return "The assistant asks for your approval.";
  return (
    last.metadata?.error ?? `${textOf(last.parts)}${last.metadata?.status === "cancelled" ? " Stopped." : ""}`
  );
}

export function ChatView({ id, onListChange }: { id: string; onListChange: () => void }) {
  const assistant = useAssistant(id, onListChange);
  const { messages, isLoaded, isBusy, isAnswering, notice } = assistant;
  const draft = useDraft(id);
  const setDraft = (change: (draft: Draft) => Draft) => changeDraft(id, change);
  const [editing, setEditing] = useState<{ readonly id: string; readonly draft: Draft }>();
  const unsentId = useRef<string>(undefined);
  const field = useRef<HTMLTextAreaElement>(null);
  const scroller = useRef<HTMLDivElement>(null);
  const last = messages.at(-1);
  useEffect(() => focusAtEnd(field.current), []);

  /** Most buttons here go away when they are pressed, and the focus must not be lost with them. */
  const toNewest = () => {
    field.current?.focus();
    scroller.current?.scrollTo(0, 0);
  };

  async function send() {
    const messageId = unsentId.current ?? generateId();
    unsentId.current = undefined;
    setDraft(() => emptyDraft);
    toNewest();
    if (await assistant.send(messageId, partsOf(draft))) return;
    unsentId.current = messageId;
    setDraft((since) => ({
      text: [draft.text, since.text].filter(Boolean).join("\n"),
      files: [...draft.files, ...since.files],
    }));
  }

  async function saveEdit(edit: NonNullable<typeof editing>) {
    setEditing(undefined);
    toNewest();
    if (!(await assistant.edit(edit.id, partsOf(edit.draft)))) setEditing(edit);
  }

  function decide(approvalId: string, approved: boolean) {
    toNewest();
    void assistant.decide(approvalId, approved);
  }

  const show = (message: Message) => {
    if (editing?.id === message.id)
      return (
        <Composer
          ref={focusAtEnd}
          label="Edited message"
          action="Save and send"
          draft={editing.draft}
          disabled={isBusy}
          onChange={(change) => setEditing((now) => now && { ...now, draft: change(now.draft) })}
          onSubmit={() => saveEdit(editing)}
          onCancel={() => {
            setEditing(undefined);
            field.current?.focus();
          }}
        />
      );
    if (message.role === "assistant")
      return <Answer message={message} decide={message === last && !isBusy ? decide : undefined} />;
    const { text, files } = draftOf(message);
    return (
      <div className="bubble">
        {text && <p>{text}</p>}
        {files.length > 0 && <p className="files quiet">Attached: {files.map(fileNameOf).join(", ")}</p>}
      </div>
    );
  };

  const actionOn = (message: Message) => {
    if (editing?.id === message.id || (message.role === "assistant" && !message.metadata?.status))
      return null;
    const edit = () => setEditing({ id: message.id, draft: draftOf(message) });
    const regenerate = () => {
      toNewest();
      void assistant.regenerate(message.id);
    };
    return (
      <button
        type="button"
        className="link"
        disabled={isBusy}
        onClick={message.role === "user" ? edit : regenerate}
      >
        {message.role === "user" ? "Edit" : "Regenerate"}
      </button>
    );
  };

  return (
    <main>
      <div className="follows-end" ref={scroller}>
        <section aria-label="Messages" aria-busy={isBusy} tabIndex={-1}>
          {messages[0]?.metadata?.hasEarlier && (
            <button
              type="button"
              disabled={isBusy}
              onClick={({ currentTarget }) => {
                currentTarget.parentElement?.focus({ preventScroll: true });
                void assistant.showEarlier();
              }}
            >
              Show earlier messages
            </button>
          )}
          {!isLoaded && !notice && <p className="quiet">Loading…</p>}
          {isLoaded && messages.length === 0 && <p className="welcome">Hello, {user}. How can I help?</p>}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              <h2 className="unseen">{message.role === "user" ? "You" : "Assistant"}</h2>
              {show(message)}
              {message.metadata?.masked && <p className="quiet">What looked like a secret is hidden here.</p>}
              {actionOn(message)}
            </article>
          ))}
          {isAnswering && (
            <p className="quiet" aria-hidden>
              Answering…
            </p>
          )}
        </section>
      </div>
      <p className="unseen" role="status">
        {announcement(assistant)}
      </p>
      <footer>
        {notice && (
          <p className="problem" role="alert">
            {notice.text}{" "}
            {notice.reloads && (
              <button
                type="button"
                onClick={() => {
                  toNewest();
                  assistant.reload();
                }}
              >
                Reload the chat
              </button>
            )}
          </p>
        )}
        <Composer
          ref={field}
          label="Message"
          action="Send"
          draft={draft}
          disabled={!isLoaded || isBusy}
          onChange={setDraft}
          onSubmit={send}
        >
          {(isAnswering || asksApproval(last)) && (
            <button
              type="button"
              onClick={() => {
                field.current?.focus();
                void assistant.stop();
              }}
            >
              Stop
            </button>
          )}
        </Composer>
      </footer>
    </main>
  );
}
