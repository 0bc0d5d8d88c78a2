// An app with a tool of its own and no Gateway. It prints one line of JSON for each run in its argument.
import { AppTool, OpenClaw } from "@openclaw/sdk/promise";
import { z } from "zod";

const { stateDir, runs } = JSON.parse(process.argv[2]);
const looked = [];
const stock = AppTool.make({
  name: "stock",
  description: "How many of an item are in stock",
  parameters: z.object({ item: z.string() }),
  execute: async ({ item }) => `${looked.push(item) * 7} of ${item}`,
});

const oc = await OpenClaw.local({
  model: "anthropic/claude-opus-5",
  stateDir,
  onApproval: (request) => request.approveOnce(),
});
for (const params of runs) {
  const { runId, output } = await oc.runs.run({ ...params, tools: [stock], builtInTools: ["exec"] });
  console.log(JSON.stringify({ runId, text: output.text, looked }));
}
await oc.close();
