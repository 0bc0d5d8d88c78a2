import { Effect } from "effect";
import { inject } from "vitest";
import { FakeGateway, type Step } from "../../src/testing/index.js";
import { fakeOptionsOf, type Kind } from "../support/kinds.js";

const firstSeed = Number(process.env.FAULT_SEED ?? 1);

/** `FAULT_SEED` and `FAULT_COUNT` choose other schedules than the usual sample. */
export const seedsOf = (sample: number): number[] =>
  Array.from({ length: Number(process.env.FAULT_COUNT ?? sample) }, (_, at) => firstSeed + at);

/** A fake of this kind, and of the generation that the current project tests. */
export const fakeFor = (kind: Kind, options: FakeGateway.Options) =>
  FakeGateway.make({ ...fakeOptionsOf[kind], tasks: inject("newer") !== true, ...options });

/** A step that tells the test that a run got here. The successor of a crashed run does not count. */
export const reached = (note: () => unknown): Step => ({
  name: "note",
  play: (run) => Effect.sync(() => void (run.input.provenance ?? note())),
});
