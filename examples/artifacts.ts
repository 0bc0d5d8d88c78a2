// Downloads the files that a run delivered.
import { ApprovalHandler, Artifacts, Runs } from "@openclaw/sdk";
import { Step } from "@openclaw/sdk/testing";
import { Console, Effect } from "effect";
import { gatewayOrFake } from "./support/gateway.js";
import { main } from "./support/main.js";

const program = Effect.gen(function* () {
  const [runs, artifacts] = yield* Effect.all([Runs, Artifacts]);
  const { runId } = yield* runs.run("Write a haiku to haiku.md, and send me the file");
  for (const artifact of yield* artifacts.list({ runId })) {
    const { bytes } = yield* artifact.download();
    yield* Console.log(`${artifact.title} (${artifact.mimeType}): ${bytes.length} bytes`);
  }
});

const agent = [
  Step.artifact("haiku.md", "An old silent pond", { mimeType: "text/markdown" }),
  Step.say("Here."),
];
program.pipe(Effect.provide([ApprovalHandler.denyAll, gatewayOrFake(agent)]), main);
