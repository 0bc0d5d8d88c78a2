import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { split } from "../../src/testing/fake/speech.js";

/** One reply of the model. */
export interface ModelStep {
  readonly text?: string;
  /** Streams `text` in this many pieces. */
  readonly chunks?: number;
  /** Streams "w0 w1 w2 ...", a word a piece. */
  readonly words?: number;
  /** The pause after each piece. */
  readonly delayMs?: number;
  readonly thinking?: string;
  /** Calls a tool, after any text. */
  readonly tool?: string;
  readonly args?: Record<string, unknown>;
  /** Further calls in the same reply. Only the real Gateway obeys it. */
  readonly alongside?: ReadonlyArray<Pick<ModelStep, "tool" | "args">>;
  /** Replies with the last tool result. */
  readonly echoTool?: boolean;
  /** Fails the HTTP request with this status and `error`. */
  readonly status?: number;
  readonly error?: string;
  /** The pause before the first byte. */
  readonly hangMs?: number;
}

/**
 * A prompt that dictates the model's replies, one step for each model call. A later prompt without a script
 * goes on with the steps that are left. With none left, the model says "ok".
 */
export const script = (...steps: ModelStep[]): string => `SCRIPT<${JSON.stringify(steps)}>SCRIPT`;

export interface ModelMessage {
  readonly role: string;
  readonly content?: string | ReadonlyArray<{ readonly text?: string }> | null;
}

const textOf = (message: ModelMessage | undefined): string =>
  typeof message?.content === "string"
    ? message.content
    : (message?.content ?? []).map((part) => part.text ?? "").join("");

/** The step that answers this conversation. */
export function nextStep(messages: ReadonlyArray<ModelMessage>): ModelStep {
  const at = messages.findLastIndex(
    (message) => message.role === "user" && textOf(message).includes("SCRIPT<"),
  );
  if (at < 0) return { text: "ok" };
  const source = [...textOf(messages[at]).matchAll(/SCRIPT<(.*?)>SCRIPT/gs)].at(-1)?.[1] ?? "[]";
  const turn = messages.slice(at).filter((message) => message.role === "assistant").length;
  return JSON.parse(source)[turn] ?? { text: "ok" };
}

/** The text of a step, as it is streamed. */
export function piecesOf(step: ModelStep, messages: ReadonlyArray<ModelMessage>): string[] {
  if (step.words) return Array.from({ length: step.words }, (_, index) => `w${index} `);
  const text = step.echoTool ? textOf(messages.findLast(({ role }) => role === "tool")) : (step.text ?? "");
  return split(text, step.chunks ?? 1);
}

/** What is recorded of one model call: all of its user messages. */
export const promptOf = (messages: ReadonlyArray<ModelMessage>): string =>
  messages
    .filter(({ role }) => role === "user")
    .map(textOf)
    .join("\n");

async function reply(response: ServerResponse, messages: ModelMessage[], call: number): Promise<void> {
  const step = nextStep(messages);
  if (step.hangMs) await sleep(step.hangMs, undefined, { ref: false });
  if (step.status) {
    response.writeHead(step.status, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: step.error ?? "scripted failure" } }));
    return;
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  const send = (delta: object, finish_reason: string | null = null, usage?: object) => {
    const choices = [{ index: 0, delta, finish_reason }];
    const chunk = { id: `c${call}`, object: "chat.completion.chunk", model: "script", choices, usage };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  send({ role: "assistant" });
  if (step.thinking) send({ reasoning_content: step.thinking });
  const pieces = piecesOf(step, messages);
  for (const content of pieces) {
    if (response.destroyed) return;
    send({ content });
    if (step.delayMs) await sleep(step.delayMs);
  }
  for (const [index, { tool: name, args }] of (step.tool
    ? [step, ...(step.alongside ?? [])]
    : []
  ).entries()) {
    const [id, tool] = [
      index === 0 ? `call_${call}` : `call_${call}_${index}`,
      { name, arguments: JSON.stringify(args ?? {}) },
    ];
    send({ tool_calls: [{ index, id, type: "function", function: tool }] });
  }
  const usage = { prompt_tokens: 100, completion_tokens: pieces.length, total_tokens: 100 + pieces.length };
  send({}, step.tool ? "tool_calls" : "stop", usage);
  response.end("data: [DONE]\n\n");
}

/** An OpenAI-compatible model on loopback that obeys `script` prompts. */
export async function startScriptedModel() {
  const prompts: string[] = [];
  const server = createServer(async (request, response) => {
    if (request.url === "/v1/prompts") return void response.end(JSON.stringify(prompts));
    try {
      const { messages = [] } = (await json(request)) as { messages?: ModelMessage[] };
      await reply(response, messages, prompts.push(promptOf(messages)));
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    prompts,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** The prompts of a scripted model in another process, one for each model call. */
export const fetchPrompts = async (baseUrl: string): Promise<string[]> =>
  (await fetch(`${baseUrl}/prompts`)).json();
