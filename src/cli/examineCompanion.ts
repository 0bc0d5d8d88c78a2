// What `doctor` tries on a Gateway that has the companion.
import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import {
  type AgentReport,
  type CheckupReport,
  checkupMethod,
  trialOutcomes,
  trialSessionName,
} from "../companion/checkupReport.js";
import { pluginId } from "../companion/protocol.js";
import type { GatewayError } from "../domain/errors.js";
import { sessionKeyOf } from "../domain/ids.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { valueAt } from "../node/gatewayConfig.js";
import { gatewaySettings } from "../node/gatewaySettings.js";
import { setArchived } from "../resources/archive.js";
import { setupCommand } from "../resources/companion.js";
import { describeChange } from "./config/changes.js";
import type { Finding } from "./findings.js";
import { slotsFindings } from "./slots.js";

const scope = "agent.run";
const trialMs = 90_000;
const runSetup = `Run \`${setupCommand}\` on the Gateway's host.`;

/** Starts a run that the companion stops before its model call, and gives the error with which it ends. */
const trialRun = (connection: ConnectionService, agentId: string): Effect.Effect<string, GatewayError> => {
  const runId = `${trialSessionName}-${randomUUID()}`;
  const key = sessionKeyOf(agentId, runId);
  const send = { sessionKey: key, message: "This is a check. Say nothing.", idempotencyKey: runId };
  return Effect.acquireUseRelease(
    connection.call("sessions.create", { key, permissionMode: "read-only" }, { scope }),
    () =>
      connection.call("chat.send", send, { scope }).pipe(
        Effect.andThen(
          connection.call("agent.wait", { runId, timeoutMs: trialMs }, { scope, timeoutMs: 2 * trialMs }),
        ),
        Effect.map(({ status, error }) => error ?? `it ended as "${status}"`),
      ),
    // Without admin, the Gateway deletes only what is archived.
    ({ sessionId }) =>
      setArchived(connection, { key, sessionId }, true, { scope }).pipe(
        Effect.andThen(connection.call("sessions.delete", { key, archivedOnly: true }, { scope })),
        Effect.ignore,
      ),
  );
};

const toolsFinding = Effect.fnUntraced(function* (
  connection: ConnectionService,
  { id, mount }: AgentReport,
  runtime: string,
): Effect.fn.Return<Finding, GatewayError> {
  const topic = `App tools (${id})`;
  // On another runtime nothing is sure to stop the run before it costs a model call.
  if (runtime !== "openclaw" && runtime !== "auto")
    return { topic, state: `not tried on the runtime ${runtime}` };
  const ending = yield* Effect.catchTag(trialRun(connection, id), "RequestRefused", ({ message }) =>
    Effect.succeed(message),
  );
  if (ending.includes(trialOutcomes.offered)) return { topic, state: "a trial run was offered one" };
  return ending.includes(trialOutcomes.hidden)
    ? {
        topic,
        state: "the Gateway's tool policy hid one from a trial run",
        next: `Runs with tools will fail. Add "${pluginId}" to each \`allow\` list, and let no \`deny\` list cover it, under ${mount ? "tools.sandbox.tools, " : ""}tools and agents.entries.${id}.tools.`,
      }
    : {
        topic,
        state: `a trial run did not get as far as its model: ${ending}`,
        next: "The Gateway's log has more.",
      };
});

const filesFinding = ({ id, folder, mount, skills, blockedSkills }: AgentReport): Finding => ({
  topic: `Files (${id})`,
  state: [
    `runs work in ${folder}${mount ? `, which their sandbox shows as ${mount}` : ""}`,
    ...(skills > 0 ? [`the rules let them read ${skills - blockedSkills.length} of ${skills} skills`] : []),
  ].join("; "),
  next:
    blockedSkills.length > 0
      ? `Move these skills out of a linked file: ${blockedSkills.join(", ")}`
      : undefined,
});

