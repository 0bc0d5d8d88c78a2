import * as Context from "effect/Context";
import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import {
  type GatewayError,
  type InvalidInput,
  type NotFound,
  type OutcomeUnknown,
  RequestRefused,
} from "../domain/errors.js";
import { decodeInput, invalid, Millis, Name } from "../domain/input.js";
import type { ToolResult, ToolSummary } from "../domain/Tool.js";
import { present } from "../domain/values.js";

import { notFound } from "../gateway/notFound.js";
import type { Params } from "../protocol/methods.js";
import { readAgent } from "../resources/agents.js";
import { textOf } from "../resources/rows.js";
import { findSession } from "../resources/sessions.js";
import { readCatalog, readToolSpace, toolSource } from "../resources/toolSpace.js";
import { makeKeyedCalls } from "./keyedCalls.js";

/** Whose tools: a session's, an agent's, or the default agent's. */
export interface ToolQuery {
  readonly sessionKey?: string | undefined;
  readonly agentId?: string | undefined;
}

/** How a tool is called. */
export interface InvokeOptions extends ToolQuery {
  readonly args?: Readonly<Record<string, unknown>> | undefined;
  /** Names the call. Repeating it on this client gives the first outcome, and does not run the tool again. */
  readonly idempotencyKey?: string | undefined;
  /** How long to wait for the result, one minute by default. After that it is `OutcomeUnknown`. */
  readonly timeout?: Duration.DurationInput | undefined;
}

/** The tools that agents have. */
export interface ToolsService {
  /** Needs `agent.read`. Only with a `sessionKey` does it know what is hidden and what asks first. */
  list(query?: ToolQuery): Effect.Effect<ReadonlyArray<ToolSummary>, GatewayError | NotFound>;
  /**
   * Calls a tool, once. Needs `tools.invoke`. A tool that the Gateway keeps for runs, such as `exec`, is
   * `NotFound`. `RequestRefused` has the `code` `requires_approval`, `forbidden` or, if the tool threw,
   * `internal_error`.
   */
  invoke(
    name: string,
    options?: InvokeOptions,
  ): Effect.Effect<ToolResult, GatewayError | NotFound | OutcomeUnknown>;
}

const owner = { sessionKey: Schema.optional(Name), agentId: Schema.optional(Name) };
const decodeName = decodeInput(Name, "name");
const decodeQuery = decodeInput(Schema.Struct(owner), "query");
const decodeOptions = decodeInput(
  Schema.Struct({
    ...owner,
    args: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
    idempotencyKey: Schema.optional(Name),
    timeout: Schema.optional(Millis),
  }),
  "options",
);

const refusal = (name: string, code: string, cause: string): NotFound | InvalidInput | RequestRefused => {
  if (code === "not_found") {
    return notFound("tool", name, "It is unknown, or like exec and the file tools, only a run can call it.");
  }
  if (code === "validation_error") return invalid("args", cause);
  const message =
    code === "requires_approval"
      ? `The tool ${name} needs an approval, which a direct call cannot ask for. Have a run call it.`
      : `The tool ${name} ${code === "forbidden" ? "was blocked" : "failed"}: ${cause}`;
  return new RequestRefused({ method: "tools.invoke", code, message });
};

type InvokeError = GatewayError | NotFound | OutcomeUnknown;

/** A tool that threw may have acted first, and so may one whose reply was lost or could not be read. */
const neverRan = (error: InvokeError): boolean =>
  error._tag === "RequestRefused"
    ? error.code !== "internal_error"
    : error._tag !== "OutcomeUnknown" && error._tag !== "InvalidReply";

const make = Effect.gen(function* () {
  const { connection } = yield* OpenClawCore;
  const onceByKey = makeKeyedCalls<ToolResult, InvokeError>(neverRan);

  const callTool = Effect.fnUntraced(function* (
    params: Params<"tools.invoke">,
    timeoutMs: number | undefined,
  ): Effect.fn.Return<ToolResult, InvokeError> {
    const { name } = params;
    const { ok, error, output, source } = yield* connection.callOnce("tools.invoke", params, { timeoutMs });
    if (ok) return { toolName: name, source: toolSource(source), text: textOf(output), output };
    return yield* refusal(
      name,
      error?.code ?? "unknown",
      connection.redact(error?.message ?? "no cause given"),
    );
  });

  return Tools.of({
    list: (query = {}) =>
      Effect.gen(function* () {
        const { sessionKey, agentId } = yield* decodeQuery(query);
        if (sessionKey === undefined) return yield* readCatalog(connection, agentId);
        const { key } = yield* findSession(connection, sessionKey, "agent.read", agentId);
        return (yield* readToolSpace(connection, key)).list();
      }),
    invoke: (toolName, options = {}) =>
      Effect.gen(function* () {
        const name = yield* decodeName(toolName);
        const { sessionKey, agentId, timeout, ...call } = yield* decodeOptions(options);
        // The Gateway would run the tool for a session that does not exist, under other rules than were meant.
        const owner =
          sessionKey === undefined
            ? { agentId: (yield* readAgent(connection, agentId, "tools.invoke")).id }
            : { sessionKey: (yield* findSession(connection, sessionKey, "tools.invoke", agentId)).key };
        const params = present({ name, ...owner, ...call });
        const invoke = callTool(params, timeout);
        const key = call.idempotencyKey;
        return yield* key === undefined ? invoke : onceByKey(key, JSON.stringify(params), invoke);
      }),
  });
});

/**
 * The `tools` namespace.
 *
 * @example
 * import { Tools } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Tools, (tools) => tools.list());
 */
export class Tools extends Context.Tag("@openclaw/sdk/Tools")<Tools, ToolsService>() {
  static readonly layer: Layer.Layer<Tools, never, OpenClawCore> = Layer.effect(Tools, make);
}
