import type { Exchange } from "@openclaw/sdk/promise";
import { memo } from "react";
import Markdown from "react-markdown";
import remarkGfm from "remark-gfm";
import { Problem } from "./Problem.js";
import { ApprovalCard, QuestionCard } from "./Requests.js";

type Item = Exchange["items"][number];
type ToolCall = Exchange["toolCalls"][number];

/** Raw HTML stays text, and an image is only named: loading it would tell its host what the agent put in the address. */
const Answer = memo(({ text }: { text: string }) => (
  <div className="message">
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

const whyNot: Record<string, string> = {
  denied: "You denied this.",
  expired: "Nobody answered in time, so this did not run.",
  unattended:
    "This did not run: the agent asked while this page was closed or reloading, and the Gateway does not wait. Ask it to try again.",
  masked: "This did not run: the Gateway hid part of the command, so nobody could check it.",
};

/** A question's call is `ask_user`, or in a rebuilt run perhaps only the `tool_call` around it. */
function AnsweredQuestion({ call: { args, answers } }: { call: ToolCall }) {
  const { questions = [] } = ((args as { args?: unknown }).args ?? args) as {
    questions?: Array<{ id: string; question: string }>;
  };
  return questions.map(({ id, question }) => (
    <p key={id} className="answered">
      {question} <b>{answers?.[id]?.join(", ") ?? "No answer"}</b>
    </p>
  ));
}

function ItemView({
  item,
  exchange: { toolCalls, approvals, result },
  waitsElsewhere,
}: {
  item: Item;
  exchange: Exchange;
  waitsElsewhere: boolean;
}) {
  if (item.kind !== "tool")
    return item.kind === "message" ? <Answer text={item.text} /> : <p className={item.kind}>{item.text}</p>;
  // The call inside it is shown by itself.
  if (toolCalls.some(({ parentToolCallId }) => parentToolCallId === item.id)) return null;
  const { command, path, id } = (item.args ?? {}) as Record<string, unknown>;
  const name = item.toolName === "tool_call" ? String(id) : item.toolName;
  if (name === "ask_user") return item.status === "running" ? null : <AnsweredQuestion call={item} />;
  const denial = result?.denials.find(({ toolCallId }) => toolCallId === item.id)?.cause;
  const cause =
    denial ??
    (/Headless runs/.test(item.output)
      ? "unattended"
      : /user-denied|^Denied by the app/.test(item.output)
        ? "denied"
        : undefined);
  const output =
    (item.status === "failed" && whyNot[cause ?? ""]) ||
    (/"error": "(.*)"/.exec(item.output)?.[1] ?? item.output);
  const waits = waitsElsewhere || approvals.some(({ toolCallId }) => toolCallId === item.id);
  const status = item.status === "running" && waits ? "waiting" : item.status;
  return (
    <details className="tool" open={name === "exec" || item.status === "failed"}>
      <summary>
        <b>{name}</b>
        <code>{String(command ?? path ?? "")}</code>
        <span className={`badge ${item.exitCode ? "failed" : status}`}>
          {item.exitCode ? `exit ${item.exitCode}` : status}
        </span>
      </summary>
      {output && <pre>{item.status === "failed" ? output : item.output}</pre>}
    </details>
  );
}

export const ExchangeView = memo(
  ({ exchange, waitsElsewhere }: { exchange: Exchange; waitsElsewhere: boolean }) => {
    const { prompt, items, tasks, approvals, questions, status, result } = exchange;
    const { totalTokens, costUsd } = result?.usage ?? {};
    return (
      <>
        <p className="user">
          {prompt.text}
          {prompt.attachments.map(({ fileName }) => `\n📎 ${fileName}`)}
        </p>
        {items.map((item) => (
          <ItemView key={item.id} item={item} exchange={exchange} waitsElsewhere={waitsElsewhere} />
        ))}
        {tasks.map(({ id, kind, title, status }) => (
          <p key={id} className="quiet">
            {kind === "subagent" ? "Sub-agent" : "Command"} “{title}”: {status}
          </p>
        ))}
        {approvals.map((approval) => (
          <ApprovalCard key={approval.id} approval={approval} />
        ))}
        {questions.map((request) => (
          <QuestionCard key={request.id} request={request} />
        ))}
        {status === "queued" && <p className="quiet">Waiting for its turn.</p>}
        {status === "cancelled" ? <p className="quiet">Cancelled.</p> : <Problem error={result?.error} />}
        {totalTokens !== undefined && (
          <p className="quiet">
            {totalTokens} tokens{costUsd !== undefined && `, $${costUsd.toFixed(4)}`}
          </p>
        )}
      </>
    );
  },
);
