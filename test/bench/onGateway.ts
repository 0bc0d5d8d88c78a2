// The rows that compare this SDK with the official client, on the real Gateway.
import { readFileSync } from "node:fs";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { piecesOf, script } from "../rig/scriptedModel.js";
import type { Address } from "./client/Client.js";
import type { Work } from "./client/main.js";
import { type Figure, figure, interleave } from "./compare.js";
import { type ClientProcess, cpuMsOf, type Stage, startClient } from "./processes.js";

let started: RealGateway | undefined;

async function gateway(): Promise<Address> {
  if (process.env.RIG_GATEWAY) return JSON.parse(readFileSync(process.env.RIG_GATEWAY, "utf8"));
  started ??= await startGateway();
  return started;
}

export const stopGateway = async (): Promise<void> => started?.stop();

const answerOf = (words: number): Work => ({
  prompt: script({ words, delayMs: 5 }),
  text: piecesOf({ words }, []).join("").trim(),
});

const longAnswer = answerOf(1500);

async function sideBySide(
  stage: Stage,
  rounds: Parameters<typeof interleave>[0],
  measure: (client: ClientProcess) => Promise<number>,
): Promise<[ours: number[], theirs: number[]]> {
  using sdk = await startClient(stage, "stream", await gateway());
  using official = await startClient(stage, "official", await gateway());
  // A round has too few runs to warm up the code that runs once a run.
  for (const client of [sdk, official]) await client.ask("read", answerOf(20), 40, 4);
  const { ours, theirs } = await interleave(rounds, {
    ours: () => measure(sdk),
    theirs: () => measure(official),
  });
  return [ours, theirs];
}

export async function paced(stage: Stage): Promise<Figure[]> {
  const samples = await sideBySide(stage, { warmUps: 1, rounds: 5 }, (client) =>
    cpuMsOf(client, () => client.ask("read", longAnswer, 12, 4)),
  );
  return [figure("CPU for 12 runs of 1,500 paced words, against the official client", 1.5, "ms", ...samples)];
}

export async function shared(stage: Stage): Promise<Figure[]> {
  using other = await startClient(stage, "official", await gateway());
  const samples = await sideBySide(stage, { warmUps: 1, rounds: 5 }, (client) =>
    cpuMsOf(client, () =>
      Promise.all([client.ask("read", longAnswer, 2, 2), other.ask("read", longAnswer, 10, 10)]),
    ),
  );
  return [figure("CPU for 2 such runs while another client makes 10", 0.5, "ms", ...samples)];
}

export async function firstText(stage: Stage): Promise<Figure[]> {
  const samples = await sideBySide(
    stage,
    { warmUps: 3, rounds: 21 },
    async (client) => (await client.ask("read", answerOf(20), 1, 1)).firstTextMs,
  );
  return [figure("Time from the call to the first text", 1.25, "ms", ...samples)];
}
