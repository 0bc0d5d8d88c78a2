import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai";
import { useState } from "react";
import { createRoot } from "react-dom/client";

const user = new URLSearchParams(location.search).get("user") || "ann";
const headers = { "x-user": encodeURIComponent(user) };
const transport = new DefaultChatTransport({ headers });

function Assistant({ stored }: { stored: UIMessage[] }) {
  const { messages, sendMessage, addToolApprovalResponse, status, error } = useChat({
    messages: stored,
    transport,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [text, setText] = useState("");
  const waits = messages
    .at(-1)
    ?.parts.some((part) => part.type === "dynamic-tool" && part.state === "approval-requested");
  const show = (part: UIMessage["parts"][number], key: number) => {
    if (part.type === "text") return <p key={key}>{part.text}</p>;
    if (part.type !== "dynamic-tool") return null;
    if (part.state !== "approval-requested")
      return (
        <small key={key}>
          {part.toolName}
          {/denied|error/.test(part.state) && " (not done)"}
        </small>
      );
    const answer = (approved: boolean) => () => addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <p key={key}>
        Refund order {(part.input as { args?: { id?: number } }).args?.id}?{" "}
        <button type="button" onClick={answer(true)}>
          Approve
        </button>{" "}
        <button type="button" onClick={answer(false)}>
          Deny
        </button>
      </p>
    );
  };
  return (
    <>
      <h1>Hello, {user}</h1>
      <nav>
        Be <a href="?user=ann">ann</a> or <a href="?user=bob">bob</a>.
      </nav>
      {messages.map(({ id, role, parts }) => (
        <article key={id} className={role}>
          {parts.map(show)}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void sendMessage({ text });
          setText("");
        }}
      >
        <input
          aria-label="Message"
          required
          value={text}
          onChange={({ target }) => setText(target.value)}
          placeholder="Where is my order? Refund order 2."
        />
        <button type="submit" disabled={waits || status === "submitted" || status === "streaming"}>
          Send
        </button>
      </form>
    </>
  );
}

const root = createRoot(document.querySelector("main") as HTMLElement);
const response = await fetch("/api/messages", { headers });
root.render(
  response.ok ? (
    <Assistant stored={await response.json()} />
  ) : (
    <p role="alert">The chat could not be loaded.</p>
  ),
);
