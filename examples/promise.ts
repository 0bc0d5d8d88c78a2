// The same SDK with `await` and `for await`, and no Effect.
import { OpenClaw } from "@openclaw/sdk/promise";
import { Step } from "@openclaw/sdk/testing";
import { openGateway } from "./support/gateway.js";

const gateway = await openGateway([Step.exec("ls"), Step.say("There is one file.", { chunks: 4 })]);
{
  await using oc = await OpenClaw.connect(gateway.options);
  const agent = await oc.agents.get("main");
  const run = await agent.run({ input: "How many files are there?", signal: AbortSignal.timeout(600_000) });
  run.onApproval((request) => (request.command === "ls" ? request.approveOnce() : request.deny()));

  for await (const event of run.events()) {
    if (event.type === "assistant.delta") process.stdout.write(event.data.delta);
  }
  console.log(`\nThe run is ${(await run.wait()).status}.`);
}
await gateway.close();
