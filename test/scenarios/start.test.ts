import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { script } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { launch } from "../support/program.js";
import { exec } from "../support/runs.js";
import { target } from "../support/target.js";

async function npmStart(prompt: string, env = {}) {
  const { url, token } = await target();
  return launch(["npm", "start", "--silent", "--", prompt], {
    env: { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token, ...env },
  });
}

describe("npm start", { timeout: 120_000 }, () => {
  it("runs the given prompt, and without a terminal decides by the policy that it states", async () => {
    const file = `start-${crypto.randomUUID()}`;
    const prompt = script(exec("ls"), exec(`touch ${file}`), { text: "All \u001b[2Jdone.", chunks: 3 });
    const { code, stdout, stderr } = await (await npmStart(prompt)).ended;

    expect(stderr).toBe("There is no terminal to ask at: ls and pwd are allowed, the rest denied.\n");
    expect(stdout.split("\n").slice(1, -1)).toEqual([
      expect.stringMatching(/^\[exec\] .*ls/),
      "[approval] granted. A rule allows it.",
      expect.stringMatching(/^\[exec\] done/),
      expect.stringMatching(/^\[exec\] .*touch/),
      expect.stringMatching(/^\[approval\] denied\. The policy refused it: no rule allows touch/),
      expect.stringMatching(/^\[exec\] failed/),
      expect.stringMatching(/^All (\[2J)?done\.$/),
      expect.stringMatching(/^The run completed: \d+ tokens, \$[\d.]+, 1 denied\.$/),
    ]);
    expect(existsSync(join((await target()).workspace, file))).toBe(false);
    expect(code).toBe(0);
  });

  it("stops the run on the Gateway at Ctrl-C", async () => {
    const wire = await openWire(await target());
    const mark = crypto.randomUUID();
    const program = await npmStart(
      script({ text: `${mark} ${"more ".repeat(999)}`, chunks: 100, delayMs: 2000 }),
    );
    expect(await program.prints(new RegExp(`^${mark}`, "m"))).toBe(true);
    const isOurs = ({ event, payload }: any) => event === "agent" && payload.data?.text?.includes(mark);
    const { runId } = (await wire.until(isOurs)).payload;

    program.pressCtrlC();
    const { code, stdout } = await program.ended;
    expect(stdout).toMatch(/\nStopped: the run is cancelled\.\n$/);
    expect(code).not.toBe(0);
    expect(await wire.ok("agent.wait", { runId, timeoutMs: 5000 })).toMatchObject({ stopReason: "rpc" });
    wire.close();
  });

  it("gives one message and exit code 1 for a bad ending", async () => {
    const { code, stderr } = await (await npmStart(script({ status: 400, error: "no" }))).ended;
    expect(stderr.split("\n").slice(1)).toEqual([expect.stringMatching(/^RunFailed: \S/), ""]);
    expect(code).toBe(1);
  });
});
