import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import { ApprovalHandler } from "@openclaw/sdk";
import { Effect, Fiber } from "effect";
import { type CutOptions, startProxy } from "../rig/proxy.js";
import { script } from "../rig/scriptedModel.js";
import type { Frame } from "../rig/wire.js";
import { processesWith } from "../support/environments.js";
import { words } from "../support/journalContract.js";
import { clientOf, firstEvent, unique } from "../support/namespaces.js";
import { approveAll, dataOf, exec, play, wholeRun } from "../support/runs.js";
import { projectKind, target } from "../support/target.js";

/** A client behind a proxy, and a command that counts how often it ran. */
const setUp = Effect.gen(function* () {
  const gateway = yield* Effect.promise(() => target());
  const proxy = yield* Effect.acquireRelease(
    Effect.promise(() => startProxy(gateway.url)),
    (proxy) => Effect.promise(proxy.stop),
  );
  const oc = yield* clientOf({ url: proxy.url, token: gateway.token });
  const mark = unique("cut");
  const tally = join(gateway.workspace, `${mark}.txt`);
  writeFileSync(
    join(gateway.workspace, `${mark}.sh`),
    `echo ran >> ${tally}; echo begun; sleep 0.4; echo done`,
  );
  const ran = () => (existsSync(tally) ? readFileSync(tally, "utf8") : "");
  const modelCalls = Effect.map(
    Effect.promise(gateway.modelPrompts),
    (all) => all.filter((prompt) => prompt.includes(mark)).length,
  );
  return { proxy, oc, command: `sh ${mark}.sh`, ran, modelCalls };
});

const request = (method: string) => (frame: Frame) => frame.method === method;
const agent =
  (stream: string, phase: string) =>
  ({ payload }: Frame) =>
    payload?.stream === stream && payload.data.phase === phase;
/** The Gateway sends an event. The companion answers a waiting request, with the command. */
const tellsOfApproval = ({ event = "", type, payload }: Frame) =>
  /approval/.test(event) ||
  (type === "res" && !payload?.messages && /"sh cut-/.test(JSON.stringify(payload)));
const isAnswer = ({ method }: Frame) => method === "approval.resolve" || method === "openclaw-sdk.decide";
const makesSession = ({ method, params }: Frame) => method === "sessions.create" || params?.creates === true;
const after = { when: "after" } as const;

// The command comes late enough for the client to be back: with nobody connected, the Gateway denies it.
describe.concurrent("a socket that is cut", () => {
  it.scopedLive.each([
    ["as the session is made", makesSession, after],
    ["before the start arrives", request("chat.send")],
    ["as the start arrives", request("chat.send"), after],
    ["as the start is accepted", ({ payload }) => payload?.status === "started", after],
    ["before the approval is heard of", tellsOfApproval],
    ["before its answer arrives", isAnswer],
    ["as its answer arrives", isAnswer, after],
    ["in the tool", agent("tool", "update")],
    ["before the tool's result", agent("tool", "result")],
    ["mid-text", ({ payload }) => /\bw7\d\d\b/.test(payload?.data?.delta ?? "")],
    ["across the ending", agent("lifecycle", "end")],
    ["as the transcript is read", request("chat.history"), after],
  ] as Array<[string, (frame: Frame) => unknown, CutOptions?]>)(
    "%s leaves the run whole, and nothing done twice",
    ([, matches, options]) =>
      Effect.gen(function* () {
        const { proxy, oc, command, ran, modelCalls } = yield* setUp;
        void proxy.cutAt(matches, options);
        const { result, events } = yield* play(
          oc,
          script(exec(command, { text: "First this.", hangMs: 1000 }), { words: 1500, delayMs: 0.5 }),
        );
        expect(result.output?.messages?.map(({ text }) => text.trim())).toEqual(["First this.", words(1500)]);
        expect([result.status, result.denials, ran(), yield* modelCalls, proxy.connections()]).toEqual([
          "completed",
          [],
          "ran\n",
          2,
          2,
        ]);
        expect(dataOf(events, "tool.call.completed")[0].output).toContain("done");
      }),
  );
});

// The companion holds the command until somebody is back, which test/live/companion.test.ts checks.
it.scopedLive.skipIf(projectKind() === "companion")(
  "rebuilds a run that ended while nobody was connected, and lists its command as denied",
  () =>
    Effect.gen(function* () {
      const { proxy, oc, command, ran, modelCalls } = yield* setUp;
      void proxy.cutAt(agent("lifecycle", "start"), { refuse: true });
      const playing = yield* Effect.fork(
        play(oc, script(exec(command, { hangMs: 1000 }), { text: "Without it, then." })),
      );
      yield* Effect.repeat(Effect.delay(modelCalls, 100), { until: (calls) => calls === 2 });
      proxy.resume();
      const { result, events } = yield* Fiber.join(playing);
      expect([result.output?.text, result.denials.map(({ cause }) => cause), ran()]).toEqual([
        "Without it, then.",
        ["unattended"],
        "",
      ]);
      expect(events.find(({ type }) => type === "tool.call.failed")?.recovered).toBe(true);
    }),
);

it.scopedLive("keeps an approval open across a gap, and gives it to the handler once", () =>
  Effect.gen(function* () {
    const { proxy, oc, command, ran } = yield* setUp;
    let asked = 0;
    const cutsFirst = ApprovalHandler.layer((request) => {
      asked++;
      proxy.cut();
      return Effect.as(Effect.sleep(500), request.approveOnce());
    });
    const { result } = yield* play(oc, script(exec(command), { text: "ok" }), cutsFirst);
    expect([result.status, asked, ran()]).toEqual(["completed", 1, "ran\n"]);
  }),
);

it.scopedLive(
  "stops a run and its background command when the stop is asked for while the socket is down",
  () =>
    Effect.gen(function* () {
      const { proxy, oc } = yield* setUp;
      const command = `sleep 200.${Date.now()}`;
      const run = yield* oc.runs.start(
        script({ tool: "exec", args: { command, background: true } }, { hangMs: 120_000 }),
      );
      yield* firstEvent(run.events(), "tool.call.completed");
      expect(processesWith(command)).not.toEqual([]);
      proxy.refuse();
      proxy.cut();
      const cancelling = yield* Effect.fork(run.cancel());
      yield* Effect.sleep(300);
      proxy.resume();
      expect((yield* Fiber.join(cancelling)).status).toBe("cancelled");
      yield* wholeRun(run);
      yield* Effect.promise(() => expect.poll(() => processesWith(command), { timeout: 10_000 }).toEqual([]));
    }).pipe(Effect.provide(approveAll)),
);
