import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type * as Scope from "effect/Scope";
import { withoutTextMarks } from "../companion/textMarks.js";
import type { EventFrame, ResponseFrame } from "../protocol/frames.js";
import type { Dial, DialTarget, Link, LinkListener } from "./Transport.js";

/**
 * Gives `undefined` for anything but an event or a reply. The checks are written by hand, because a Schema would cost
 * more than the parsing.
 */
export const parseFrame = (text: string): EventFrame | ResponseFrame | undefined => {
  let frame: unknown;
  try {
    // Stored text has the companion's marks wherever a frame quotes it, and no reader is to see them.
    frame = JSON.parse(withoutTextMarks(text));
  } catch {
    return undefined;
  }
  if (!Predicate.isRecord(frame)) return undefined;
  const isFrame =
    frame.type === "event"
      ? typeof frame.event === "string"
      : frame.type === "res" && typeof frame.id === "string" && typeof frame.ok === "boolean";
  return isFrame ? (frame as EventFrame | ResponseFrame) : undefined;
};

export interface Closed {
  readonly code: number;
  readonly reason: string;
}

/** A socket that a fiber reads during the handshake, and a listener afterwards. No frame falls between them. */
export interface Socket extends Link {
  readonly next: Effect.Effect<string, Closed>;
  /** Puts frames back that the handshake read but that are meant for the listener. */
  readonly putBack: (texts: ReadonlyArray<string>) => void;
  readonly handOver: (listener: LinkListener) => void;
}

/** Closes what it opened when the scope closes, whichever fiber held the socket just then. */
export const scopedDial = (dial: Dial): Effect.Effect<Dial, never, Scope.Scope> => {
  const open = new Set<Link>();
  const tracked: Dial = (target, listener) => {
    const link = dial(target, listener);
    open.add(link);
    return {
      send: link.send,
      close() {
        if (open.delete(link)) link.close();
      },
    };
  };
  return Effect.acquireRelease(Effect.succeed(tracked), () =>
    Effect.sync(() => {
      for (const link of open) link.close();
    }),
  );
};

export const openSocket = (dial: Dial, target: DialTarget): Socket => {
  const inbox: Array<string> = [];
  let closed: Closed | undefined;
  let wake: (() => void) | undefined;
  let listener: LinkListener = {
    message(text) {
      inbox.push(text);
      wake?.();
    },
    close(code, reason) {
      closed = { code, reason };
      wake?.();
    },
  };
  const link = dial(target, {
    message: (text) => listener.message(text),
    close: (code, reason) => listener.close(code, reason),
  });

  const next: Socket["next"] = Effect.suspend(() => {
    const text = inbox.shift();
    if (text !== undefined) return Effect.succeed(text);
    if (closed) return Effect.fail(closed);
    return Effect.async((resume) => {
      wake = () => resume(next);
    });
  });

  return {
    send: link.send,
    close: link.close,
    next,
    putBack: (texts) => void inbox.unshift(...texts),
    handOver(successor) {
      listener = successor;
      for (const text of inbox.splice(0)) successor.message(text);
      if (closed) successor.close(closed.code, closed.reason);
    },
  };
};
