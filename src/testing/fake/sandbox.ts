// What the companion's sandbox and variables mean for a command that the fake only pretends to run.
import { blockedHostLine, mayReach } from "../../companion/network.js";
import type { Run } from "./state/Run.js";

interface Outcome {
  readonly output: string;
  readonly exitCode: number;
}

/** What a command does besides printing. */
export interface Conduct {
  readonly reaches?: ReadonlyArray<string> | undefined;
  readonly leavesFolder?: boolean | undefined;
}

/** How a command ends under its run's policy. `scripted` is its outcome where nothing stands in its way. */
export function outcomeIn(
  { world, session, id }: Run,
  command: string,
  { reaches = [], leavesFolder }: Conduct,
  scripted: Outcome,
): Outcome {
  const binding = world.companion?.bindingOf(session.key, id);
  const { sandbox, variables = {} } = typeof binding === "object" ? binding : {};
  if (sandbox && leavesFolder) return { output: "No such file or directory", exitCode: 1 };
  const blocked = reaches
    .map((host) => (/:\d+$/.test(host) ? host : `${host}:443`).toLowerCase())
    .filter((target) => !mayReach(sandbox?.network ?? "open", target));
  if (blocked.length > 0) return { output: blocked.map(blockedHostLine).join("\n"), exitCode: 1 };
  const name = /^printenv (\w+)$/.exec(command)?.[1] ?? "";
  return Object.hasOwn(variables, name) ? { output: `${variables[name]}\n`, exitCode: 0 } : scripted;
}
