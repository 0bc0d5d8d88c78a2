// One client in a process of its own, named by the argument. It does the tasks that its parent sends.
import type { Address, ReplayingClient } from "./Client.ts";

/** A prompt, and the text that every run of it must give. */
export interface Work {
  readonly prompt: string;
  readonly text: string;
}

const { connect } = await import(`./${process.argv[2]}.ts`);
let client: ReplayingClient;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function heldBytes(): number {
  // Buffers are freed by the collection after the one that finds them.
  gc!();
  gc!();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

/** Makes `count` readings, `atOnce` at a time. It checks their text, and notes when the first and last piece came. */
async function readAll(
  { text }: Work,
  count: number,
  atOnce: number,
  read: (onText: (piece: string) => void) => Promise<void>,
  atLastPiece?: () => void,
) {
  const began = performance.now();
  const texts: string[] = [];
  const seen = { firstTextMs: 0, streamingCpuMs: 0, pieces: 0 };
  let missing = text.length * count;
  async function lane(): Promise<void> {
    while (texts.length < count) {
      const at = texts.push("") - 1;
      await read((piece) => {
        if (seen.pieces++ === 0) {
          seen.firstTextMs = performance.now() - began;
          seen.streamingCpuMs = -cpuMs();
        }
        texts[at] += piece;
        missing -= piece.length;
        if (missing !== 0) return;
        seen.streamingCpuMs += cpuMs();
        atLastPiece?.();
      });
    }
  }
  await Promise.all(Array.from({ length: atOnce }, lane));
  const wrong = texts.find((read) => read.trim() !== text.trim());
  if (wrong !== undefined) throw new Error(`Read ${wrong.length} characters, not the ${text.length} sent.`);
  return seen;
}

/** The CPU time of some readings, and the memory that is held when they have all their text and are still open. */
async function weigh(work: (atLastPiece: () => void) => Promise<unknown>) {
  const before = heldBytes();
  const cost = { cpuMs: -cpuMs(), bytes: 0 };
  await work(() => {
    cost.cpuMs += cpuMs();
    cost.bytes = heldBytes() - before;
    cost.cpuMs -= cpuMs();
  });
  return { ...cost, cpuMs: cost.cpuMs + cpuMs() };
}

const tasks = {
  cpuMs,
  heldBytes,
  async connect(address: Address) {
    await client?.close();
    client = await connect(address);
  },
  call: (count: number) => client.call(count),
  read: (work: Work, count: number, atOnce: number) =>
    readAll(work, count, atOnce, (onText) => client.read(work.prompt, onText)),
  weighRuns: (work: Work, count: number) =>
    weigh((atLast) => readAll(work, count, count, (onText) => client.read(work.prompt, onText), atLast)),
  weighReaders: (work: Work, count: number) =>
    weigh(async (atLast) => {
      const runId = await client.start(work.prompt);
      await readAll(work, count, count, (onText) => client.follow(runId, onText), atLast);
    }),
  /** The CPU time of replaying a finished run, and the memory that keeping it takes. */
  async weighReplays(work: Work, count: number) {
    const before = heldBytes();
    const runId = await client.start(work.prompt);
    await client.follow(runId, () => {});
    const bytes = heldBytes() - before;
    const began = cpuMs();
    for (let made = 0; made < count; made++)
      await readAll(work, 1, 1, (onText) => client.follow(runId, onText));
    return { cpuMs: cpuMs() - began, bytes };
  },
};

export type Tasks = typeof tasks;

// A task that fails ends the process, and with it the benchmark.
process.on("message", async ([name, ...args]: [keyof Tasks, ...never[]]) => {
  process.send!({ result: await (tasks[name] as (...args: never[]) => unknown)(...args) });
});
process.on("disconnect", () => process.exit());
process.send!({});
