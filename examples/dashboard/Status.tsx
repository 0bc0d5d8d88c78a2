import type { Exchange } from "@openclaw/sdk/promise";
import { type SessionState, useWaitingElsewhere } from "@openclaw/sdk/react";

export type Status = Exchange["status"] | "loading" | "waiting" | "elsewhere";

const words: Partial<Record<Status, string>> = {
  waiting: "needs you",
  elsewhere: "waits elsewhere",
  timed_out: "timed out",
};

export const Badge = ({ status }: { status: Status }) => (
  <span className={`badge ${status}`}>{words[status] ?? status}</span>
);

/** The keys of the conversations that wait for an approval in another browser or program. */
export const useElsewhere = () => new Set(useWaitingElsewhere().data.map(({ sessionKey }) => sessionKey));

/** The status of the conversation on screen. The header and the sidebar both show this one. */
export function statusOf({ loading, active, exchanges }: SessionState, waitsElsewhere: boolean): Status {
  if (loading) return "loading";
  if (active === undefined) return exchanges.at(-1)?.status ?? "pending";
  if (active.approvals.length + active.questions.length > 0) return "waiting";
  return waitsElsewhere ? "elsewhere" : active.status;
}
