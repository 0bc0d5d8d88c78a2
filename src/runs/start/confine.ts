import * as Effect from "effect/Effect";
import { cannotConfine, narrowingCommand } from "../../confinement/leaves.js";
import { coreToolTraits } from "../../domain/coreTools.js";
import { type GatewayError, Unsupported } from "../../domain/errors.js";
import { agentOf, isLeafKey, sessionKeysOfRun } from "../../domain/ids.js";
import { isConfined } from "../../domain/Session.js";
import { phrases } from "../../gateway/phrases.js";
import { setupCommand } from "../../resources/companion.js";
import { canonicalKey, checkSpelling } from "../../resources/sessionKey.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { Site } from "../Site.js";
import type { Plan } from "./params.js";

const scope = "agent.run";

/** The session of a run: the caller's, or else its own, in the form that this Gateway needs or in which its key has run. */
export const sessionFor = Effect.fnUntraced(function* (
  { connection, capabilities }: Site,
  plan: Plan,
): Effect.fn.Return<string, GatewayError> {
  const key = yield* canonicalKey(connection, plan.sessionKey ?? plan.runId, plan.agentId);
  if (plan.sessionKey !== undefined) return key;
  const [plain, leaf] = sessionKeysOfRun(agentOf(key) as string, plan.runId);
  const { open, companion } = yield* capabilities(scope);
  // The companion's hooks do not reach a node.
  const asLeaf =
    isConfined(plan.isolation, plan.permissionMode) &&
    open &&
    !(companion && (plan.environment as { id?: unknown })?.id !== "node");
  const [wanted, other] = asLeaf ? [leaf, plain] : [plain, leaf];
  if (plan.idempotencyKey === undefined) return wanted;
  const { session } = yield* connection.call("sessions.describe", { key: other }, { scope }).pipe(
    Effect.catchIf(
      (error) => phrases.unknownAgent.test(error.message),
      () => Effect.succeed({ session: null }),
    ),
  );
  return session && (session.status !== undefined || session.hasActiveRun) ? other : wanted;
});

const fileWriters: ReadonlySet<string> = new Set(["write", "edit", "apply_patch"]);

/** Whether the Gateway asks about a tool, or keeps it from running. A plugin's own tool may ask. */
const isEnforced = (tool: string, mode: Plan["permissionMode"]): boolean => {
  if (tool === "exec") return mode !== "full" && mode !== "workspace";
  if (mode === "read-only" && fileWriters.has(tool)) return true;
  return coreToolTraits(tool) === undefined && !tool.includes("__");
};

/** Refuses a send that would be less safe than its caller takes it to be. Joining a key never comes here. */
export const checkSafety = Effect.fnUntraced(function* (
  run: ActiveRun,
  plan: Plan,
  hooksApply = true,
): Effect.fn.Return<void, GatewayError | Unsupported> {
  const { sessionKey } = run.subject;
  const { deniedTools = [], asksQuestions } = run.handlers.current ?? {};
  if (plan.sessionKey !== undefined) yield* checkSpelling(plan.sessionKey);
  const { open, companion } = yield* run.site.capabilities(scope);
  const governed = companion && hooksApply;
  const feature = (["tools", "builtInTools", "instructions"] as const).find(
    (name) => plan[name] !== undefined,
  );
  if (feature !== undefined && !governed) {
    const remedy = companion
      ? "It does not govern nodes or other runtimes."
      : `Install it with \`${setupCommand}\` on the Gateway's host.`;
    return yield* new Unsupported({
      feature,
      message: `A run's ${feature} need the companion plugin. ${remedy}`,
    });
  }
  const loose = governed ? undefined : deniedTools.find((tool) => !isEnforced(tool, plan.permissionMode));
  if (loose !== undefined) {
    const message = `A rule denies "${loose}", but this run would not ask before it uses that tool. Take the rule out, or install the companion with \`${setupCommand}\`.`;
    return yield* new Unsupported({ feature: "denyTools", message });
  }
  if (isLeafKey(sessionKey)) {
    if (asksQuestions)
      run.warn(
        `The agent could ask no questions: on this Gateway its session is confined as a leaf. The owner allows them with \`${narrowingCommand}\`.`,
      );
  } else if (isConfined(plan.isolation, plan.permissionMode) && open && !governed)
    return yield* cannotConfine(sessionKey);
});
