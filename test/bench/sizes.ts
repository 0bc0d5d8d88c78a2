import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { HeldFrames } from "../../src/runs/live/HeldFrames.js";
import { type Figure, figure, interleave } from "./compare.js";
import type { Stage } from "./processes.js";

async function tenfold(
  work: string,
  cpuMs: (size: number) => Promise<number>,
  size: number,
): Promise<Figure> {
  const { large, small } = await interleave(
    { warmUps: 1, rounds: 5 },
    { large: () => cpuMs(size), small: () => cpuMs(size / 10) },
  );
  return figure(`Ten times ${work}: CPU`, "ms", large, small);
}

async function holding(count: number): Promise<number> {
  const began = process.cpuUsage();
  const held = new HeldFrames();
  for (let seq = 0; seq < count; seq++)
    held.add({
      type: "event",
      event: "agent",
      payload: { runId: "other", seq, stream: "tool", data: {} },
    } as never);
  held.take();
  const { user, system } = process.cpuUsage(began);
  return (user + system) / 1e3;
}

export async function sizes({ node, folder }: Stage): Promise<Figure[]> {
  const onFake = (kind: string) => async (size: number) => {
    const args = ["--max-old-space-size=256", "client/sized.mjs", kind, `${size}`];
    return Number((await promisify(execFile)(node, args, { cwd: folder })).stdout);
  };
  return [
    await tenfold("the attachment (1.8 to 18 MB), on the fake in a 256 MB heap", onFake("attachment"), 18e6),
    await tenfold(
      "the answer (0.2 to 2 MB, in 10,000 pieces), on the fake in that heap",
      onFake("answer"),
      2e6,
    ),
    await tenfold("the frames of a busy session (20,000 to 200,000)", holding, 2e5),
  ];
}
