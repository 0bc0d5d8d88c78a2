// The rows that read recorded frames from another process.

import type { Work } from "./client/main.js";
import { type Figure, figure, interleave } from "./compare.js";
import { sized } from "./options.js";
import { type ClientProcess, cpuMsOf, type Stage, startClient, startReplay } from "./processes.js";
import type { Playing } from "./replay.js";

function workOf(wanted: Partial<Playing> & Pick<Playing, "words">): Work {
  const playing = { wordsPerFrame: 1, messages: 1, together: 1, ...wanted };
  const message = Array.from({ length: playing.words }, (_, at) => `w${at} `).join("");
  return { prompt: JSON.stringify(playing), text: message.repeat(playing.messages) };
}

async function againstFloor(
  stage: Stage,
  work: string,
  microsecondsOf: (client: ClientProcess) => Promise<number>,
): Promise<Figure[]> {
  using replay = await startReplay(stage);
  using floor = await startClient(stage, "floor", replay);
  using stream = await startClient(stage, "stream", replay);
  using promise = await startClient(stage, "promise", replay);
  const samples = await interleave(
    { warmUps: 2, rounds: 7 },
    {
      floor: () => microsecondsOf(floor),
      stream: () => microsecondsOf(stream),
      promise: () => microsecondsOf(promise),
    },
  );
  return [
    figure(`${work}, Effect API`, "µs", samples.stream, samples.floor),
    figure(`${work}, Promise API`, "µs", samples.promise, samples.floor),
  ];
}

const perEvent = (work: Work, runs: number) => async (client: ClientProcess) => {
  const { streamingCpuMs, pieces } = await client.ask("read", work, runs, runs);
  return (streamingCpuMs * 1000) / pieces;
};

export const burst = (stage: Stage): Promise<Figure[]> =>
  againstFloor(
    stage,
    "CPU per event, one run in a burst",
    perEvent(workOf({ words: 200, messages: 150 }), 1),
  );

export const interleaved = (stage: Stage): Promise<Figure[]> =>
  againstFloor(
    stage,
    "CPU per event, 1,000 runs interleaved",
    perEvent(workOf({ words: 40, together: sized(1000) }), sized(1000)),
  );

const calls = sized(5000);

export const call = (stage: Stage): Promise<Figure[]> =>
  againstFloor(
    stage,
    "CPU per low-level call",
    async (client) => ((await cpuMsOf(client, () => client.ask("call", calls))) * 1000) / calls,
  );

type Weighing = (client: ClientProcess, scale: number) => Promise<{ cpuMs: number; bytes: number }>;

const growing: Record<string, Weighing> = {
  "runs (100 to 1,000)": (client, scale) =>
    client.ask("weighRuns", workOf({ words: 10, together: sized(100) * scale }), sized(100) * scale),
  "readers (100 to 1,000)": (client, scale) =>
    client.ask("weighReaders", workOf({ words: 200 }), sized(100) * scale),
  "replayed events (4,000 to 40,000)": (client, scale) =>
    client.ask("weighReplays", workOf({ words: 200, messages: 20 * scale }), 20),
};

export async function scaling(stage: Stage): Promise<Figure[]> {
  using replay = await startReplay(stage);
  using client = await startClient(stage, "stream", replay);
  const figures: Figure[] = [];
  for (const [what, weigh] of Object.entries(growing)) {
    // On a new client each time, whose journal is empty.
    const at = (scale: number) => () => client.ask("connect", replay).then(() => weigh(client, scale));
    const { large, small } = await interleave({ warmUps: 1, rounds: 5 }, { large: at(10), small: at(1) });
    const both = (read: (cost: (typeof large)[number]) => number) =>
      [large.map(read), small.map(read)] as const;
    figures.push(
      figure(`Ten times the ${what}: CPU`, "ms", ...both(({ cpuMs }) => cpuMs)),
      figure(`Ten times the ${what}: memory`, "MB", ...both(({ bytes }) => bytes / 1e6)),
    );
  }
  return figures;
}

export async function memory(stage: Stage): Promise<Figure[]> {
  using replay = await startReplay(stage);
  // Code that V8 drops meanwhile would count as memory saved.
  using client = await startClient(stage, "stream", replay, "--no-flush-bytecode");
  const figures: Figure[] = [];
  for (const wordsPerFrame of [20, 4]) {
    const work = workOf({ words: 20_000, wordsPerFrame });
    const events = 20_000 / wordsPerFrame;
    const { held } = await interleave(
      { warmUps: 2, rounds: 5 },
      { held: async () => (await client.ask("weighReplays", work, 0)).bytes / 1000 },
    );
    const name = `Memory held for a 20,000-word answer in ${events.toLocaleString("en")} events`;
    figures.push(figure(name, "KB", held));
  }
  return figures;
}
