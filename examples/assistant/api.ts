// The page's calls to `routes.ts`.
import type { ChatMetadata } from "@openclaw/sdk/ai-sdk";
import type { UIMessage } from "ai";
import type { ChatSummary } from "./chats.js";

export type Message = UIMessage<ChatMetadata, { attachment: { fileName: string; mimeType: string } }>;
export type Part = Message["parts"][number];

/** Stands for your sign-in. */
export const user = new URLSearchParams(location.search).get("user") || "ann";

/** The server refused a request, or was not reached. The message is for the user. */
export class Refused extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export const request: typeof fetch = async (url, init) => {
  const headers = new Headers(init?.headers);
  headers.set("x-user", encodeURIComponent(user));
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Refused("The server cannot be reached. Check your connection.");
  });
  if (response.ok) return response;
  // A proxy's error page is not meant to be shown as text.
  const isText = response.headers.get("content-type")?.startsWith("text/plain");
  throw new Refused((isText && (await response.text())) || "The server failed.", response.status);
};

const pathOf = (id: string) => `/api/chats/${encodeURIComponent(id)}`;
const queryOf = (name: string, value: string | undefined) =>
  value === undefined ? "" : `?${new URLSearchParams({ [name]: value })}`;

export const streamPath = (id: string) => `${pathOf(id)}/stream`;

export const listChats = async (): Promise<ChatSummary[]> => (await request("/api/chats")).json();

export const saveChat = (id: string, title: string) =>
  request(pathOf(id), {
    method: "PUT",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ title }),
  });

export const deleteChat = (id: string) => request(pathOf(id), { method: "DELETE" });

export const loadMessages = async (id: string, before?: string): Promise<Message[]> =>
  (await request(`${pathOf(id)}/messages${queryOf("before", before)}`)).json();

export const stopAnswer = (id: string, messageId: string | undefined) =>
  request(`${pathOf(id)}/stop${queryOf("messageId", messageId)}`, { method: "POST" });
