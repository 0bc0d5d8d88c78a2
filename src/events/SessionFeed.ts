import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { RecentMap } from "../companion/RecentMap.js";
import type { GatewayError } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { EventPayload } from "../protocol/events.js";
import type { SessionRow } from "../protocol/generated/types.js";
import { listSessionRows } from "../resources/sessions.js";
import type { MemoryJournal } from "./Journal.js";

type Change = EventPayload<"sessions.changed">;

/**
 * The Gateway tells of a new session within a second or so. A `create` event for an older session only means that a
 * client asked for it again.
 */
const newForMillis = 60_000;
/** The Gateway sends a change a moment after it has stored it, so a gap can swallow one from just before. */
const lateByMillis = 5_000;

/** Journals the Gateway's `sessions.changed` as `session.*` events. */
export class SessionFeed {
  /** When each new session was announced, oldest first. */
  private readonly announced = new Map<string, number>();
  /** When each session's latest change was told. These times are by the Gateway's clock. */
  private readonly toldAt = new RecentMap<string, number>(10_000);
  private heardUntil = 0;
  private wantedSince = 0;
  /** Since when changes may have been missed, until they have been caught up on. */
  private missedSince = Number.POSITIVE_INFINITY;
  private readonly oneAtATime = Effect.unsafeMakeSemaphore(1).withPermits(1);

  constructor(
    private readonly connection: ConnectionService,
    private readonly journal: MemoryJournal,
  ) {}

  /** Call this when somebody first reads the events. Earlier changes are never told. */
  begin(now: number): void {
    this.wantedSince = now;
  }

  /** Notes that the socket was still up at this time. */
  noteTime(time: number | undefined): void {
    this.heardUntil = time ?? this.heardUntil;
  }

  noteGap(): void {
    const since = Math.max(this.heardUntil - lateByMillis, this.wantedSince);
    this.missedSince = Math.min(this.missedSince, since);
  }

  /** Tells one event for each session that changed during the gaps so far. */
  get catchUp(): Effect.Effect<void, GatewayError> {
    return Effect.gen(this, function* () {
      const since = this.missedSince;
      if (since === Number.POSITIVE_INFINITY) return;
      this.missedSince = Number.POSITIVE_INFINITY;
      // The extra minutes allow for the two clocks to differ.
      const activeMinutes = Math.max(0, Math.ceil(((yield* Clock.currentTimeMillis) - since) / 60_000)) + 10;
      const rows = yield* listSessionRows(
        this.connection,
        { archived: "all", activeMinutes },
        "session.read",
      ).pipe(
        Effect.onError(() =>
          Effect.sync(() => {
            this.missedSince = Math.min(this.missedSince, since);
          }),
        ),
      );
      for (const row of [...rows].reverse()) this.tellIfMissed(row, since);
    }).pipe(this.oneAtATime);
  }

  private tellIfMissed(row: SessionRow, since: number): void {
    const { key: sessionKey, sessionId, agentId, createdAt = 0 } = row;
    const updatedAt = row.updatedAt ?? 0;
    if (updatedAt <= Math.max(since, this.toldAt.get(sessionKey) ?? 0)) return;
    const isNew = createdAt > since && !this.toldAt.has(sessionKey);
    this.toldAt.set(sessionKey, updatedAt);
    if (isNew) this.announced.set(sessionId ?? sessionKey, createdAt);
    const type = isNew ? "session.created" : "session.updated";
    this.journal.append(
      undefined,
      { sessionKey, sessionId, agentId },
      type,
      { sessionKey },
      { recovered: true },
    );
  }

  hear(change: Change): void {
    const { sessionKey, sessionId, agentId } = change;
    this.noteTime(change.ts);
    // The Gateway sends two frames for a deletion, and one of them names no session.
    if (sessionKey === undefined) return;
    if (change.ts !== undefined) this.toldAt.set(sessionKey, change.ts);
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
