import type * as Duration from "effect/Duration";
import type { Dial } from "../../gateway/Transport.js";
import type { Accept } from "./dispatch.js";
import type { World } from "./state/World.js";

/** A frame on an in-memory socket. */
export interface Traffic {
  readonly direction: "toGateway" | "toClient";
  readonly frame: { readonly type: string; readonly [field: string]: unknown };
}

/**
 * What happens to a frame. `"cut"` loses it and drops its socket; `"cut-after"` delivers it first.
 * A delay holds up the frames behind it too, as on a real socket, unless `reorder` is set.
 */
export type Fault =
  | "lose"
  | "double"
  | "cut"
  | "cut-after"
  | { readonly delay: Duration.DurationInput; readonly reorder?: boolean };

export type Interceptor = (traffic: Traffic) => Fault | undefined;

/** One direction of a socket: it runs deliveries in order, and never inside the call that sent them. */
class Lane {
  private readonly queue: Array<() => void> = [];
  private head = 0;
  private busy = false;
  private held = false;

  constructor(private readonly world: World) {}

  push(delivery: () => void): void {
    this.queue.push(delivery);
    this.wake();
  }

  pushDelay(delay: Duration.DurationInput): void {
    this.push(() => {
      this.held = true;
      this.world.after(delay, () => {
        this.held = false;
        this.wake();
      });
    });
  }

  private wake(): void {
    if (this.busy) return;
    this.busy = true;
    queueMicrotask(() => {
      try {
        while (!this.held && this.head < this.queue.length) this.queue[this.head++]?.();
      } finally {
        this.queue.splice(0, this.head);
        this.head = 0;
        this.busy = false;
      }
    });
  }
}

/** The in-memory front. */
export const makeDial =
  (world: World, accept: Accept, interceptor: () => Interceptor | undefined): Dial =>
  (target, listener) => {
    const lanes = { toGateway: new Lane(world), toClient: new Lane(world) };
    let clientOpen = true;
    let cut = false;

    function carry(direction: Traffic["direction"], text: string, deliver: () => void): void {
      if (cut) return;
      const lane = lanes[direction];
      const fault = interceptor()?.({ direction, frame: JSON.parse(text) });
      if (typeof fault === "object") {
        if (fault.reorder) return void world.after(fault.delay, () => lane.push(deliver));
        lane.pushDelay(fault.delay);
      }
      if (fault !== "lose" && fault !== "cut") lane.push(deliver);
      if (fault === "double") lane.push(deliver);
      if (fault === "cut" || fault === "cut-after") {
        cut = true;
        lane.push(() => peer?.connection.close(1006));
      }
    }

    const close = (code: number, reason: string) =>
      lanes.toClient.push(() => {
        if (!clientOpen) return;
        clientOpen = false;
        listener.close(code, reason);
      });
    const peer = accept({
      send: (text) => carry("toClient", text, () => clientOpen && listener.message(text)),
      close,
      origin: target.headers.origin ?? target.headers.Origin,
      checksSignatures: world.options.checkSignatures ?? false,
      servesHttp: false,
    });
    if (!peer) close(1006, "");

    return {
      send: (text) => {
        if (clientOpen) carry("toGateway", text, () => peer?.receive(text));
      },
      close: () => {
        clientOpen = false;
        lanes.toGateway.push(() => peer?.connection.ended());
      },
    };
  };
