import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import type { ConnectionFailed } from "../domain/errors.js";
import { checkEvent, type EventPayload } from "../protocol/events.js";
import type { ConnectionService } from "./Connection.js";
import { listenScoped } from "./Connection.js";
import { isTextFrame } from "./textFrame.js";

const routed = [
  "agent",
  "chat",
  "session.tool",
  "session.message",
  "session.approval",
  "exec.approval.requested",
  "plugin.approval.requested",
  "question.requested",
  "question.resolved",
  "sessions.changed",
] as const;
type Routed = (typeof routed)[number];
const isRouted: ReadonlySet<string> = new Set(routed);

/** A checked frame that bears on a session's runs. */
export type SessionFrame = { [Name in Routed]: { name: Name; payload: EventPayload<Name> } }[Routed];

export interface SessionListener {
  frame(frame: SessionFrame): void;
  /** Frames were missed, and the subscription may be gone. */
  gap(): void;
  fail(error: ConnectionFailed): void;
}

/** Hands each frame to those who follow its session, and to nobody else. */
export interface Router {
  /** Adds a listener, and returns a function that removes it. That function returns true if no listener is left. */
  readonly listen: (sessionKey: string, listener: SessionListener) => () => boolean;
}

const sessionOf = ({ name, payload }: SessionFrame): string | null | undefined => {
  if (name === "question.resolved") return undefined;
  return "request" in payload ? payload.request.sessionKey : payload.sessionKey;
};

const standsForRows = (payload: unknown): boolean => {
  const { phase, messageId } = (payload ?? {}) as { readonly phase?: unknown; readonly messageId?: unknown };
  return phase === "message" && messageId === undefined;
};

export const makeRouter = (connection: ConnectionService): Effect.Effect<Router, never, Scope.Scope> =>
  Effect.gen(function* () {
    const fork = yield* FiberSet.makeRuntime<never>();
    const sessions = new Map<string, Set<SessionListener>>();
    const everyone = (tell: (listener: SessionListener) => void): void => {
      for (const listeners of sessions.values()) listeners.forEach(tell);
    };

    const event = (name: string, payload: unknown): void => {
      if (name !== "agent" || !isTextFrame(payload)) {
        if (!isRouted.has(name)) return;
        // These frames only repeat what the `agent` frames have said.
        const state = name === "chat" && (payload as { state?: unknown } | undefined)?.state;
        if (state === "delta" || state === "status") return;
        // Under load, a newer Gateway tells of several stored rows in one such frame, without the rows.
        if (name === "sessions.changed" && !standsForRows(payload)) return;
        const mismatch = checkEvent(name, payload);
        if (mismatch) {
          fork(Effect.logWarning(`Ignored a malformed ${name} event: ${mismatch.path} ${mismatch.problem}`));
          return;
        }
      }
      const frame = { name, payload } as SessionFrame;
      // The frame that ends a question does not name its session, so every listener gets it.
      if (name === "question.resolved") everyone((listener) => listener.frame(frame));
      else for (const listener of sessions.get(sessionOf(frame) ?? "") ?? []) listener.frame(frame);
    };

    const gap = (): void => everyone((listener) => listener.gap());
    yield* listenScoped(connection, {
      event,
      gap,
      status: (status) => {
        if (status.state === "connected") gap();
        if (status.state === "failed") everyone((listener) => listener.fail(status.error));
      },
    });

    return {
      listen: (sessionKey, listener) => {
        const listeners = sessions.get(sessionKey) ?? new Set();
        sessions.set(sessionKey, listeners.add(listener));
        return () => listeners.delete(listener) && listeners.size === 0 && sessions.delete(sessionKey);
      },
    };
  });
