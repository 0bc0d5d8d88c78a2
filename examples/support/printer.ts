import type { OpenClawEvent, RunResult } from "@openclaw/sdk";
import { Effect } from "effect";

/** What an agent writes must not be able to drive the terminal. */
const plain = (text: string) => text.replace(/[^\P{Cc}\n\t]/gu, "");

const brief = (text: string) => {
  const line = text.trim().replace(/\s+/g, " ");
  return line.length > 100 ? `${line.slice(0, 100)}…` : line;
};

function noteOn({ type, data }: OpenClawEvent): string | undefined {
  switch (type) {
    case "run.queued":
      return `[queued] waiting for the ${data.waitingFor}`;
    case "tool.call.started":
      return `[${data.toolName}] ${brief(JSON.stringify(data.args ?? {}))}`;
    case "tool.call.completed":
      return `[${data.toolName}] done: ${brief(data.output)}`;
    case "tool.call.failed":
      return `[${data.toolName}] failed: ${brief(data.error)}`;
    case "approval.resolved":
      return `[approval] ${data.status}. ${data.reason ?? ""}`.trim();
    default:
      return undefined;
  }
}

/** Shows a run on the standard output: its text as it arrives, and a line for each other thing that it does. */
export function makePrinter() {
  const shown = new Map<string, string>();
  let midLine = false;

  function write(text: string) {
    if (text === "") return;
    process.stdout.write(plain(text));
    midLine = !text.endsWith("\n");
  }
  const note = (text: string) => write(`${midLine ? "\n" : ""}${text}\n`);

  function event(event: OpenClawEvent) {
    if (event.type === "assistant.delta") {
      const { messageId, delta } = event.data;
      shown.set(messageId, (shown.get(messageId) ?? "") + delta);
      write(delta);
    } else if (event.type === "assistant.message") {
      // It replaces the message, which usually only confirms the deltas.
      const { messageId, text } = event.data;
      const before = shown.get(messageId) ?? "";
      shown.set(messageId, text);
      write(text.startsWith(before) ? text.slice(before.length) : `\n${text}`);
      if (midLine) write("\n");
    } else {
      const text = noteOn(event);
      if (text) note(text);
    }
  }

  function result({ status, usage, denials }: RunResult) {
    const facts = [
      usage?.totalTokens === undefined ? "usage unknown" : `${usage.totalTokens} tokens`,
      ...(usage?.costUsd === undefined ? [] : [`$${usage.costUsd.toFixed(4)}`]),
      ...(denials.length === 0 ? [] : [`${denials.length} denied`]),
    ];
    note(`The run ${status}: ${facts.join(", ")}.`);
  }

  return {
    note: (text: string) => Effect.sync(() => note(text)),
    event: (next: OpenClawEvent) => Effect.sync(() => event(next)),
    result: (outcome: RunResult) => Effect.sync(() => result(outcome)),
  };
}
