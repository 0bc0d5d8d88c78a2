import { HttpAgent } from "@ag-ui/client";
import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";

export type Route = (request: Request) => Promise<Response>;
const fetchFrom = (route: Route) => (url: any, init: any) => route(new Request(url, init));

class Chat extends AbstractChat<UIMessage> {}

/** What `useChat` is made of, talking to a route without a server. */
export function aiChat(route: Route, messages: UIMessage[] = []) {
  const state: any = {
    status: "ready",
    error: undefined,
    messages,
    snapshot: (value: unknown) => structuredClone(value),
    pushMessage: (message: UIMessage) => state.messages.push(message),
    popMessage: () => state.messages.pop(),
    replaceMessage: (at: number, message: UIMessage) => state.messages.splice(at, 1, message),
  };
  return new Chat({
    state,
    transport: new DefaultChatTransport({ api: "http://app.test/chat", fetch: fetchFrom(route) }),
    sendAutomaticallyWhen: (chat) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
      lastAssistantMessageIsCompleteWithToolCalls(chat),
  });
}

export const agUiAgent = (route: Route) =>
  new HttpAgent({ url: "http://app.test/agent", fetch: fetchFrom(route) });
