// The rows about what the companion adds to a tool call, and takes out of a prompt.
import { AppTool, OpenClaw, type RunInput } from "@openclaw/sdk/promise";
import { Schema } from "effect";
import { type ModelStep, script } from "../rig/scriptedModel.js";
import { type Figure, figure, interleave, median } from "./compare.js";
import { gatewayOf } from "./gateways.js";

const callsInRun = 8;

const ping = AppTool.make({
  name: "ping",
  description: "Answers at once",
  parameters: Schema.Struct({ n: Schema.Int }),
  execute: async () => "pong",
});

export async function toolCalls(): Promise<Figure[]> {
  const { url, token, home, modelCalls } = await gatewayOf("companion");
  await using oc = await OpenClaw.connect({
    url,
    token,
    stateDir: `${home}/client`,
    onApproval: (request) => request.approveOnce(),
  });

  /** The median time from a call's start to its end. */
  const timing =
    (call: (n: number) => ModelStep, asked: number, params: Partial<Exclude<RunInput, string>> = {}) =>
    async (): Promise<number> => {
      const input = script(...Array.from({ length: callsInRun }, (_, n) => call(n)));
      const times: number[] = [];
      let [began, approvals] = [0, 0];
      for await (const { type } of oc.runs.stream({ input, ...params })) {
        if (type === "tool.call.started") began = performance.now();
        if (type === "approval.requested") approvals++;
        if (type === "tool.call.completed") times.push(performance.now() - began);
      }
      if (times.length !== callsInRun || approvals !== asked)
        throw new Error(`${times.length} calls completed, after ${approvals} approvals.`);
      return median(times);
    };
  const write = (n: number) => ({ tool: "write", args: { path: `${n}.txt`, content: crypto.randomUUID() } });
  const { held, unheld, app } = await interleave(
    { warmUps: 1, rounds: 7 },
    {
      held: timing(write, callsInRun),
      unheld: timing(write, 0, { permissionMode: "workspace" }),
      app: timing((n) => ({ tool: "app_1", args: { n } }), 0, { tools: [ping] }),
    },
  );

  const promptKb = async (params: RunInput): Promise<number[]> => {
    await oc.runs.run(params);
    return [JSON.stringify(modelCalls("").at(-1)).length / 1000];
  };
  const replaced = await promptKb({ input: "Hello", instructions: { replace: "Be brief." }, tools: [ping] });
  return [
    figure("A write that the handler approves, against one that nobody is asked about", "ms", held, unheld),
    figure("A call of an app's tool from start to end", "ms", app),
    figure(
      "The model's request with `replace` and one tool, against the Gateway's own",
      "KB",
      replaced,
      await promptKb("Hello"),
    ),
  ];
}
