import type { RequestFrame } from "../../protocol/frames.js";
import { methods as otherMethods } from "../../protocol/generated/rest.js";
import { checkParams, coreMethods, type Method, type Params } from "../../protocol/methods.js";
import { approvalHandlers } from "./approvals.js";
import { artifactHandlers } from "./artifacts.js";
import { catalogHandlers } from "./catalog.js";
import { chatHandlers } from "./chat.js";
import { companionMethods } from "./companion.js";
import { environmentHandlers } from "./environments.js";
import { gitHandlers } from "./git.js";
import { admit, checkSignature, maxPayload } from "./handshake.js";
import { heartbeatHandlers } from "./heartbeats.js";
import { historyHandlers } from "./history.js";
import { Later, type MethodHandlers } from "./MethodHandlers.js";
import { deviceHandlers } from "./pairing.js";
import { processMethods } from "./processes.js";
import { questionHandlers } from "./questions.js";
import { sessionHandlers } from "./sessions.js";
import { Connection, type Socket } from "./state/Connection.js";
import { invalid, RefusedCall, unavailable } from "./state/RefusedCall.js";
import type { Cancel, World } from "./state/World.js";
import { taskHandlers } from "./tasks.js";

/** Takes a new socket from a front, unless sockets are being refused. */
export type Accept = (
  socket: Socket,
) => { readonly connection: Connection; readonly receive: (text: string) => void } | undefined;

type Handler = (params: unknown, caller: Connection) => unknown;

const specs = { ...otherMethods, ...coreMethods };

export const isAccepting = (world: World): boolean => !world.refusing && !world.down && !world.onDrained;

const allHandlers = (world: World): MethodHandlers => ({
  ...approvalHandlers(world),
  ...artifactHandlers(world),
  ...catalogHandlers(world),
  ...chatHandlers(world),
  ...deviceHandlers(world),
  ...environmentHandlers(world),
  ...gitHandlers(world),
  ...heartbeatHandlers(world),
  ...historyHandlers(world),
  ...questionHandlers(world),
  ...sessionHandlers(world),
  ...(world.isNewer ? {} : taskHandlers(world)),
});

function parse(text: string): RequestFrame | undefined {
  try {
    const frame = JSON.parse(text);
    return frame.type === "req" && typeof frame.id === "string" && typeof frame.method === "string"
      ? frame
      : undefined;
  } catch {
    return undefined;
  }
}

function validate(method: Method, params: unknown): void {
  const mismatch = checkParams(specs[method], params);
  if (mismatch)
    throw invalid(`invalid ${method} params: ${mismatch.path || "the value"} ${mismatch.problem}`);
}

const asRefusal = (error: unknown): RefusedCall =>
  error instanceof RefusedCall ? error : unavailable(String(error));

const isTooLarge = (text: string, limit: number): boolean =>
  text.length * 3 > limit && new TextEncoder().encode(text).length > limit;

export function makeAccept(world: World): Accept {
  const handlers = new Map(Object.entries(allHandlers(world))) as Map<string, Handler>;

  const outsideSchema = new Map([...companionMethods(world), ...processMethods(world)]);

  function call(caller: Connection, { method, params }: RequestFrame): unknown {
    if (outsideSchema.has(method)) return outsideSchema.get(method)?.(params, caller);
    const handler = handlers.get(method);
    if (!handler) {
      // To anyone else, an unknown method looks like a missing scope.
      caller.require("admin");
      throw invalid(`unknown method: ${method}`);
    }
    const { scope } = specs[method as Method];
    caller.require(scope === "dynamic" ? "write" : scope.replace("operator.", ""));
    if (world.onDrained) {
      const { error } = unavailable(`${method} unavailable during gateway restart`);
      throw new RefusedCall({
        ...error,
        retryable: true,
        retryAfterMs: 1000,
        details: { method, reason: "gateway-restarting" },
      });
    }
    if (method !== "approval.resolve") validate(method as Method, params);
    return handler(params ?? {}, caller);
  }

  function serve(caller: Connection, request: RequestFrame): void {
    try {
      const result = call(caller, request);
      if (result instanceof Later) result.start((payload) => caller.reply(request.id, payload));
      else if (result instanceof Promise)
        result.then(
          (payload) => caller.reply(request.id, payload),
          (error) => caller.refuse(request.id, asRefusal(error)),
        );
      else caller.reply(request.id, result);
    } catch (error) {
      caller.refuse(request.id, asRefusal(error));
    }
  }

  async function greet(caller: Connection, { id, method, params }: RequestFrame): Promise<void> {
    try {
      if (method !== "connect") throw invalid("invalid handshake: first request must be connect");
      validate(method, params);
      const connect = params as Params<"connect">;
      if (caller.socket.checksSignatures) await checkSignature(world, caller, connect);
      if (caller.state === "challenged")
        caller.reply(id, admit(world, caller, connect, [...handlers.keys(), ...outsideSchema.keys()]));
    } catch (error) {
      const refusal = asRefusal(error);
      caller.refuse(id, refusal);
      caller.close(refusal.message === "protocol mismatch" ? 1002 : 1008, refusal.message);
    }
  }

  return (socket) => {
    if (!isAccepting(world)) return undefined;
    let cancelTick: Cancel | undefined;
    const connection = new Connection(world.newId(), socket, () => {
      cancelTick?.();
      world.connections.delete(connection);
    });
    function scheduleTick(): void {
      const { tickInterval } = world.options;
      if (tickInterval === undefined) return;
      cancelTick = world.after(tickInterval, () => {
        if (connection.state === "ready") connection.sendEvent("tick", `{"ts":${world.now()}}`);
        scheduleTick();
      });
    }
    function receive(text: string): void {
      if (connection.state === "closed" || connection.halfOpen) return;
      const request = parse(text);
      if (isTooLarge(text, maxPayload(world))) connection.close(1009);
      else if (request && connection.state === "ready") serve(connection, request);
      else if (request) void greet(connection, request);
      else if (connection.state === "ready") connection.refuse("invalid", invalid("invalid request frame"));
      else connection.close(1008, "invalid request frame");
    }
    world.connections.add(connection);
    scheduleTick();
    const payload = { nonce: connection.id, ts: world.now() };
    connection.send(JSON.stringify({ type: "event", event: "connect.challenge", payload }));
    return { connection, receive };
  };
}
