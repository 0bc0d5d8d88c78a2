// `npm run bench:soak`: many runs on the fake, in memory. It exits by itself only if the closed layer left nothing.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect } from "effect";

const maxBytes = 64 * 1024 * 1024;
const answerTo = (prompt: string) => `${prompt} `.repeat(100).trim();
const heapMb = () => {
  gc!();
  return process.memoryUsage().heapUsed / 2 ** 20;
};

const program = Effect.gen(function* () {
  const [runs, fake] = yield* Effect.all([Runs, TestOpenClaw]);
  const atOnce = (from: number, count: number) =>
    Effect.forEach(
      Array.from({ length: count }, (_, at) => `prompt ${from + at}`),
      (prompt) =>
        Effect.asVoid(
          Effect.filterOrDieMessage(
            runs.run(prompt),
            ({ output }) => output.text === answerTo(prompt),
            "A text is not whole.",
          ),
        ),
      { concurrency: "unbounded", discard: true },
    );

  const before = heapMb();
  let most = 0;
  fake.intercept(({ frame }) => {
    if (frame.method === "agent.wait") most = Math.max(most, fake.activeRuns().length);
    return undefined;
  });
  yield* atOnce(0, 1000);
  fake.intercept(undefined);
  console.log(`1,000 runs ended whole, ${most} of them going at once.`);
  yield* atOnce(1000, 10_000);
  console.log("10,000 runs with unbounded concurrency ended whole.");
  for (let from = 11_000; from < 20_000; from += 1000) yield* atOnce(from, 1000);
  yield* Effect.sleep("1 second");
  fake.forget();
  const [grown, allowed] = [heapMb() - before, maxBytes / 2 ** 20 + 10];
  console.log(`After 20,000 runs the heap has grown by ${grown.toFixed(1)} MB, of ${allowed} allowed.`);
  if (grown > allowed) process.exitCode = 1;
});

const agent = (prompt: string) => [
  Step.exec("ls"),
  Step.wait("3 seconds"),
  Step.say(answerTo(prompt), { chunks: 10 }),
];
await program.pipe(
  Effect.provide([
    ApprovalHandler.policy({ allowCommands: ["ls"] }),
    TestOpenClaw.layer(agent, { client: { retention: { maxBytes } } }),
  ]),
  Effect.runPromise,
);
const closedAt = performance.now();
process.on("exit", () =>
  console.log(`The process exited ${Math.round(performance.now() - closedAt)} ms after the layer closed.`),
);
