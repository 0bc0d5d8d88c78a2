import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { split } from "../../src/testing/fake/speech.js";
import { apiAt, type ModelApi, type ModelMessage } from "./modelApis.js";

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
  /** The arguments as the model spells them, in place of `args`. */
  readonly rawArgs?: string;
  /** Further calls in the same reply. */
  readonly alongside?: ReadonlyArray<Pick<ModelStep, "tool" | "args">>;
  /** Replies with the last tool result. */
  readonly echoTool?: boolean;
  /** Resumes the Code Mode cell that the last tool result says is waiting. */
  readonly waitForCell?: boolean;
  /** Fails the HTTP request with this status and `error`. */
  readonly status?: number;
  readonly error?: string;
  /** Streams one message in these text blocks, as Anthropic does around citations. */
  readonly blocks?: ReadonlyArray<string>;
  /** Marks the text as commentary, on the Responses API. */
  readonly commentary?: boolean;
  /** Ends the reply at the token limit, or by the provider's refusal. */
  readonly finish?: "length" | "refusal";
  /** Input tokens that came from the provider's cache, on top of the usual 100. */
  readonly cached?: number;
  /** The pause before the first byte. */
  readonly hangMs?: number;
}

/**
 * A prompt that dictates the model's replies, one step for each model call. A later prompt without a script
 * goes on with the steps that are left. With none left, the model says "ok".
 */
export const script = (...steps: ModelStep[]): string => `SCRIPT<${JSON.stringify(steps)}>SCRIPT`;

/** As `script`, spelt so that neither the Gateway nor the SDK sees anything to mask or mark in the prompt. */
export const hexScript = (...steps: ModelStep[]): string =>
  `SCRIPT<${Buffer.from(JSON.stringify(steps)).toString("hex").replace(/.{8}/g, "$& ")}>SCRIPT`;

const textOf = (message: ModelMessage | undefined): string =>
  typeof message?.content === "string"
    ? message.content
    : (message?.content ?? [])
        .map(({ text, type }) => text ?? (type?.includes("image") ? "<image>" : ""))
        .join("");

/** The step that answers this conversation. */
export function nextStep(messages: ReadonlyArray<ModelMessage>): ModelStep {
  // The Gateway also quotes a sub-agent's task, cut short, and its answer, escaped.
  const scriptIn = (message: ModelMessage | undefined) =>
    [
      ...textOf(message)
        // The SDK may attach earlier messages, whose scripts have been played.
        .replace(/Parts of earlier messages in this conversation.*?\(End of part \d+\)/gs, "")
        .replace(/&lt;|\\u003c/g, "<")
        .replace(/&gt;|\\u003e/g, ">")
        .matchAll(/SCRIPT<((?:(?!SCRIPT<).)*?)>SCRIPT/gs),
    ].at(-1)?.[1];
  const at = messages.findLastIndex((message) => message.role === "user" && scriptIn(message) !== undefined);
  if (at < 0) return { text: "ok" };
  // A real model does as it is told when it is woken for a command that printed nothing.
  const news = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  if (promptOf(news).includes("no command output was found. Reply NO_REPLY only"))
    return { text: "NO_REPLY" };
  const source = scriptIn(messages[at])!;
  const turn = messages.slice(at).filter((message) => message.role === "assistant").length;
  const steps = source.startsWith("[") ? source : Buffer.from(source.replaceAll(" ", ""), "hex").toString();
  const step: ModelStep = JSON.parse(steps)[turn] ?? { text: "ok" };
  if (!step.waitForCell) return step;
  const runId = /"runId":"([^"]+)"/.exec(textOf(messages.findLast(({ role }) => role === "tool")))?.[1];
  return { tool: "wait", args: { runId } };
}

