import { useConnection } from "@openclaw/sdk/react";
import { useState, useSyncExternalStore } from "react";

const onHashChange = (listener: () => void) => {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
};

export const linkTo = (sessionKey: string) => `#${new URLSearchParams({ session: sessionKey })}`;

/** The address names the conversation on screen, so a reload or another tab comes back to it. */
export const useSelected = () =>
  useSyncExternalStore(
    onHashChange,
    () => new URLSearchParams(location.hash.slice(1)).get("session") ?? undefined,
  );

/** Text that survives navigation and reloads. */
export function useDraft(name: string) {
  const [draft, setDraft] = useState(() => sessionStorage.getItem(`draft ${name}`) ?? "");
  const save = (text: string) => {
    sessionStorage.setItem(`draft ${name}`, text);
    setDraft(text);
  };
  return [draft, save] as const;
}

/** Something that a person sets off. It is `disabled` while it is under way or could not work. */
export function useAction() {
  const { state } = useConnection();
  const [{ busy, error }, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const disabled = busy || state !== "connected";
  const run = (action: () => Promise<unknown>) => {
    if (disabled) return;
    setState({ busy: true });
    action().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, error }),
    );
  };
  return { run, busy, disabled, error, waiting: busy && state !== "connected" };
}
