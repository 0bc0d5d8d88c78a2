import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { OpenClawCore } from "../Core.js";
import { protocolVersion } from "../companion/protocol.js";
import { narrowingCommand } from "../confinement/leaves.js";
import { sessionKeyOf } from "../domain/ids.js";
import { NodeOpenClaw } from "../node/NodeOpenClaw.js";
import { callCompanion, setupCommand } from "../resources/companion.js";
import { readState } from "../resources/history.js";
import { defaultAgentId } from "../resources/sessionKey.js";
import { examineCompanion } from "./examineCompanion.js";
import { describeFinding, type Finding } from "./findings.js";

const testedVersion = "2026.9.6";

const examine = Effect.gen(function* () {
  const { connection, engine } = yield* OpenClawCore;
  const { version } = connection.hello().server;
  const { open, companion } = yield* engine.site.capabilities("agent.run");
  const status = yield* Effect.orElseSucceed(callCompanion(connection, "status", {}), () => undefined);
  const { info } = yield* readState(
    connection,
    sessionKeyOf(defaultAgentId(connection), "main"),
    "agent.run",
  );
  // Before a session's first run, `auto` stands for the built-in runtime unless a plugin claims the model.
  const runtime = info.agentRuntime?.id?.replace(/^auto$/, "openclaw") ?? "openclaw";
  const isOld = version.localeCompare(testedVersion, "en", { numeric: true }) < 0;
  const fault =
    status &&
    (status.protocol === protocolVersion
      ? status.problem
      : `it speaks version ${status.protocol} of its protocol, and this SDK ${protocolVersion}`);
  const findings: ReadonlyArray<Finding> = [
    { topic: "Connection", state: new URL(connection.url).origin },
    { topic: "Pairing", state: "this device is paired" },
    {
      topic: "Version",
      state: `Gateway ${version}; the SDK is tested on ${testedVersion}`,
      next: isOld ? "Upgrade the Gateway: openclaw update" : undefined,
    },
    open && !companion
      ? {
          topic: "Isolation",
          state: "open: named sessions are refused, and runs have no questions or sub-agents",
          next: `Run \`${setupCommand}\`, or \`${narrowingCommand}\`.`,
        }
      : { topic: "Isolation", state: companion ? "kept by the companion" : "narrowed" },
    {
      topic: "Runtime",
      state: runtime,
      next:
        runtime === "openclaw"
          ? undefined
          : 'Only the built-in runtime is tested and governed. Set the model\'s agentRuntime.id to "openclaw".',
    },
    ...(companion
      ? yield* examineCompanion(connection)
      : [
          {
            topic: "Companion",
            state: fault ?? "not installed: about half of all commands are refused, and runs take no tools",
            next: `Run \`${setupCommand}\` on the Gateway's host, with the latest SDK.`,
          },
        ]),
  ];
  return findings;
});

export const doctor: Effect.Effect<number> = examine.pipe(
  Effect.provide(NodeOpenClaw.layerConfig),
  // An error's message has the next step.
  Effect.catchAll(({ _tag, message }) =>
    Effect.succeed<ReadonlyArray<Finding>>([
      { topic: _tag === "PairingRequired" ? "Pairing" : "Connection", state: _tag, next: message },
    ]),
  ),
  Effect.tap((findings) => Console.log(findings.map(describeFinding).join("\n"))),
  Effect.map((findings) => Number(findings.some(({ next }) => next))),
);
