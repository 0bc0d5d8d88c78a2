import type { DynamicToolUIPart } from "ai";
import { memo } from "react";
import Markdown from "react-markdown";
import remarkGfm from "remark-gfm";
import type { Message } from "./api.js";

/** Raw HTML stays text, and an image is only named: loading it would tell its host what the agent put in the address. */
const Text = memo(({ text }: { text: string }) => (
  <div className="text">
    <Markdown
      remarkPlugins={[remarkGfm]}
      components={{
        img: ({ alt }) => <span className="quiet">[image: {alt}]</span>,
        a: ({ href, children }) => (
          <a href={href} target="_blank" rel="noreferrer">
            {children}
          </a>
        ),
      }}
    >
      {text}
    </Markdown>
  </div>
));

/** The page gets the arguments only of a call that it is asked to approve. */
function describe({ toolName, input }: DynamicToolUIPart) {
  const { args } = (input ?? {}) as { args?: { id?: number } };
  if (toolName === "refund") return args?.id === undefined ? "Refund an order" : `Refund order ${args.id}`;
  return toolName === "list_orders" ? "Look up your orders" : toolName;
}

const outcomes: Partial<Record<DynamicToolUIPart["state"], string>> = {
  "output-available": "done",
  "output-denied": "declined",
  "output-error": "failed",
};

/** The card takes the focus and not its button, so that a stray key approves nothing. Someone who is typing keeps it. */
const focusUnlessTyping = (card: HTMLElement | null) => {
  if (!document.activeElement?.matches("textarea:not(:placeholder-shown)")) card?.focus();
};

type Decide = (approvalId: string, approved: boolean) => void;

function Call({ part, decide }: { part: DynamicToolUIPart; decide: Decide | undefined }) {
  if (part.state !== "approval-requested" || decide === undefined)
    return (
      <p className="call quiet">
        {describe(part)}: {outcomes[part.state] ?? "…"}
      </p>
    );
  return (
    <fieldset className="approval" tabIndex={-1} ref={focusUnlessTyping}>
      <legend>{describe(part)}?</legend>
      <button type="button" className="primary" onClick={() => decide(part.approval.id, true)}>
        Approve
      </button>
      <button type="button" onClick={() => decide(part.approval.id, false)}>
        Decline
      </button>
    </fieldset>
  );
}

/** Without `decide`, a request for approval cannot be answered. */
export function Answer({
  message: { parts, metadata },
  decide,
}: {
  message: Message;
  decide: Decide | undefined;
}) {
  return (
    <>
      {parts.map((part, at) =>
        part.type === "dynamic-tool" ? (
          <Call key={part.toolCallId} part={part} decide={decide} />
        ) : (
          // biome-ignore lint/suspicious/noArrayIndexKey: parts are only ever added at the end.
          part.type === "text" && <Text key={at} text={part.text} />
        ),
      )}
      {metadata?.status === "cancelled" && <p className="quiet">Stopped.</p>}
      {metadata?.error && <p className="problem">This answer failed. {metadata.error}</p>}
    </>
  );
}
