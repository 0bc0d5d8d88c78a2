import * as Effect from "effect/Effect";
import {
  type Call,
  type MethodName,
  type Methods,
  type PlacedTool,
  pluginId,
  protocolVersion,
  scopeOf,
} from "../companion/protocol.js";
import type { ApprovalSummary } from "../domain/Approval.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";

export const setupCommand = "npx openclaw-sdk setup";

const replyMarginMs = 60_000;
/** The time limits of the methods that run git, or may wait for the Gateway's database. */
const slowMethods: Partial<Record<MethodName, number>> = {
  patch: 600_000,
  finishPatch: 600_000,
  erase: 120_000,
};

/** Every one of the companion's methods is safe to repeat. */
export const callCompanion = <Name extends MethodName>(
  connection: ConnectionService,
  name: Name,
  params: Parameters<Methods[Name]>[0],
  scope?: AppScope,
): Effect.Effect<ReturnType<Methods[Name]>, GatewayError> =>
  connection.request({
    method: `${pluginId}.${name}`,
    spec: { scope: scopeOf[name] },
    params: present(params),
    repeatable: true,
    options: {
      scope: scope ?? anyScope(connection),
      longPoll: name === "next" || name === "generate",
      // The companion itself replies when a call's own time is up.
      timeoutMs: "timeoutMs" in params ? params.timeoutMs + replyMarginMs : slowMethods[name],
    },
  }) as Effect.Effect<ReturnType<Methods[Name]>, GatewayError>;

/** Any scope that this client holds. Each of them is enough to read from the companion. */
export const anyScope = ({ hasScope }: ConnectionService): AppScope =>
  (["agent.run", "session.read", "agent.read", "session.write", "approval.respond"] as const).find(
    hasScope,
  ) ?? "session.read";

/** Whether the Gateway has a companion that this SDK can use. */
export const hasCompanion = (connection: ConnectionService): Effect.Effect<boolean, GatewayError> =>
  callCompanion(connection, "status", {}).pipe(
    Effect.map(({ protocol, problem }) => protocol === protocolVersion && problem === undefined),
    Effect.catchIf(
      (error) => error._tag !== "ConnectionFailed",
      () => Effect.succeed(false),
    ),
  );

/** The app's tools that a session has had, by the names that its transcript has for them. */
export const appToolsOf = (
  connection: ConnectionService,
  sessionKey: string,
): Effect.Effect<
  { readonly tools: ReadonlyArray<PlacedTool>; readonly latest: ReadonlyArray<string> },
  GatewayError
> =>
  Effect.catchIf(
    callCompanion(connection, "status", { sessionKey }),
    (error) => error._tag !== "ConnectionFailed",
    () => Effect.succeed({ tools: [], latest: [] }),
  );

export const heldApproval = ({
  id,
  runId,
  sessionKey,
  toolName,
  toolCallId,
  childSessionKey,
  args,
  where,
  expiresAt,
}: Call): ApprovalSummary => {
  const command = toolName === "exec" && typeof args.command === "string" ? args.command : undefined;
  const envKeys = command === undefined ? [] : Object.keys(args.env ?? {});
  const target = [args.path, args.url, args.query].find((value) => typeof value === "string");
  return present({
    id,
    runId,
    sessionKey,
    toolName,
    toolCallId,
    childSessionKey,
    command,
    args,
    expiresAt,
    ...where,
    kind: "tool",
    summary: command ?? (target ? `${toolName} ${target}` : toolName),
    envKeys: envKeys.length > 0 ? envKeys : undefined,
    risk: "unknown",
    decisions: ["allow-once", "deny"],
    reusable: false,
  });
};
