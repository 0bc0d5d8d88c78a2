import type { MethodHandlers } from "./MethodHandlers.js";
import { invalid } from "./state/RefusedCall.js";
import type { Worker } from "./state/records.js";
import type { World } from "./state/World.js";

const PROFILE = { id: "fake", providerId: "fake" };

const LOCAL = {
  id: "gateway",
  type: "local",
  label: "Gateway local",
  status: "available",
  platform: "linux",
  sessionHost: true,
  trust: "persistent",
  capabilities: ["agent.run", "sessions", "tools", "workspace"],
};

export function environmentHandlers(world: World): MethodHandlers {
  // A destroyed worker stays listed.
  const summaryOf = ({ id, createdAt, destroyed }: Worker): object => ({
    id,
    type: "worker",
    status: destroyed ? "unavailable" : "available",
    trust: "disposable",
    worker: {
      profileId: PROFILE.id,
      providerId: PROFILE.providerId,
      state: destroyed ? "destroyed" : "ready",
      ageMs: world.now() - createdAt,
      attachedSessionIds: [],
      tunnelStatus: "stopped",
    },
  });

  return {
    "environments.list": () => ({
      environments: [LOCAL, ...[...world.workers.values()].map(summaryOf)],
      profiles: [PROFILE],
    }),

    "environments.status": ({ environmentId }) => {
      if (environmentId === LOCAL.id) return LOCAL;
      const worker = world.workers.get(environmentId);
      if (!worker) throw invalid("unknown environmentId");
      return summaryOf(worker);
    },

    "environments.create": ({ profileId, idempotencyKey }) => {
      if (profileId !== PROFILE.id) throw invalid(`Unknown worker profile: ${profileId}`);
      const earlier = [...world.workers.values()].find((worker) => worker.idempotencyKey === idempotencyKey);
      const worker = earlier ?? {
        id: `worker:${world.next()}`,
        idempotencyKey,
        createdAt: world.now(),
        destroyed: false,
      };
      world.workers.set(worker.id, worker);
      return summaryOf(worker);
    },

    "environments.destroy": ({ environmentId }) => {
      const worker = world.workers.get(environmentId);
      if (!worker) throw invalid(`Unknown worker environment: ${environmentId}`);
      worker.destroyed = true;
      return summaryOf(worker);
    },
  };
}
