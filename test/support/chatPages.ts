// A browser tab for each chat protocol, made of the real client, which does what docs/chat.md asks of a page.
import { AgUi } from "@openclaw/sdk/ag-ui";
import { AiSdk, type ChatParams } from "@openclaw/sdk/ai-sdk";
import { AppTool, type Client, OpenClaw } from "@openclaw/sdk/promise";
import { Schema } from "effect";
import { inject, vi } from "vitest";
import { fetchCalls } from "../rig/scriptedModel.js";
import { afterFile } from "./afterFile.js";
import { agUiAgent, aiChat, type Route } from "./chatClients.js";
import { obeyScripts, startScriptedFake } from "./scriptedFake.js";
import { sharedGateway } from "./target.js";
import { tempDir } from "./tempDir.js";

export const soon = <A>(check: () => A) => vi.waitFor(check, { timeout: 200_000, interval: 10 });

/** Two replicas of a shop's server, on a Gateway with the companion. */
export async function startShop() {
  const said: string[][] = [];
  const real = inject("gateways") ? await sharedGateway("companion") : undefined;
  const fake = { companion: true, tasks: inject("newer") !== true, respond: obeyScripts([], said) };
  const { url, token } = real ?? (await startScriptedFake(fake));
  const stateDir = tempDir();
  const connect = () => OpenClaw.connect({ url, token, stateDir });
  const replicas = [await connect(), await connect()] as const;
  afterFile(() => Promise.all(replicas.map((replica) => replica.close())));
  const refunded: string[] = [];
  const refund = AppTool.make({
    name: "refund",
    description: "Refunds an order",
    parameters: Schema.Struct({ order: Schema.String }),
    needsApproval: true,
    execute: ({ order }) => void refunded.push(order),
  });
  /** What the model read in each call that holds `mark`. */
  const modelRead = async (mark: string): Promise<string[]> =>
    (real ? (await fetchCalls(real.modelBaseUrl, mark)).map((call) => call.said!) : said)
      .map((messages) => messages.join("\n"))
      .filter((text) => text.includes(mark));
  return { replicas, refund, refunded, modelRead, real };
}

/** One exchange as a person sees it. A call is its order and its state: `asking`, `done`, `denied` or `failed`. */
export interface Seen {
  id: string;
  user: string;
  answer: string;
  calls: string[];
}

export interface Page {
  /** These return when the response has ended. */
  send(text: string): Promise<void>;
  edit(at: number, text: string): Promise<void>;
  regenerate(at: number): Promise<void>;
  decide(approved: boolean): Promise<void>;
  /** Loads the stored chat and follows what is going. */
  load(): Promise<void>;
  /** The Stop button. */
  stop(): Promise<void>;
  /** Drops the connection. */
  leave(): Promise<void>;
  seen(): Seen[];
  /** The errors that the client has raised. */
  readonly errors: string[];
  /** How often the server has told it that it had missed something. */
  corrections: number;
}

type Open = (replica: () => Client, params: ChatParams) => Page;

const states: Record<string, string> = {
  "approval-requested": "asking",
  "output-available": "done",
  "output-denied": "denied",
  "output-error": "failed",
};

