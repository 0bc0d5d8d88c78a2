import type { Patches, PatchSummary } from "../../../companion/patchProtocol.js";
import type { World } from "./World.js";

interface Kept {
  readonly patch: PatchSummary;
  /** One character for each byte. */
  readonly bytes: string;
}

/** The patches that the companion keeps, made from the changes that a script declares. */
export function fakePatches(world: World): Patches {
  // Keyed by the session itself, so that its patches go when it is deleted.
  const sessions = new WeakMap<object, Map<string, Kept | undefined>>();
  const runsOf = (sessionKey: string) => sessions.get(world.sessions.get(sessionKey) ?? {});
  const update =
    (final: boolean): Patches["patch"] =>
    async ({ sessionKey, runId }) => {
      const runs = runsOf(sessionKey);
      const earlier = runs?.get(runId);
      if (earlier?.patch.final) return { patch: earlier.patch };
      const { worktree, diff = [] } = world.sessions.get(sessionKey) ?? {};
      if (!runs?.has(runId) || !worktree || worktree.removedAt !== undefined) return {};
      const text = diff.map(({ patch = "" }) => patch).join("");
      const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
      const patch = {
        files: diff.map(({ patch: _, ...file }) => ({ ...file, sections: 1 })),
        omittedFiles: [],
        branch: worktree.branch,
        sizeBytes: bytes.length,
        digest: earlier?.bytes === bytes ? earlier.patch.digest : world.newId(),
        madeAt: world.now(),
        final,
      };
      runs.set(runId, { patch, bytes });
      return { patch };
    };
  return {
    startPatch: async ({ sessionKey, runId, isNewWorktree }) => {
      const session = world.sessions.get(sessionKey);
      if (session && isNewWorktree && !sessions.has(session)) sessions.set(session, new Map());
      return { started: runsOf(sessionKey)?.set(runId, undefined) !== undefined };
    },
    patch: update(false),
    finishPatch: update(true),
    readPatch: async ({ sessionKey, digest, offset }) => {
      const kept = [...(runsOf(sessionKey)?.values() ?? [])].find((one) => one?.patch.digest === digest);
      if (kept === undefined) throw new Error("that patch has been replaced");
      return { data: btoa(kept.bytes.slice(offset)) };
    },
  };
}
