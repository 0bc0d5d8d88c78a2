// Decides whether a run's commands are sandboxed, and refuses what cannot be enforced. It makes no calls.
import type { Network } from "../companion/network.js";
import type { BindParams } from "../companion/protocol.js";
import { Unsupported } from "../domain/errors.js";
import { endUserOf } from "../domain/ids.js";
import { setupCommand } from "../resources/companion.js";
import type { Capabilities } from "./capabilities.js";
import type { RunFacts } from "./choose.js";

/** What the caller asks for a run's commands. */
export interface CommandPolicy {
  readonly sandbox?: boolean | undefined;
  readonly network?: Network | undefined;
  /** The run's `env`, and the values of its `secrets`. */
  readonly variables?: Readonly<Record<string, string>> | undefined;
}

export interface CommandChoice extends Pick<BindParams, "sandbox" | "variables"> {
  /** Why each command must be refused, although the run itself may go on. */
  readonly refusal?: string | undefined;
}

const optOut = "The app can pass sandbox: false to run an end user's commands without one";

/** Why the companion could not change how this run's commands start. */
function obstacleOf({ companion }: Capabilities, { remote, candidates, mode }: RunFacts): string | undefined {
  if (!companion)
    return `the Gateway lacks the companion plugin, which \`${setupCommand}\` installs on its host`;
  if (remote) return "the companion does not reach a run on a node";
  const other = candidates.find(({ runtime }) => runtime !== "openclaw");
  if (other)
    return `the model ${other.model} runs on ${other.runtime}, which starts commands itself. Start a new session with runtime: "openclaw"`;
  return mode === "workspace"
    ? 'under permissionMode: "workspace" the Gateway\'s reviewer would judge the wrapper, and not the command. Use "guarded"'
    : undefined;
}

/** The name that `Unsupported` gives to what a caller demanded. */
export const featureOf = ({ sandbox, network = "open" }: CommandPolicy): string =>
  sandbox ? "sandbox" : network === "open" ? "secrets" : "networkPolicy";

export const cannotEnforce = (policy: CommandPolicy, why: string): Unsupported => {
  const feature = featureOf(policy);
  const what = { sandbox: "sandbox", networkPolicy: "network policy" }[feature] ?? "env and secrets";
  return new Unsupported({ feature, message: `The run's ${what} cannot be enforced: ${why}.` });
};

export function chooseCommands(
  gateway: Capabilities,
  run: RunFacts,
  policy: CommandPolicy,
): CommandChoice | Unsupported {
  const variables = Object.keys(policy.variables ?? {}).length > 0 ? policy.variables : undefined;
  // Only a sandbox can keep a command to a network policy.
  const required = policy.sandbox === true || (policy.network ?? "open") !== "open";
  const isDefault = policy.sandbox === undefined && endUserOf(run.sessionKey) !== undefined;
  const obstacle = obstacleOf(gateway, run);
  if (obstacle && (required || variables)) return cannotEnforce(policy, obstacle);
  if (!required && !isDefault) return { variables };
  const sandbox = { required, network: policy.network ?? "none" };
  if (obstacle === undefined) return { sandbox, variables };

  const refusal = `an end user's commands need a sandbox, but ${obstacle}. ${optOut}`;
  const isAsked = run.mode === "guarded" || run.mode === "read-only";
  const isHeld =
    gateway.companion && !run.remote && run.candidates.every(({ runtime }) => runtime === "openclaw");
  if (isAsked || isHeld) return { sandbox: { ...sandbox, refusal }, refusal };
  return new Unsupported({
    feature: "sandbox",
    message: `Under permissionMode: "${run.mode}" nothing could refuse a command, and ${refusal}.`,
  });
}
