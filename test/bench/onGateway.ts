// The rows that compare this SDK with other clients, on the real Gateway.
import { piecesOf, script } from "../rig/scriptedModel.js";
import type { Work } from "./client/main.js";
import { type Figure, figure, interleave } from "./compare.js";
import { gatewayOf, type Kind } from "./gateways.js";
import { options, sized } from "./options.js";
import { peerFolder } from "./peer.js";
import { type ClientName, type ClientProcess, cpuMsOf, type Stage, startClient } from "./processes.js";

const kind: Kind = options.open ? "open" : "companion";
const atOnce = 4;
const rounds = { warmUps: 1, rounds: 5 };

const answerOf = (words: number, delayMs: number): Work => ({
  prompt: script({ words, delayMs }),
  text: piecesOf({ words }, []).join("").trim(),
});
/** The model answers this at once. */
const classification: Work = { prompt: `Classify this ticket. ${script({ text: "bug" })}`, text: "bug" };

const clients = new Map<string, ClientProcess>();

/** The rows share their clients, because a round has too few runs to warm up the code that runs once a run. */
async function warmClient(stage: Stage, name: ClientName): Promise<ClientProcess> {
  const gateway = await gatewayOf(kind);
  const key = `${name} ${gateway.url}`;
  if (!clients.has(key)) {
    const client = await startClient(stage, name, gateway);
    clients.set(key, client);
    await client.ask("read", answerOf(20, 5), sized(40), atOnce);
  }
  return clients.get(key)!;
}

export function stopClients(): void {
  for (const client of clients.values()) client[Symbol.dispose]();
  clients.clear();
}

async function againstOfficial(
  stage: Stage,
  measure: (client: ClientProcess) => Promise<number>,
  { name = "stream", count = rounds.rounds }: { name?: ClientName; count?: number } = {},
) {
  const [first, official] = [await warmClient(stage, name), await warmClient(stage, "official")];
  const { ours, theirs } = await interleave(
    { ...rounds, rounds: count },
    { ours: () => measure(first), theirs: () => measure(official) },
  );
  return [ours, theirs] as const;
}

async function perSecond(client: ClientProcess, count: number): Promise<number> {
  const began = performance.now();
  await client.ask("read", classification, count, atOnce);
  return (count * 1000) / (performance.now() - began);
}

export async function generate(stage: Stage): Promise<Figure[]> {
  stopClients();
  const gateway = await gatewayOf("companion");
  using sdk = await startClient(stage, "generate", gateway);
  const model = { url: gateway.modelBaseUrl, token: "unused", peerFolder };
  using peer = await startClient(stage, "claudeAgent", model);
  const { ours, theirs } = await interleave(rounds, {
    ours: () => perSecond(sdk, sized(200)),
    theirs: () => perSecond(peer, sized(20)),
  });
  return [figure("`models.generate`, against the Claude Agent SDK with no tools", "a second", ours, theirs)];
}

export async function runs(stage: Stage): Promise<Figure[]> {
  const samples = await againstOfficial(stage, (client) => perSecond(client, sized(16)));
  return [figure("Default runs, against the official client", "a second", ...samples)];
}

export async function firstText(stage: Stage): Promise<Figure[]> {
  const measure = async (client: ClientProcess) =>
    (await client.ask("read", answerOf(20, 5), 1, 1)).firstTextMs;
  const samples = await againstOfficial(stage, measure, { count: 21 });
  return [figure("Time from the call to the first text", "ms", ...samples)];
}

const cpuOfRuns = (paceMs: number) => (client: ClientProcess) =>
  cpuMsOf(client, () => client.ask("read", answerOf(sized(1500), paceMs), sized(12), atOnce));

export const ownCpu =
  (paceMs: number) =>
  async (stage: Stage): Promise<Figure[]> => {
    const samples = await againstOfficial(stage, cpuOfRuns(paceMs));
    return [figure(`Client CPU for 12 runs of 1,500 words, at ${paceMs} ms a word`, "ms", ...samples)];
  };

export const sharedCpu =
  (paceMs: number) =>
  async (stage: Stage): Promise<Figure[]> => {
    using other = await startClient(stage, "official", await gatewayOf(kind));
    const answer = answerOf(sized(1500), paceMs);
    const samples = await againstOfficial(stage, (client) =>
      cpuMsOf(client, () =>
        Promise.all([client.ask("read", answer, sized(2), 2), other.ask("read", answer, sized(10), 10)]),
      ),
    );
    const work = `Client CPU for 2 runs while another client makes 10, at ${paceMs} ms a word`;
    return [figure(work, "ms", ...samples)];
  };

export async function floor(stage: Stage): Promise<Figure[]> {
  const samples = await againstOfficial(stage, cpuOfRuns(2), { name: "sameCalls" });
  return [figure("Client CPU of the official client with six of this SDK's calls", "ms", ...samples)];
}