/** The text of a step, as it is streamed. */
export function piecesOf(step: ModelStep, messages: ReadonlyArray<ModelMessage>): string[] {
  if (step.blocks) return [...step.blocks];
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

export const saidIn = (messages: ReadonlyArray<ModelMessage>): string[] =>
  messages.filter(({ role }) => role === "user" || role === "assistant").map(textOf);

/** A step that runs JavaScript, on a model in Code Mode. */
export const cell = (code: string): ModelStep => ({ tool: "exec", args: { code } });

type ToolCall = Pick<ModelStep, "tool" | "args">;

/** In Code Mode a call of a tool that is not offered becomes a cell that makes it, so one script suits any model. */
function asOffered({ tool, args = {} }: ToolCall, offered: ModelCall["tools"]): ToolCall {
  const isCodeMode = offered.some(({ name, parameters }) => name === "exec" && parameters?.properties?.code);
  const isOffered = tool === "exec" ? "code" in args : offered.some(({ name }) => name === tool);
  if (!isCodeMode || isOffered) return { tool: tool!, args };
  const [name, input = {}] = tool === "tool_call" ? [args.id, args.args] : [tool, args];
  return cell(`return await ${name}(${JSON.stringify(input)});`);
}

async function reply(
  api: ModelApi,
  response: ServerResponse,
  messages: ModelMessage[],
  offered: ModelCall["tools"],
  call: number,
): Promise<void> {
  const step = nextStep(messages);
  if (step.hangMs) await sleep(step.hangMs, undefined, { ref: false });
  if (step.status) {
    response.writeHead(step.status, { "content-type": "application/json" });
    response.end(JSON.stringify({ error: { message: step.error ?? "scripted failure" } }));
    return;
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  const writer = api.open((chunk) => response.write(chunk), `c${call}`, { commentary: !!step.commentary });
  if (step.thinking) writer.think(step.thinking);
  const pieces = piecesOf(step, messages);
  for (const piece of pieces) {
    if (response.destroyed) return;
    writer.text(piece, !!step.blocks);
    if (step.delayMs) await sleep(step.delayMs);
  }
  const calls = step.tool ? [step, ...(step.alongside ?? [])].map((it) => asOffered(it, offered)) : [];
  for (const [at, { tool, args }] of calls.entries())
    writer.call(
      at === 0 ? `call_${call}` : `call_${call}_${at}`,
      tool!,
      step.rawArgs ?? JSON.stringify(args ?? {}),
    );
  const tokens = { input: 100, output: pieces.length, cached: step.cached ?? 0 };
  writer.end(step.finish ?? (step.tool ? "tools" : "stop"), tokens);
  response.end();
}

/** A model on loopback that obeys `script` prompts, on any of the three APIs. */
export async function startScriptedModel() {
  const prompts: string[] = [];
  const calls: ModelCall[] = [];
  const lessons = new Map<string, ModelStep[]>();
  const withLesson = (message: ModelMessage): ModelMessage => {
    const steps =
      message.role === "user" && [...lessons].find(([phrase]) => textOf(message).includes(phrase))?.[1];
    return steps ? { role: "user", content: script(...steps) } : message;
  };
  const server = createServer(async (request, response) => {
    // The Gateway skips a scheduled job unless a model on loopback answers this.
    if (request.url === "/v1/models") return void response.end('{"data":[]}');
    if (request.url === "/v1/prompts") return void response.end(JSON.stringify(prompts));
    try {
      const api = apiAt(request.url);
      const body: any = await json(request);
      if (request.url === "/v1/lessons")
        return void response.end(String(lessons.set(body.phrase, body.steps).size));
      if (request.url === "/v1/calls")
        return void response.end(JSON.stringify(calls.filter(({ prompt }) => prompt.includes(body.mark))));
      const messages = api.messages(body);
      const system = messages
        .filter(({ role }) => role === "system" || role === "developer")
        .map(textOf)
        .join("\n");
      const tools = (body.tools ?? []).map((tool: any) => tool.function ?? tool);
      const results = messages.filter(({ role }) => role === "tool").map(textOf);
      const args = messages
        .flatMap((message: any) => message.tool_calls ?? [])
        .map((it) => it.function.arguments);
      calls.push({
        maxTokens: body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens,
        get closed() {
          return response.closed;
        },
        args,
        prompt: promptOf(messages),
        system,
        tools,
        results,
        said: saidIn(messages),
      });
      if (calls.length > 200) calls.shift();
      await reply(api, response, messages.map(withLesson), tools, prompts.push(promptOf(messages)));
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    prompts,
    calls,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/** The prompts of a scripted model in another process, one for each model call. */
export const fetchPrompts = async (baseUrl: string): Promise<string[]> =>
  (await fetch(`${baseUrl}/prompts`)).json();

const post = async (url: string, body: object) =>
  (await fetch(url, { method: "POST", body: JSON.stringify(body) })).json();

/** Has a scripted model answer any prompt that holds `phrase` with these steps, for a prompt that a test cannot choose. */
export const teach = (baseUrl: string, phrase: string, ...steps: ModelStep[]): Promise<unknown> =>
  post(`${baseUrl}/lessons`, { phrase, steps });

/** The latest calls of a scripted model in another process whose prompt holds `mark`. */
export const fetchCalls = (baseUrl: string, mark: string): Promise<ModelCall[]> =>
  post(`${baseUrl}/calls`, { mark });

/** What the model was given in one of its latest calls. */
export interface ModelCall {
  readonly prompt: string;
  readonly system: string;
  readonly tools: ReadonlyArray<{ name: string; description: string; parameters?: any }>;
  /** The results of tools that it read, oldest first. */
  readonly results: ReadonlyArray<string>;
  /** The JSON arguments of its earlier tool calls, on the Chat Completions API. */
  readonly args: ReadonlyArray<string>;
  /** The user's and the model's own messages that it read, oldest first. */
  readonly said?: ReadonlyArray<string>;
  readonly maxTokens?: number;
  /** The reply has ended, or the Gateway has hung up. */
  readonly closed?: boolean;
}