const aiSdkPage: Open = (replica, params) => {
  const api = () => AiSdk.forClient(replica());
  let requests = 0;
  const route: Route = (request) => {
    requests++;
    return api().respond(request, params);
  };
  const chat = aiChat(route);
  const users = () => chat.messages.filter(({ role }) => role === "user");
  const load = async () => {
    chat.messages = await api().messages(params.sessionKey);
    await chat.resumeStream();
  };
  const act = async (request: Promise<unknown>) => {
    await request;
    if (chat.error) page.errors.push(chat.error.message);
    chat.clearError();
    if (chat.status !== "ready" || !(chat.lastMessage?.metadata as any)?.outOfDate) return;
    page.corrections++;
    await load();
  };
  const page: Page = {
    errors: [],
    corrections: 0,
    send: (text) => act(chat.sendMessage({ text })),
    edit: (at, text) => act(chat.sendMessage({ text, messageId: users()[at]!.id })),
    regenerate: (at) => act(chat.regenerate({ messageId: users()[at]!.id })),
    decide: async (approved) => {
      const part: any = chat.lastMessage!.parts.findLast((one: any) => one.state === "approval-requested");
      const before = requests;
      await chat.addToolApprovalResponse({ id: part.approval.id, approved });
      await act(
        vi.waitUntil(() => requests > before && /ready|error/.test(chat.status), {
          timeout: 200_000,
          interval: 10,
        }),
      );
    },
    load: () => act(load()),
    stop: () => api().stop(params.sessionKey, { messageId: users().at(-1)!.id }),
    leave: () => chat.stop(),
    seen: () => {
      const seen: Seen[] = [];
      for (const { id, role, parts } of chat.messages as any[]) {
        const text = parts.map((part: any) => part.text ?? "").join("");
        if (role === "user") seen.push({ id, user: text, answer: "", calls: [] });
        else {
          const calls = parts.filter((part: any) => part.toolCallId);
          seen.at(-1)!.answer = (seen.at(-1)!.answer + text).trim();
          seen
            .at(-1)!
            .calls.push(
              ...calls.map(({ input, state }: any) => `${input.args?.order} ${states[state] ?? state}`),
            );
        }
      }
      return seen;
    },
  };
  return page;
};

const agUiPage: Open = (replica, params) => {
  const api = () => AgUi.forClient(replica());
  const agent = agUiAgent((request) => api().respond(request, params));
  const users = () => agent.messages.filter(({ role }) => role === "user");
  let running: Promise<unknown> = Promise.resolve();
  let isLeaving = false;
  const run = async (approved?: boolean, isLoad = false) => {
    const resume = agent.pendingInterrupts.map(({ id }) =>
      approved === undefined
        ? ({ interruptId: id, status: "cancelled" } as const)
        : ({ interruptId: id, status: "resolved", payload: { approved } } as const),
    );
    isLeaving = false;
    const subscriber = {
      onRunErrorEvent: ({ event }: any) => void (isLeaving || page.errors.push(event.message)),
      onMessagesSnapshotEvent: ({ event }: any) =>
        void (!isLoad && event.messages.length === 0 && page.corrections++),
    };
    running = agent
      .runAgent({ resume }, subscriber)
      .catch((error) => isLeaving || page.errors.push(error.message));
    await running;
  };
  const from = (at: number, content?: string) => {
    const message: any = users()[at];
    const above = agent.messages.slice(0, agent.messages.indexOf(message));
    agent.setMessages([...above, { ...message, content: content ?? message.content }]);
    return run();
  };
  const page: Page = {
    errors: [],
    corrections: 0,
    send: (content) => {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return run();
    },
    edit: from,
    regenerate: from,
    decide: run,
    load: () => {
      agent.setMessages([]);
      agent.pendingInterrupts = [];
      return run(undefined, true);
    },
    stop: () => api().stop(params.sessionKey, { messageId: users().at(-1)!.id }),
    leave: async () => {
      isLeaving = true;
      await agent.detachActiveRun();
      await running;
    },
    seen: () => {
      const seen: Seen[] = [];
      for (const { id, role, content = "", toolCalls = [] } of agent.messages as any[]) {
        if (role === "user") seen.push({ id, user: content, answer: "", calls: [] });
        if (role !== "assistant") continue;
        seen.at(-1)!.answer = (seen.at(-1)!.answer + content).trim();
        for (const call of toolCalls) {
          const result: any = agent.messages.find((one: any) => one.toolCallId === call.id);
          const state = result?.metadata.status.replace("completed", "done") ?? "asking";
          seen.at(-1)!.calls.push(`${JSON.parse(call.function.arguments).order} ${state}`);
        }
      }
      return seen;
    },
  };
  return page;
};

export const pages = { useChat: aiSdkPage, "AG-UI": agUiPage };
