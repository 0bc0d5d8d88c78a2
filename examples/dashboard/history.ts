import type { RunRef } from "@openclaw/sdk/promise";
import { useState, useSyncExternalStore } from "react";

export interface Entry extends RunRef {
  readonly prompt: string;
}

const onHashChange = (listener: () => void) => {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
};

/** The runs that this tab started. The address names the one on screen, so a reload comes back to it. */
export function useHistory() {
  const [entries, setEntries] = useState<Entry[]>(() => JSON.parse(sessionStorage.getItem("runs") ?? "[]"));
  const selected = useSyncExternalStore(onHashChange, () => location.hash.slice(1));

  function add(entry: Entry) {
    const next = [entry, ...entries.filter(({ runId }) => runId !== entry.runId)];
    sessionStorage.setItem("runs", JSON.stringify(next));
    setEntries(next);
    location.hash = entry.runId;
  }
  return { entries, current: entries.find(({ runId }) => runId === selected), add };
}
