import type { ConnectionService } from "../gateway/Connection.js";
import type { EventPayload } from "../protocol/events.js";
import type { MemoryJournal } from "./Journal.js";

type Change = EventPayload<"sessions.changed">;

/**
 * The Gateway tells of a new session within a second or so. A `create` event for an older session only means that a
 * client asked for it again.
 */
const newForMillis = 60_000;

/** Journals the Gateway's `sessions.changed` as `session.*` events. */
export class SessionFeed {
  /** When each new session was announced, oldest first. */
  private readonly announced = new Map<string, number>();

  constructor(
    private readonly connection: ConnectionService,
    private readonly journal: MemoryJournal,
  ) {}

  hear(change: Change): void {
    const { sessionKey, sessionId, agentId } = change;
    // The Gateway sends two frames for a deletion, and one of them names no session.
    if (sessionKey === undefined) return;
    const reason = change.reason ?? change.phase;
    this.journal.append(
      undefined,
      { sessionKey, sessionId, agentId },
      this.typeOf(change, sessionId ?? sessionKey),
      reason === undefined ? { sessionKey } : { sessionKey, reason },
      { raw: this.connection.raw?.(change) },
    );
  }

  private typeOf(change: Change, id: string): "session.created" | "session.updated" | "session.compacted" {
    if (change.reason === "compact" && change.compacted === true) return "session.compacted";
    // A session that the companion or a message made is first heard of with that message.
    const isFirstSign = change.reason === "send" && change.session?.createdAt != null;
    if (change.reason !== "create" && change.reason !== "fork" && !isFirstSign) return "session.updated";
    const now = change.ts ?? Date.now();
    for (const [old, at] of this.announced) {
      if (now - at <= newForMillis) break;
      this.announced.delete(old);
    }
    if (this.announced.has(id) || now - (change.session?.createdAt ?? now) > newForMillis)
      return "session.updated";
    this.announced.set(id, now);
    return "session.created";
  }
}
