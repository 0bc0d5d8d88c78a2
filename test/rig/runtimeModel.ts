// A scripted model for Codex and Claude CLI. It obeys the same scripts as `scriptedModel.ts`, and turns each step
// into a call of the tool that the runtime offers for it.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { apiAt, type ModelMessage } from "./modelApis.js";
import { type ModelStep, nextStep, piecesOf, promptOf } from "./scriptedModel.js";

/** What a call costs after this many earlier replies. As with a real model, the input grows. */
const tokensAfter = (replies: number) => ({ input: 100 + 10 * replies, cached: 20, output: 7 });

interface WireCall {
  readonly name: string;
  readonly args: object;
  /** Further fields of the call, on the Responses API. */
  readonly fields?: object;
}

function claudeCall({ tool, args = {} }: ModelStep, offered: string[]): WireCall {
  const { path, command, ...rest } = args;
  if (tool === "exec") return { name: "Bash", args: { command, ...rest } };
  if (tool === "read") return { name: "Read", args: { file_path: path } };
  if (tool === "write") return { name: "Write", args: { file_path: path, ...rest } };
  return { name: offered.includes(tool!) ? tool! : `mcp__openclaw__${tool}`, args };
}

/** Codex calls tools from JavaScript. A command goes to the Gateway's `exec` if that is there, and else to its own. */
function codexCall({ tool, args = {} }: ModelStep): WireCall {
  const input = `
    const name = ALL_TOOLS.map((it) => it.name).find((it) => it === "${tool}" || it.endsWith("__${tool}"));
    const args = ${JSON.stringify(args)};
    text(await (name ? tools[name](args) : tools.exec_command({ cmd: args.command })));`;
  return { name: "exec", args: {}, fields: { type: "custom_tool_call", input } };
}

const flatText = ({ content }: ModelMessage): string =>
  typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("");

/** What the model was given in one call. */
export interface RuntimeCall {
  readonly prompt: string;
  /** The whole request, as JSON. */
  readonly request: string;
  readonly tools: ReadonlyArray<string>;
  readonly results: ReadonlyArray<string>;
}

export async function startRuntimeModel() {
  const calls: RuntimeCall[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!/\/(responses|messages)(\?|$)/.test(request.url!)) return void response.writeHead(404).end();
    const api = apiAt(request.url);
    const body: any = await json(request);
    const messages = api.messages(body);
    const tools: string[] = (body.tools ?? []).map(({ name }: any) => name);
    const results = messages.filter(({ role }) => role === "tool").map(flatText);
    const id = `c${calls.push({ prompt: promptOf(messages), request: JSON.stringify(body), tools, results })}`;
    const step = nextStep(messages);
    const tokens = tokensAfter(messages.filter(({ role }) => role === "assistant").length);

    response.writeHead(200, { "content-type": "text/event-stream" });
    const writer = api.open((chunk) => response.write(chunk), id, {
      commentary: step.tool !== undefined,
      tokens,
    });
    for (const piece of piecesOf(step, messages)) {
      if (response.destroyed) return;
      writer.text(piece, false);
      if (step.delayMs) await sleep(step.delayMs);
    }
    for (const [at, one] of (step.tool ? [step, ...(step.alongside ?? [])] : []).entries()) {
      const { name, args, fields } = body.input ? codexCall(one) : claudeCall(one, tools);
      writer.call(`call_${id}_${at}`, name, JSON.stringify(args), fields);
    }
    writer.end(step.tool ? "tools" : "stop", tokens);
    response.end();
  }

  const server = createServer((request, response) =>
    answer(request, response).catch((error) => response.destroy(error)),
  );
  // Codex tries a WebSocket first. This status makes it use HTTP at once.
  server.on("upgrade", (_, socket) =>
    socket.end("HTTP/1.1 426 Upgrade Required\r\ncontent-length: 0\r\n\r\n"),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    callsWith: (mark: string) => calls.filter(({ prompt }) => prompt.includes(mark)),
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
