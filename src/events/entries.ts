import type { EventData, EventType, OpenClawEvent } from "../domain/Event.js";
import type { Entry, Log } from "./Log.js";

/** Whom an event is about. */
export interface Subject {
  readonly runId?: string | undefined;
  readonly sessionId?: string | undefined;
  readonly sessionKey?: string | undefined;
  readonly taskId?: string | undefined;
  readonly agentId?: string | undefined;
}

/** The marks that say where an event came from. Most events have none. */
export interface Origin {
  readonly recovered?: boolean | undefined;
  readonly raw?: unknown;
}

export const makeEvent = <Type extends EventType>(
  id: string,
  ts: number,
  type: Type,
  data: EventData<Type>,
  subject: Subject,
  origin?: Origin,
): OpenClawEvent => {
  const draft: Record<string, unknown> = { version: 1, id, ts, type, data };
  if (subject.runId !== undefined) draft.runId = subject.runId;
  if (subject.sessionId !== undefined) draft.sessionId = subject.sessionId;
  if (subject.sessionKey !== undefined) draft.sessionKey = subject.sessionKey;
  if (subject.agentId !== undefined) draft.agentId = subject.agentId;
  if (subject.taskId !== undefined) draft.taskId = subject.taskId;
  if (origin?.recovered) draft.recovered = true;
  if (origin?.raw !== undefined) draft.raw = origin.raw;
  return draft as unknown as OpenClawEvent;
};

/** An upper estimate of the heap that an event holds: its objects, and two bytes a character. */
export const weigh = (event: OpenClawEvent): number => {
  const raw = event.raw === undefined ? 0 : 3 * JSON.stringify(event.raw).length;
  if (event.type === "assistant.delta" || event.type === "thinking.delta") {
    return 320 + 2 * event.data.delta.length + raw;
  }
  // The margin also pays for the record that the client keeps of a run while its events last.
  return 900 + 2 * JSON.stringify(event.data).length + raw;
};

/** What the pieces of one message have in common. */
export interface PieceHead extends Subject {
  readonly cursorPrefix: string;
  readonly messageId: string;
}

/** An `assistant.delta`, kept at half the size of its event, which is made when it is read. */
export class Piece implements Entry {
  constructor(
    readonly seq: number,
    readonly log: Log,
    readonly head: PieceHead,
    private readonly ts: number,
    private readonly delta: string,
  ) {}

  get bytes(): number {
    return 170 + 2 * this.delta.length;
  }

  get event(): OpenClawEvent {
    const { head, delta } = this;
    const data = { messageId: head.messageId, delta };
    return makeEvent(head.cursorPrefix + this.seq, this.ts, "assistant.delta", data, head);
  }
}
