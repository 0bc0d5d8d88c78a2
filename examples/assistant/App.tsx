import { useCallback, useEffect, useState, useSyncExternalStore } from "react";
import { deleteChat, listChats, user } from "./api.js";
import { ChatView } from "./ChatView.js";
import type { ChatSummary } from "./chats.js";
import { changeDraft, emptyDraft } from "./drafts.js";

const onHashChange = (listener: () => void) => {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
};

/** The address names the chat on screen, so a reload or another tab comes back to it. Without a name, a new one begins. */
function useChatId() {
  const id = useSyncExternalStore(onHashChange, () => /^#([\da-f-]{36})$/.exec(location.hash)?.[1]);
  useEffect(() => {
    if (id === undefined) location.replace(`#${crypto.randomUUID()}`);
  }, [id]);
  return id;
}

export function App() {
  const chatId = useChatId();
  const [chats, setChats] = useState<ChatSummary[]>([]);
  const [problem, setProblem] = useState<string>();
  const refresh = useCallback(() => {
    setProblem(undefined);
    listChats().then(setChats, ({ message }) => setProblem(`Your chats could not be loaded. ${message}`));
  }, []);
  useEffect(() => {
    refresh();
    // Another tab may have added or deleted a chat.
    addEventListener("focus", refresh);
    return () => removeEventListener("focus", refresh);
  }, [refresh]);

  async function remove({ id, title }: ChatSummary) {
    if (!confirm(`Delete “${title}” for good?`)) return;
    try {
      await deleteChat(id);
    } catch (error) {
      return setProblem(`The chat was not deleted. ${(error as Error).message}`);
    }
    changeDraft(id, () => emptyDraft);
    if (location.hash === `#${id}`) location.replace("#new");
    else document.querySelector("textarea")?.focus();
    refresh();
  }

  return (
    <div className="app">
      <aside>
        <h1>The shop's assistant</h1>
        <a className="button" href="#new">
          New chat
        </a>
        <nav aria-label="Chats">
          {chats.map((chat) => (
            <div key={chat.id}>
              <a href={`#${chat.id}`} aria-current={chat.id === chatId ? "page" : undefined}>
                {chat.title}
              </a>
              <button
                type="button"
                className="link"
                aria-label={`Delete ${chat.title}`}
                onClick={() => remove(chat)}
              >
                Delete
              </button>
            </div>
          ))}
        </nav>
        {problem && (
          <p className="problem" role="alert">
            {problem}
          </p>
        )}
        <p className="quiet">
          You are <b>{user}</b>. Be <a href="?user=ann">ann</a> or <a href="?user=bob">bob</a>.
        </p>
      </aside>
      {chatId && <ChatView key={chatId} id={chatId} onListChange={refresh} />}
    </div>
  );
}
