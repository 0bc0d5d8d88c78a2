// The rows that compare this SDK with the official client, on the real Gateway.
import { piecesOf, script } from "../rig/scriptedModel.js";
import type { Work } from "./client/main.js";
import { type Figure, figure, interleave } from "./compare.js";
import { gatewayOf, type Kind } from "./gateways.js";
import { type ClientProcess, cpuMsOf, type Stage, startClient } from "./processes.js";

const pacesMs = [2, 5];

const answerOf = (words: number, delayMs: number): Work => ({
  prompt: script({ words, delayMs }),
  text: piecesOf({ words }, []).join("").trim(),
});

export const againstOfficial = (kind: Kind) =>
  async function* (stage: Stage): AsyncIterable<Figure> {
    const gateway = await gatewayOf(kind);
    using sdk = await startClient(stage, "stream", gateway);
    using official = await startClient(stage, "official", gateway);
    // A round has too few runs to warm up the code that runs once a run.
    for (const client of [sdk, official]) await client.ask("read", answerOf(20, 5), 40, 4);
    const sideBySide = async (rounds: number, measure: (client: ClientProcess) => Promise<number>) => {
      const measurements = { ours: () => measure(sdk), theirs: () => measure(official) };
      const { ours, theirs } = await interleave({ warmUps: 1, rounds }, measurements);
      return [ours, theirs] as const;
    };
    const where = kind === "open" ? "Open" : "Companion";

    const firstText = await sideBySide(
      21,
      async (client) => (await client.ask("read", answerOf(20, 5), 1, 1)).firstTextMs,
    );
    yield figure(`${where}: time from the call to the first text`, 1.25, "ms", ...firstText);

    for (const pace of pacesMs) {
      const samples = await sideBySide(5, (client) =>
        cpuMsOf(client, () => client.ask("read", answerOf(1500, pace), 12, 4)),
      );
      yield figure(`${where}, ${pace} ms a word: CPU for 12 runs of 1,500 words`, 1.5, "ms", ...samples);
    }

    if (kind === "open") {
      using sameCalls = await startClient(stage, "sameCalls", gateway);
      await sameCalls.ask("read", answerOf(20, 5), 40, 4);
      const cpuOf = (client: ClientProcess) => () =>
        cpuMsOf(client, () => client.ask("read", answerOf(1500, 2), 12, 4));
      const { floor, theirs } = await interleave(
        { warmUps: 1, rounds: 5 },
        { floor: cpuOf(sameCalls), theirs: cpuOf(official) },
      );
      yield figure("The floor at 2 ms: the official client with this SDK's calls", 1.5, "ms", floor, theirs);
    }

    using other = await startClient(stage, "official", gateway);
    for (const pace of pacesMs) {
      const answer = answerOf(1500, pace);
      const samples = await sideBySide(5, (client) =>
        cpuMsOf(client, () =>
          Promise.all([client.ask("read", answer, 2, 2), other.ask("read", answer, 10, 10)]),
        ),
      );
      yield figure(
        `${where}, ${pace} ms a word: CPU for 2 such runs while another client makes 10`,
        0.5,
        "ms",
        ...samples,
      );
    }
  };
