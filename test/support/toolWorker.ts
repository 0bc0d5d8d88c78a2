// A replica that starts a run and dies in the middle of its tool: `toolWorker.ts <options as JSON> <prompt>`.
import { AppTool, OpenClaw } from "@openclaw/sdk/promise";
import { z } from "zod";

const oc = await OpenClaw.connect(JSON.parse(process.argv[2]!));
const execute = (_: unknown, { runId }: { runId: string }) =>
  new Promise(() => console.log(`executing ${runId}`));
const tools = [AppTool.make({ name: "refund", description: "Refunds", parameters: z.object({}), execute })];
await oc.runs.run({ input: process.argv[3]!, tools, idempotencyKey: process.argv[3]! });
