import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { OpenClawCore } from "../Core.js";
import { needsLeaf, refuseModel } from "../confinement/choose.js";
import { narrowingCommand } from "../confinement/leaves.js";
import { candidatesOf } from "../confinement/models.js";
import { runIdFor, sessionKeysOfRun } from "../domain/ids.js";
import { testedVersion } from "../node/local/program.js";
import { NodeOpenClaw } from "../node/NodeOpenClaw.js";
import { setupCommand } from "../resources/companion.js";
import { defaultAgentId } from "../resources/sessionKey.js";
import { examineCompanion } from "./examineCompanion.js";
import { describeFinding, type Finding } from "./findings.js";

const examine = Effect.gen(function* () {
  const { connection, engine } = yield* OpenClawCore;
  const { version } = connection.hello().server;
  const gateway = yield* engine.site.capabilities("agent.run");
  const { open, companion, companionFault } = gateway;
  const agentId = defaultAgentId(connection);
  const candidates = yield* candidatesOf(engine.site, agentId, {}, "agent.run");
  const facts = { agentId, candidates, mode: "guarded", canApprove: true } as const;
  const [plain, leaf] = sessionKeysOfRun(agentId, runIdFor(undefined));
  const refusal = refuseModel(gateway, { ...facts, sessionKey: needsLeaf(gateway, facts) ? leaf : plain });
  const isOld = version.localeCompare(testedVersion, "en", { numeric: true }) < 0;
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
      state: candidates.map(({ model, runtime }) => `${runtime} for ${model}`).join(", then "),
      next: refusal?.message,
    },
    ...(companion
      ? yield* examineCompanion(connection)
      : [
          {
            topic: "Companion",
            state:
              companionFault ??
              "not installed: about half of all commands are refused, and runs take no tools",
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
