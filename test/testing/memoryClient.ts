import { Effect } from "effect";
import type { FakeGateway } from "../../src/testing/index.js";
import { DEFAULT_SCOPES, type Frame } from "../rig/wire.js";

/** Lets everything in memory happen that needs no time. */
export const settled = Effect.promise(() => new Promise<void>((resolve) => setImmediate(resolve)));

/** A bare client on the in-memory front, as the device with this id. */
export const connect = (fake: FakeGateway.FakeGateway, params: object = {}, deviceId = "device") =>
  Effect.gen(function* () {
    const frames: Frame[] = [];
    const replies = new Map<string, Frame>();
    const link = fake.dial(
      { url: "ws://fake", headers: {} },
      {
        message: (text) => {
          const frame = JSON.parse(text);
          frames.push(frame);
          if (frame.type === "res") replies.set(frame.id, frame);
        },
        close: (code) => frames.push({ type: "close", code }),
      },
    );
    let requests = 0;
    /** Gives a function that reads the reply, if it has come. */
    const send = (method: string, params: object = {}) => {
      const id = `r${++requests}`;
      link.send(JSON.stringify({ type: "req", id, method, params }));
      return () => replies.get(id);
    };
    const call = (method: string, params?: object) =>
      Effect.suspend(() => Effect.map(settled, send(method, params)));
    const ok = (method: string, params?: object) =>
      Effect.map(call(method, params), (reply) => reply?.payload);
    const events = (name: string) =>
      frames.filter(({ event }) => event === name).map(({ payload }) => payload);
    const hello = yield* call("connect", {
      minProtocol: 4,
      maxProtocol: 4,
      client: { id: "gateway-client", version: "0", platform: "test", mode: "ui" },
      scopes: DEFAULT_SCOPES,
      caps: ["approvals", "tool-events"],
      device: { id: deviceId, publicKey: "key", signature: "unchecked", signedAt: 0, nonce: "nonce" },
      ...params,
    });
    return {
      hello,
      frames,
      send,
      call,
      ok,
      events,
      closeCode: () => frames.find(({ type }) => type === "close")?.code,
      stream: (name: string) =>
        events("agent").flatMap(({ stream, data }) => (stream === name ? [data] : [])),
      /** Starts a run in a guarded session whose key is its id. */
      start: (id: string, more: object = {}) =>
        Effect.suspend(() => {
          send("sessions.create", { key: id, permissionMode: "guarded" });
          return ok("chat.send", { sessionKey: id, idempotencyKey: id, message: `do ${id}`, ...more });
        }),
      outcome: (runId: string) => ok("agent.wait", { runId, timeoutMs: 0 }),
    };
  });
