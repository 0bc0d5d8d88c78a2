// One chat, and all that its user can do in it. After each action, the page shows what the server has.
import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { useEffect, useState } from "react";
import {
  loadMessages,
  type Message,
  type Part,
  Refused,
  request,
  saveChat,
  stopAnswer,
  streamPath,
} from "./api.js";

export const textOf = (parts: Part[]) =>
  parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");

const titleOf = (parts: Part[]) =>
  [...textOf(parts).trim().replace(/\s+/g, " ")].slice(0, 60).join("").trim() || "Files";

export const asksApproval = (message: Message | undefined) =>
  message?.parts.some((part) => part.type === "dynamic-tool" && part.state === "approval-requested") === true;

interface Notice {
  readonly text: string;
  /** Loading the chat again is the cure. */
  readonly reloads?: boolean;
}

interface View {
  readonly notify: (notice: Notice | undefined) => void;
  readonly onListChange: () => void;
  readonly onLoaded: () => void;
  /** The page takes no other change until the task has ended. */
  readonly busyWith: <A>(task: Promise<A>) => Promise<A>;
}

function openChat(id: string, { notify, onListChange, onLoaded, busyWith }: View) {
  const api = streamPath(id);
  const chat = new Chat<Message>({
    id,
    transport: new DefaultChatTransport({
      api,
      fetch: request,
      prepareReconnectToStreamRequest: () => ({ api }),
    }),
  });

  /** An answer that failed says so in its own metadata. Any other error means that the page no longer hears of it. */
  const noteLostStream = () => {
    if (chat.error && !chat.lastMessage?.metadata?.status)
      notify({ text: "The connection was lost, so the answer may be incomplete.", reloads: true });
  };

  /** Shows the stored chat, and then follows the answer that is going. */
  async function showStored() {
    try {
      chat.messages = await loadMessages(id);
    } catch (error) {
      return notify({ text: `The chat could not be loaded. ${(error as Error).message}`, reloads: true });
    }
    chat.clearError();
    onLoaded();
    await chat.resumeStream();
    noteLostStream();
  }

  /** Gives whether the server took the change. If it did not, the messages go back to what they were. */
  async function tryChange(send: () => Promise<unknown>) {
    const before = chat.messages;
    notify(undefined);
    const error = await send().then(
      () => chat.error,
      (thrown) => thrown,
    );
    if (error instanceof Refused) {
      chat.messages = before;
      chat.clearError();
      // With 409, another tab may have changed the chat.
      notify({ text: `Not sent. ${error.message}`, reloads: error.status === 409 });
      return false;
    }
    if (chat.lastMessage?.metadata?.outOfDate) await showStored();
    else noteLostStream();
    return true;
  }

  const load = () => busyWith(showStored());
  const change = (send: () => Promise<unknown>) => busyWith(tryChange(send));

  /** A chat is listed from its first message on, and is named after it. */
  async function nameAfter(parts: Part[]) {
    await saveChat(id, titleOf(parts));
    onListChange();
  }

  const actions = {
    /** A message that is sent again under its `id` is answered only once, even if the first try did arrive. */
    send: (id: string, parts: Part[]) =>
      change(async () => {
        if (chat.messages.length === 0) await nameAfter(parts);
        await chat.sendMessage({ id, role: "user", parts });
      }),
    async edit(messageId: string, parts: Part[]) {
      const at = chat.messages.findIndex(({ id }) => id === messageId);
      const hasEarlier = chat.messages[at]?.metadata?.hasEarlier;
      const isTaken = await change(() => chat.sendMessage({ messageId, parts, metadata: { hasEarlier } }));
      if (isTaken && at === 0 && !hasEarlier)
        await nameAfter(parts).catch(({ message }) =>
          notify({ text: `The chat was not renamed. ${message}` }),
        );
      return isTaken;
    },
    regenerate: (messageId: string) => change(() => chat.regenerate({ messageId })),
    decide: (id: string, approved: boolean) =>
      change(async () => {
        await chat.addToolApprovalResponse({ id, approved });
        await chat.sendMessage();
      }),
    /** `chat.stop()` would only close the response. After this, the response ends by itself with all that was said. */
    async stop() {
      try {
        await stopAnswer(id, chat.messages.findLast(({ role }) => role === "user")?.id);
      } catch (error) {
        return notify({ text: `The answer was not stopped. ${(error as Error).message}` });
      }
      // No response is open while an approval is awaited.
      if (chat.status === "ready" && !chat.lastMessage?.metadata?.status) await load();
    },
    reload() {
      notify(undefined);
      void load();
    },
    async showEarlier() {
      const oldest = chat.messages[0]?.id;
      try {
        const earlier = await loadMessages(id, oldest);
        if (chat.messages[0]?.id === oldest) chat.messages = [...earlier, ...chat.messages];
      } catch (error) {
        notify({ text: `Earlier messages could not be loaded. ${(error as Error).message}` });
      }
    },
  };
  return { chat, load, actions };
}

export function useAssistant(id: string, onListChange: () => void) {
  const [notice, setNotice] = useState<Notice>();
  const [isLoaded, setLoaded] = useState(false);
  const [tasks, setTasks] = useState(0);
  const [{ chat, load, actions }] = useState(() =>
    openChat(id, {
      notify: setNotice,
      onListChange,
      onLoaded: () => setLoaded(true),
      busyWith: (task) => {
        setTasks((count) => count + 1);
        return task.finally(() => setTasks((count) => count - 1));
      },
    }),
  );
  const { messages, status } = useChat({ chat });
  useEffect(() => {
    void load();
    // A browser allows a site few connections, and an answer goes on without one. A message on its way still needs it.
    return () => void (chat.status === "streaming" && chat.stop());
  }, [chat, load]);
  // After a load, the server tells the last answer once more, even if it has ended.
  const isAnswering =
    (status === "submitted" || status === "streaming") && !messages.at(-1)?.metadata?.status;
  return { ...actions, messages, notice, isLoaded, isAnswering, isBusy: tasks > 0 || (!isLoaded && !notice) };
}

export type Assistant = ReturnType<typeof useAssistant>;
