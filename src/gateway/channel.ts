import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Metric from "effect/Metric";
import type * as Scope from "effect/Scope";
import { type ConnectError, ConnectionFailed } from "../domain/errors.js";
import { makeAlarm, type RunFork } from "./alarm.js";
import { CallQueue, type QueuedCall } from "./CallQueue.js";
import type { ConnectionListener, ConnectionService, ConnectionStatus } from "./Connection.js";
import { describeClose } from "./connectErrors.js";
import { seqOfEcho } from "./echo.js";
import type { ClientSettings, Greeted } from "./handshake.js";
import { type Drop, type GaveUp, makeReconnect } from "./reconnect.js";
import { parseFrame, type Socket } from "./socket.js";

/** A connection with one set of scopes. It opens a new socket whenever it loses one. */
export interface Channel extends Pick<ConnectionService, "ready" | "listen" | "status" | "hello"> {
  /** Queues a call, and returns an effect that takes it out of the queue again. */
  readonly submit: (call: QueuedCall) => Effect.Effect<void>;
}

const reconnects = Metric.counter("openclaw_reconnects", {
  description: "Times that a lost connection to the Gateway was made again",
  incremental: true,
});

const missedTicksForDrop = 2;

/**
 * Signs in, and keeps the connection up until the scope closes. An `onDemand` channel only proves that it
 * can sign in; it opens a socket when a call needs one.
 */
export const openChannel = (
  { settings, secrets }: ClientSettings,
  signIn: Effect.Effect<Greeted, ConnectError>,
  { onDemand }: { readonly onDemand: boolean },
): Effect.Effect<Channel, ConnectError, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock;
    const runFork = yield* FiberSet.makeRuntime<never, void, never>();
    const fork: RunFork = (effect) => runFork(Effect.interruptible(effect));
    const now = () => clock.unsafeCurrentTimeMillis();
    const warn = (message: string) => fork(Effect.logWarning(secrets.redact(message)));

    const first = yield* signIn;
    let { hello } = first;
    let status: ConnectionStatus = { state: "connected" };
    /** Replaced, never changed, so that a listener may come or go while the others are being called. */
    let listeners: ReadonlyArray<ConnectionListener> = [];
    let socket: Socket | undefined;
    let dialling = false;
    let finalError: ConnectionFailed | undefined;
    let openedAt = 0;
    let heardAt = 0;
    let lastSeq = 0;

    const wakeAt = makeAlarm(clock, fork, () => {
      if (socket && now() >= silentAt()) lose("it went silent");
      calls.sweep();
      if (socket) wakeAt(silentAt());
    });
    const calls = new CallQueue(now, wakeAt);
    const silentAt = () => heardAt + missedTicksForDrop * (hello.policy.tickIntervalMs || Infinity);

    function tell(news: (listener: ConnectionListener) => void): void {
      for (const listener of listeners) {
        try {
          news(listener);
        } catch (error) {
          warn(`A listener to the Gateway's connection threw: ${Cause.pretty(Cause.die(error))}`);
        }
      }
    }

    function setStatus(next: ConnectionStatus): void {
      status = next;
      tell((listener) => listener.status?.(next));
    }

    /** Follows the frame counter, and says whether this frame is new. */
    function count(seq: number): boolean {
      if (seq <= lastSeq) return false;
      const jumped = seq > lastSeq + 1;
      lastSeq = seq;
      if (jumped) tell((listener) => listener.gap?.());
      return true;
    }

    function receive(text: string): void {
      heardAt = now();
      const echo = listeners.some(({ wantsEchoes }) => wantsEchoes) ? undefined : seqOfEcho(text);
      if (echo !== undefined) {
        count(echo);
        return;
      }
      const frame = parseFrame(text);
      if (!frame) {
        warn(
          `Ignored a frame of ${text.length} characters from the Gateway: it is malformed or of an unknown kind.`,
        );
      } else if (frame.type === "res") {
        calls.answer(frame);
      } else if (typeof frame.seq !== "number" || count(frame.seq)) {
        tell((listener) => listener.event?.(frame.event, frame.payload));
      }
    }

    function adopt(greeted: Greeted): void {
      if (finalError) {
        greeted.socket.close();
        return;
      }
      ({ socket, hello } = greeted);
      dialling = false;
      openedAt = heardAt = now();
      lastSeq = 0;
      wakeAt(silentAt());
      calls.open(socket.send, () => setStatus({ state: "connected" }));
      greeted.socket.handOver({
        message: receive,
        close: (code, reason) => lose(describeClose({ code, reason: secrets.redact(reason) })),
      });
    }

    function lose(cause: string): void {
      socket?.close();
      socket = undefined;
      calls.suspend();
      if (onDemand && calls.isEmpty) return;
      const message = `The connection to the Gateway at ${settings.address} dropped: ${cause}.`;
      fork(Effect.logDebug(message));
      redial({
        error: new ConnectionFailed({ reason: "dropped", retryable: true, message }),
        livedMs: now() - openedAt,
      });
    }

    function giveUp({ error, final }: GaveUp): void {
      if (final) finalError = error;
      calls.failAll(error);
      // The state is still "dialling" while listeners hear of the failure, so a listener that makes a call cannot start
      // an endless series of reconnects.
      setStatus({ state: "failed", error });
      dialling = false;
      calls.failAll(error);
    }

    const reconnect = makeReconnect(settings.reconnect, signIn, (attempt) =>
      setStatus({ state: "reconnecting", attempt }),
    );

    function redial(drop?: Drop): void {
      if (socket || dialling || finalError) return;
      dialling = true;
      const counted = drop || status.state === "failed" ? Metric.increment(reconnects) : Effect.void;
      fork(
        reconnect(drop).pipe(
          Effect.catchAllDefect((defect) => {
            const message = secrets.redact(`Reconnecting failed: ${String(defect)}`);
            return Effect.fail({ error: new ConnectionFailed({ reason: "dropped", message }), final: false });
          }),
          Effect.tap(() => counted),
          Effect.match({ onSuccess: adopt, onFailure: giveUp }),
        ),
      );
    }

    function listen(listener: ConnectionListener): () => void {
      listeners = [...listeners, listener];
      return () => {
        listeners = listeners.filter((other) => other !== listener);
      };
    }

    /**
     * The callers of `ready` share one set, because thousands may wait at once and each listener is called for every
     * frame.
     */
    const awaitingReady = new Set<(outcome: Effect.Effect<void, ConnectionFailed>) => void>();
    listen({
      status(next) {
        if (next.state === "reconnecting") return;
        for (const resume of awaitingReady)
          resume(next.state === "failed" ? Effect.fail(next.error) : Effect.void);
        awaitingReady.clear();
      },
    });

    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        socket?.close();
        socket = undefined;
        const message = "This client has been closed. Make calls while its layer is still open.";
        giveUp({ error: new ConnectionFailed({ reason: "closed", message }), final: true });
      }),
    );
    if (onDemand) first.socket.close();
    else adopt(first);

    return {
      listen,
      status: () => status,
      hello: () => hello,
      ready: Effect.async<void, ConnectionFailed>((resume) => {
        if (finalError) return resume(Effect.fail(finalError));
        if (socket) return resume(Effect.void);
        if (dialling && status.state === "failed") return resume(Effect.fail(status.error));
        awaitingReady.add(resume);
        redial();
        return Effect.sync(() => void awaitingReady.delete(resume));
      }),
      submit(call) {
        if (finalError) {
          call.fail(finalError);
          return Effect.void;
        }
        const ticket = calls.add(call);
        redial();
        return Effect.sync(() => calls.withdraw(ticket));
      },
    };
  });
