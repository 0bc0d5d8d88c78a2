import { expect, it } from "@effect/vitest";
import { ApprovalHandler, OpenClaw } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect } from "effect";
import { play } from "../support/runs.js";

const steps = [Step.tool("notes__erase"), Step.say("Done.")];

for (const permissionMode of ["read-only", "workspace"] as const) {
  const resultOn = (companion: boolean) =>
    Effect.flatMap(OpenClaw, (oc) => play(oc, { input: "Go", permissionMode }, ApprovalHandler.denyAll)).pipe(
      Effect.map(({ result }) => result),
      Effect.scoped,
      Effect.provide(TestOpenClaw.layer(steps, { gateway: { companion } })),
    );

  it.live(`asks before an MCP tool runs in ${permissionMode} mode, or else says that it ran`, () =>
    Effect.gen(function* () {
      const held = yield* resultOn(true);
      expect(held).toMatchObject({ sideEffects: "none", denials: [{ toolName: "notes__erase" }] });
      expect((yield* resultOn(false)).warnings).toEqual([
        expect.stringContaining("notes__erase ran unasked"),
      ]);
    }),
  );
}
