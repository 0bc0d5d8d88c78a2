// Prints what one run on the fake costs: `sized.mjs attachment <bytes>` or `sized.mjs answer <characters>`.
import { ApprovalHandler, Runs } from "@openclaw/sdk";
import { Step, TestOpenClaw } from "@openclaw/sdk/testing";
import { Effect } from "effect";

const [kind, size] = [process.argv[2], Number(process.argv[3])];
const answer = kind === "answer" ? "let a = 1;".repeat(size / 10) : "Read.";
const attachments =
  kind === "answer"
    ? []
    : [{ fileName: "a.bin", mimeType: "application/octet-stream", content: new Uint8Array(size).fill(7) }];
const layer = TestOpenClaw.layer([Step.say(answer, { chunks: Math.ceil(answer.length / 200) })], {
  gateway: { cumulativeText: "first-frame" },
});

const began = process.cpuUsage();
const { output } = await Effect.flatMap(Runs, (runs) => runs.run({ input: "Go", attachments })).pipe(
  Effect.provide([layer, ApprovalHandler.denyAll]),
  Effect.runPromise,
);
const { user, system } = process.cpuUsage(began);
if (output.text !== answer) throw new Error("The answer is not whole.");
console.log((user + system) / 1e3);
