// The end of a command wakes its agent as a heartbeat, and the Gateway spaces an agent's heartbeats out.
import { prompt } from "./delegation.js";
import type { MethodHandlers } from "./MethodHandlers.js";
import { speak } from "./speech.js";
import type { Step } from "./state/options.js";
import type { Session } from "./state/Session.js";
import type { World } from "./state/World.js";

const [leastSpacingMs, intervalMs] = [30_000, 1_800_000];
const keepSilent: Step = { name: "keep silent", play: (run) => speak(run, ["NO_REPLY"], 1, undefined) };

/** Runs the session's held wakes, and says whether it had any. */
function beat(world: World, { key, agentId }: Session): boolean {
  const held = world.heldWakes.get(key);
  if (held === undefined) return false;
  world.heldWakes.delete(key);
  world.wokenAt.set(agentId, world.now());
  for (const wake of held) wake();
  return true;
}

/** A wake just after a heartbeat waits for 30 seconds to pass, and any later one for the next regular heartbeat. */
export function atNextHeartbeat(world: World, session: Session, wake: () => void): void {
  world.heldWakes.set(session.key, [...(world.heldWakes.get(session.key) ?? []), wake]);
  const sinceMs = world.now() - (world.wokenAt.get(session.agentId) ?? Number.NEGATIVE_INFINITY);
  const waitMs = (sinceMs < leastSpacingMs ? leastSpacingMs : intervalMs) - sinceMs;
  if (waitMs > 0) world.after(waitMs, () => void beat(world, session));
  else beat(world, session);
}

export const heartbeatHandlers = (world: World): MethodHandlers => ({
  "last-heartbeat": () => (world.wokenAt.size > 0 ? { ts: Math.max(...world.wokenAt.values()) } : null),

  wake: ({ sessionKey = "", text }) => {
    const session = world.sessions.get(sessionKey);
    if (session && !beat(world, session))
      prompt(world, session, { id: world.newId(), text, kind: "heartbeat", steps: [keepSilent] });
    return { ok: session !== undefined };
  },
});
