import { useApprovals, useQuestions, useSessions } from "@openclaw/sdk/react";
import { linkTo } from "./hooks.js";
import { Problem } from "./Problem.js";
import { Badge, type Status } from "./Status.js";
import { titleOf } from "./titles.js";

const goingOn: ReadonlyArray<Status> = ["queued", "running", "waiting", "elsewhere"];

/** It marks only what is going on. How a run ended takes its own result to tell, which the conversation shows. */
export function Conversations({
  selected,
  selectedStatus,
  elsewhere,
}: {
  selected: string | undefined;
  selectedStatus: Status;
  elsewhere: ReadonlySet<string>;
}) {
  const { data, loading, error } = useSessions();
  const waiting = new Set(
    [...useApprovals().data, ...useQuestions().data].map(({ sessionKey }) => sessionKey),
  );
  const statusAt = (key: string, active: boolean): Status | undefined => {
    if (key === selected) return goingOn.includes(selectedStatus) ? selectedStatus : undefined;
    if (waiting.has(key)) return "waiting";
    if (elsewhere.has(key)) return "elsewhere";
    return active ? "running" : undefined;
  };
  // An agent's own sub-agents have sessions too.
  const ofPeople = data.filter(({ key }) => !/:subagent:(?!run-|session-)/.test(key));
  return (
    <nav aria-label="Conversations">
      {ofPeople.map(({ key, label, active }) => {
        const status = statusAt(key, active);
        return (
          <a key={key} href={linkTo(key)} aria-current={key === selected ? "page" : undefined}>
            <span className="title">{titleOf(label, key)}</span>
            {status && <Badge status={status} />}
          </a>
        );
      })}
      {!loading && !error && ofPeople.length === 0 && <p className="quiet">No conversations yet.</p>}
      <Problem error={error} />
    </nav>
  );
}