/** While a run is bound, its session has no mode, and so the agent's own exec policy applies after the handler. */
function commandsFinding(
  config: unknown,
  { id, mount }: AgentReport,
  defaultMode: string | undefined,
): Finding {
  const topic = `Commands (${id})`;
  const setting = `agents.entries.${id}.tools.exec.mode`;
  const mode = valueAt(config, ...setting.split(".")) ?? valueAt(config, "tools", "exec", "mode");
  if (mode === "deny") return { topic, state: 'none runs, since tools.exec.mode is "deny"' };
  // The Gateway names no default mode for an agent that may have a sandbox.
  if (defaultMode === "full" || (mount !== undefined && (mode ?? "full") === "full"))
    return { topic, state: "the handler alone decides" };
  const policy =
    (mode ?? "full") === "full" ? "the host's exec approvals are strict" : `tools.exec.mode is "${mode}"`;
  return {
    topic,
    state: `${policy}, so the Gateway refuses some that the handler approves, such as those with a redirection`,
    next: `Give the app an agent of its own, with ${setting} set to "full" and no stricter entry in \`openclaw approvals get\`. The handler is still asked about each command.`,
  };
}

function sandboxFinding({ sandbox }: CheckupReport): Finding {
  const topic = "Sandbox";
  if (sandbox === undefined) return { topic, state: "this companion has none", next: runSetup };
  return sandbox.problem === undefined
    ? { topic, state: "a trial command ran in one" }
    : {
        topic,
        state: "runs that ask for one are refused, and so are end users' commands",
        next: `It cannot be had, because ${sandbox.problem}`,
      };
}

function privacyFindings(config: unknown, { marked, unmarked, agents }: CheckupReport): Array<Finding> {
  const topic = "Private sessions";
  const memory = valueAt(config, "plugins", "slots", "memory") ?? "memory-core";
  const findings: Array<Finding> = [
    unmarked === 0
      ? { topic, state: `${marked} stored as background work, which dreaming and recall leave out` }
      : {
          topic,
          state: `${unmarked} could not be kept out of dreaming`,
          next: "The Gateway's log has the reason.",
        },
  ];
  for (const { id, dreamtOf } of agents.filter((agent) => agent.dreamtOf.length > 0))
    findings.push({
      topic,
      state: `dreaming has copied from ${dreamtOf.length} into the workspace of ${id}`,
      next: `Remove the copies: openclaw memory forget --agent ${id} ${dreamtOf.map((key) => `--session '${key.replaceAll("'", "'\\''")}'`).join(" ")}`,
    });
  if (memory !== "memory-core" && memory !== "none")
    findings.push({
      topic,
      state: `the memory plugin ${memory} may store and recall users' conversations, which the companion cannot prevent`,
      next: "Switch its automatic capture and recall off, or give the app a Gateway of its own.",
    });
  return findings;
}

function settingsFindings(config: unknown): Array<Finding> {
  const lacking = gatewaySettings
    .map(({ why, changes }) => ({ why, needed: changes(config).map(describeChange) }))
    .filter(({ needed }) => needed.length > 0);
  return lacking.length === 0
    ? [{ topic: "Settings", state: "the Gateway has all that `setup` asks for" }]
    : lacking.map(({ why, needed }) => ({
        topic: "Settings",
        state: `the owner has yet to ${needed.join(", and ")}`,
        next: `${why} ${runSetup}`,
      }));
}

export const examineCompanion = Effect.fnUntraced(function* (
  connection: ConnectionService,
): Effect.fn.Return<ReadonlyArray<Finding>, GatewayError> {
  const config = valueAt(yield* connection.call("config.get", {}, { scope }), "sourceConfig");
  const checkup = yield* Effect.either(
    connection.request({
      method: checkupMethod,
      spec: { scope: "operator.write" },
      params: {},
      repeatable: true,
      options: { scope, timeoutMs: 120_000 },
    }),
  );
  if (checkup._tag === "Left")
    return [
      { topic: "Companion", state: `its check-up failed: ${checkup.left.message}`, next: runSetup },
      ...settingsFindings(config),
    ];
  const report = checkup.right as CheckupReport;
  const { agents } = yield* connection.call("agents.list", {}, { scope });
  const findings: Array<Finding> = [
    { topic: "Companion", state: `installed on ${report.platform}, and it reads the Gateway's sessions` },
    ...settingsFindings(config),
    ...(yield* slotsFindings(connection)),
    ...privacyFindings(config, report),
    sandboxFinding(report),
  ];
  for (const agent of report.agents) {
    const listed = agents.find(({ id }) => id === agent.id);
    findings.push(
      yield* toolsFinding(connection, agent, listed?.agentRuntime?.id ?? "openclaw"),
      commandsFinding(config, agent, listed?.defaultPermissionMode),
      filesFinding(agent),
    );
  }
  return findings;
});
