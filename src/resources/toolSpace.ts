import * as Effect from "effect/Effect";
import { pluginId } from "../companion/protocol.js";
import { coreToolTraits } from "../domain/coreTools.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { ToolSource, type ToolSpace, type ToolSummary } from "../domain/Tool.js";
import { knownOr, present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { readAgent } from "./agents.js";
import { appToolsOf } from "./companion.js";
import { findSession } from "./sessions.js";

/** What the catalog and a session's effective tools both tell. */
interface ToolRow {
  readonly id: string;
  readonly label: string;
  readonly description: string;
  readonly source: string;
  readonly pluginId?: string | undefined;
  readonly mcpServer?: string | undefined;
  readonly risk?: string | undefined;
}

type Gate = Pick<ToolSummary, "approvalPolicy" | "requiresApproval">;

/** A permission mode gates `exec` alone. Whether a plugin asks about any other tool cannot be known. */
const execGates: ReadonlyMap<string | undefined, Gate> = new Map([
  ["guarded", { approvalPolicy: "ask", requiresApproval: true }],
  ["workspace", { approvalPolicy: "review", requiresApproval: "unknown" }],
  ["read-only", { approvalPolicy: "deny", requiresApproval: false }],
  ["full", { approvalPolicy: "allow", requiresApproval: false }],
]);
const unknownGate: Gate = { approvalPolicy: "unknown", requiresApproval: "unknown" };

export const toolSource = (source: string | undefined): ToolSource =>
  source === "core" ? "openclaw" : knownOr(ToolSource.literals, source);

const toolSummary = (row: ToolRow, hidden: ToolSummary["hidden"], mode?: string): ToolSummary => {
  const isCore = row.source === "core";
  const traits = isCore ? coreToolTraits(row.id) : undefined;
  return present({
    name: row.id,
    label: row.label,
    description: row.description,
    source: toolSource(row.source),
    pluginId: row.pluginId,
    mcpServer: row.mcpServer,
    schema: "unknown",
    ...((isCore && row.id === "exec" && execGates.get(mode)) || unknownGate),
    runtimeCompatibility: "unknown",
    hidden,
    readOnly: traits === undefined ? "unknown" : !traits.writes,
    canWrite: traits?.writes ?? "unknown",
    actsOnHost: traits?.host ?? "unknown",
    risk: knownOr(["low", "medium", "high"], row.risk),
  });
};

const catalogRows = (connection: ConnectionService, agentId: string) =>
  Effect.map(connection.call("tools.catalog", { agentId }), ({ groups }) =>
    groups.flatMap((group) => group.tools),
  );

/** An agent's tools. Which of them a run is offered, and what asks first, depends on its session. */
export const readCatalog = (
  connection: ConnectionService,
  agentId: string | undefined,
): Effect.Effect<ReadonlyArray<ToolSummary>, GatewayError | NotFound> =>
  readAgent(connection, agentId, "agent.read").pipe(
    Effect.flatMap((agent) => catalogRows(connection, agent.id)),
    Effect.map((rows) => rows.map((row) => toolSummary(row, "unknown"))),
  );

/** The tools that a session is offered, and as hidden ones, the rest of its agent's. Needs `agent.read`. */
export const readToolSpace = (
  connection: ConnectionService,
  sessionKey: string,
): Effect.Effect<ToolSpace, GatewayError | NotFound> =>
  Effect.gen(function* () {
    const session = yield* findSession(connection, sessionKey, "agent.read");
    const effective = yield* connection.call("tools.effective", { sessionKey: session.key });
    const catalog = yield* catalogRows(connection, effective.agentId);
    const mode =
      session.permissionMode ??
      (yield* readAgent(connection, effective.agentId, "agent.read")).defaultPermissionMode;
    const tools = new Map<string, ToolSummary>();
    for (const row of effective.groups.flatMap((group) => group.tools)) {
      tools.set(row.id, toolSummary(row, row.deniedBySession === true, mode));
    }
    for (const row of catalog) if (!tools.has(row.id)) tools.set(row.id, toolSummary(row, true, mode));
    const app = [...tools.values()].some((tool) => tool.pluginId === pluginId)
      ? yield* appToolsOf(connection, session.key)
      : { tools: [], latest: [] as ReadonlyArray<string> };
    for (const tool of tools.values()) if (tool.pluginId === pluginId) tools.delete(tool.name);
    for (const { name, description, parameters, readOnly, shownAs } of app.tools) {
      const row = toolSummary(
        { id: name, label: name, description, source: "app" },
        !app.latest.includes(shownAs),
      );
      tools.set(name, {
        ...row,
        schema: parameters as Record<string, unknown>,
        readOnly,
        canWrite: !readOnly,
        actsOnHost: false,
      });
    }
    return {
      list: () => [...tools.values()],
      get: (name) => tools.get(name),
      notices: effective.notices?.map((notice) => notice.message) ?? [],
    };
  });
