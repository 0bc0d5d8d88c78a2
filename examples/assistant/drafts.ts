// The message that is being written in each chat. It is kept outside React, so that a message which fails to send can
// come back to a chat that is no longer on screen. Its text outlives a reload; its files could be too large to store.
import { useSyncExternalStore } from "react";
import { type Part, user } from "./api.js";

export interface Draft {
  readonly text: string;
  readonly files: Part[];
}

export const emptyDraft: Draft = { text: "", files: [] };

const drafts = new Map<string, Draft>();
const listeners = new Set<() => void>();
const keyOf = (chatId: string) => `draft ${user} ${chatId}`;

function draftIn(chatId: string) {
  const draft = drafts.get(chatId) ?? { text: sessionStorage.getItem(keyOf(chatId)) ?? "", files: [] };
  drafts.set(chatId, draft);
  return draft;
}

export function changeDraft(chatId: string, change: (draft: Draft) => Draft) {
  const draft = change(draftIn(chatId));
  drafts.set(chatId, draft);
  for (const listener of listeners) listener();
  sessionStorage.setItem(keyOf(chatId), draft.text);
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useDraft = (chatId: string) => useSyncExternalStore(subscribe, () => draftIn(chatId));
