import * as MutableList from "effect/MutableList";
import { ConnectionFailed, OutcomeUnknown } from "../domain/errors.js";
import type { ResponseFrame } from "../protocol/frames.js";

/** The Gateway lets 256 requests wait, across all its clients. */
export const maxInFlight = 32;

export interface QueuedCall {
  readonly id: string;
  readonly method: string;
  /** The request frame. */
  readonly text: string;
  readonly timeoutMs: number;
  readonly repeatable: boolean;
  readonly longPoll: boolean;
  readonly reply: (frame: ResponseFrame) => void;
  readonly fail: (error: ConnectionFailed | OutcomeUnknown) => void;
}

/** A call's place in the queue. It is empty once the call has been withdrawn. */
export interface QueueSlot {
  call: QueuedCall | undefined;
}

interface Sent {
  readonly ticket: QueueSlot;
  readonly call: QueuedCall;
  readonly deadline: number;
}

const outcomeUnknown = ({ method }: QueuedCall, cause: string) =>
  new OutcomeUnknown({
    method,
    message: `${method} was sent, but ${cause}. It may have taken effect: check before you repeat it.`,
  });

/** The calls of one connection, from being made to being answered. They leave in the order made. */
export class CallQueue {
  #waiting = MutableList.empty<QueueSlot>();
  readonly #sent = new Map<string, Sent>();
  #inFlight = 0;
  #send: ((text: string) => void) | undefined;

  constructor(
    private readonly now: () => number,
    private readonly wakeAt: (time: number) => void,
  ) {}

  get isEmpty(): boolean {
    return this.#sent.size === 0 && MutableList.isEmpty(this.#waiting);
  }

  add(call: QueuedCall): QueueSlot {
    const ticket = { call };
    MutableList.append(this.#waiting, ticket);
    this.#flush();
    return ticket;
  }

  /** Takes a call out of the queue. If it was not sent yet, it never will be. If it was, its reply is ignored. */
  withdraw(ticket: QueueSlot): void {
    if (ticket.call) this.#take(ticket.call.id);
    ticket.call = undefined;
    this.#flush();
  }

  answer(frame: ResponseFrame): void {
    this.#take(frame.id)?.reply(frame);
    this.#flush();
  }

  /** Starts sending. Calls that are made during `first` go ahead of those that were waiting. */
  open(send: (text: string) => void, first: () => void): void {
    const earlier = this.#waiting;
    this.#waiting = MutableList.empty();
    first();
    for (const ticket of earlier) MutableList.append(this.#waiting, ticket);
    this.#send = send;
    this.#flush();
  }

  /** The socket is gone. Unanswered calls go back to the front if they are safe to repeat. */
  suspend(): void {
    this.#send = undefined;
    for (const { call, ticket } of [...this.#sent.values()].reverse()) {
      this.#take(call.id);
      if (call.repeatable) MutableList.prepend(this.#waiting, ticket);
      else call.fail(outcomeUnknown(call, "the connection ended before the reply"));
    }
  }

  failAll(error: ConnectionFailed): void {
    this.suspend();
    const waiting = this.#waiting;
    this.#waiting = MutableList.empty();
    for (const { call } of waiting) call?.fail(error);
  }

  /** Fails the calls that are past their deadline, and asks to be woken for the next. */
  sweep(): void {
    const now = this.now();
    let next = Infinity;
    for (const { call, deadline } of this.#sent.values()) {
      if (deadline > now) {
        next = Math.min(next, deadline);
        continue;
      }
      this.#take(call.id);
      const silence = `no reply came within ${call.timeoutMs / 1000} seconds`;
      const message = `${call.method} was sent, but ${silence}. The Gateway may be overloaded: try again.`;
      call.fail(
        call.repeatable
          ? new ConnectionFailed({ reason: "timeout", retryable: true, message })
          : outcomeUnknown(call, silence),
      );
    }
    this.wakeAt(next);
    this.#flush();
  }

  #take(id: string): QueuedCall | undefined {
    const call = this.#sent.get(id)?.call;
    this.#sent.delete(id);
    if (call && !call.longPoll) this.#inFlight--;
    return call;
  }

  #flush(): void {
    while (this.#send) {
      const ticket = MutableList.head(this.#waiting);
      if (!ticket) return;
      const { call } = ticket;
      if (call && !call.longPoll && this.#inFlight >= maxInFlight) return;
      MutableList.shift(this.#waiting);
      if (!call) continue;
      const deadline = this.now() + call.timeoutMs;
      this.#sent.set(call.id, { ticket, call, deadline });
      if (!call.longPoll) this.#inFlight++;
      this.#send(call.text);
      this.wakeAt(deadline);
    }
  }
}
