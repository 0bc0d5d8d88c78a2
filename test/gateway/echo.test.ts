import { expect, it } from "@effect/vitest";
import { Effect, FastCheck as fc } from "effect";
import { seqOfEcho } from "../../src/gateway/echo.js";
import { connected } from "./puppet.js";

const delta = {
  runId: "r",
  sessionKey: "agent:main:r",
  seq: 6,
  state: "delta",
  deltaText: "hi",
  message: {},
};

it("knows an echo, and takes nothing else for one", () => {
  expect(seqOfEcho(JSON.stringify({ type: "event", event: "chat", payload: delta, seq: 41 }))).toBe(41);
  const lookalike = fc.constantFrom("delta", "final", '","state":"delta",', '},"seq":7}', "\\", 3, {
    state: "delta",
    seq: 9,
  });
  const fields = fc.dictionary(fc.constantFrom("runId", "state", "seq", "message"), lookalike);
  const after = fc.dictionary(fc.constantFrom("seq", "stateVersion"), fc.oneof(fc.nat(), lookalike));
  let echoes = 0;
  fc.assert(
    fc.property(fc.constantFrom("chat", "agent"), fields, after, (event, payload, rest) => {
      const frame = { type: "event", event, payload, ...rest };
      const seq = seqOfEcho(JSON.stringify(frame));
      if (seq === undefined) return;
      echoes++;
      expect(frame).toMatchObject({ event: "chat", payload: { state: "delta" }, seq });
    }),
    { seed: 1, numRuns: 10_000 },
  );
  expect(echoes).toBeGreaterThan(0);
});

it.scoped("counts an echo that it skips, and parses one for a listener that wants it", () =>
  Effect.gen(function* () {
    const { connection, emit } = yield* connected();
    const heard: unknown[] = [];
    connection.listen({ gap: () => heard.push("gap") });
    for (const seq of [1, 2, 4]) emit("chat", delta, seq);
    connection.listen({ event: (_, payload) => heard.push(payload), wantsEchoes: true });
    emit("chat", delta, 5);
    expect(heard).toEqual(["gap", delta]);
  }),
);
