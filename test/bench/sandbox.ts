// The row about what a sandbox adds to a command.
import { OpenClaw } from "@openclaw/sdk/promise";
import { script } from "../rig/scriptedModel.js";
import { type Figure, figure, interleave, median } from "./compare.js";
import { gatewayOf } from "./gateways.js";

const commandsInRun = 6;

export async function sandboxedCommand(): Promise<Figure[]> {
  const { url, token, home } = await gatewayOf("companion");
  await using oc = await OpenClaw.connect({
    url,
    token,
    stateDir: `${home}/client`,
    onApproval: (request) => request.approveOnce(),
  });

  /** The median time from the start of a call to its end, for a command that takes no time itself. */
  const timing = (sandbox: boolean) => async (): Promise<number> => {
    const call = (n: number) => ({ tool: "exec", args: { command: `echo "${n} in <$SANDBOX_RUNTIME>"` } });
    const input = script(...Array.from({ length: commandsInRun }, (_, n) => call(n)));
    const times: number[] = [];
    let began = 0;
    for await (const { type, data } of oc.runs.stream({ input, sandbox })) {
      if (type === "tool.call.started") began = performance.now();
      if (type === "tool.call.completed" && data.output?.includes(sandbox ? "<1>" : "<>"))
        times.push(performance.now() - began);
    }
    if (times.length !== commandsInRun) throw new Error(`Only ${times.length} commands ran as they should.`);
    return median(times);
  };
  const { sandboxed, plain } = await interleave(
    { warmUps: 1, rounds: 7 },
    { sandboxed: timing(true), plain: timing(false) },
  );
  return [figure("A command in a sandbox from start to end, against a plain one", "ms", sandboxed, plain)];
}
