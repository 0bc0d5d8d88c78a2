import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { FakeGateway, Step } from "../../src/testing/index.js";
import { askUser, clientOf, firstEvent } from "../support/namespaces.js";
import { all } from "../support/polling.js";

it.scopedLive("runs on a Gateway that has no tasks and sends cumulative text only once", () =>
  Effect.gen(function* () {
    const texts = ["la la la la, looking", "ha ha ha ha, found it"] as const;
    const fake = yield* FakeGateway.serve({
      tasks: false,
      cumulativeText: "first-frame",
      respond: (prompt) =>
        prompt === "hang"
          ? [Step.say("wait"), Step.hang()]
          : [Step.say(texts[0], { chunks: 7 }), Step.tool("read"), Step.say(texts[1], { chunks: 7 })],
    });
    const oc = yield* clientOf({ url: fake.url, token: "any" });
    const run = yield* oc.runs.create("look");
    const events = yield* all(run.events());
    const deltas = events.flatMap((event) => (event.type === "assistant.delta" ? [event.data.delta] : []));
    const messages = events.flatMap((event) => (event.type === "assistant.message" ? [event.data.text] : []));
    // Text before a tool call comes whole, so only the answer streams.
    expect(deltas).toHaveLength(7);
    expect(deltas.join("")).toBe(texts[1]);
    expect([...new Set(messages)]).toEqual(texts);
    expect((yield* run.result()).output.text).toBe(texts[1]);

    // Stopping a run also looks for its background tasks.
    const hanging = yield* oc.runs.create("hang");
    yield* firstEvent(hanging.events(), "assistant.delta");
    expect((yield* hanging.cancel()).status).toBe("cancelled");
  }).pipe(Effect.provide(askUser)),
);
