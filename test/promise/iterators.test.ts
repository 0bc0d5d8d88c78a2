import { Effect, Either, Stream } from "effect";
import { expect, it, vi } from "vitest";
import { MemoryJournal } from "../../src/events/Journal.js";
import { splitExtras } from "../../src/promise/calls.js";
import { iterate, nextEvents } from "../../src/promise/settle.js";

it("releases a stream before a loop that was left goes on", async () => {
  const released = vi.fn();
  for await (const _ of iterate(
    Stream.ensuring(Stream.concat(Stream.make(1), Stream.never), Effect.delay(Effect.sync(released), 5)),
  ))
    break;
  expect(released).toHaveBeenCalledOnce();
});

it("leaves no waiter in the journal after an abort", async () => {
  const journal = new MemoryJournal(1000, Date.now);
  const log = journal.openLog();
  await expect(nextEvents(Either.getOrThrow(journal.read(log)), AbortSignal.timeout(1))).rejects.toThrow(
    /timeout/,
  );
  expect((log as any).waiting.size).toBe(0);
});

it("leaves a caller's data alone, whatever its fields are called", () => {
  const answers = { signal: "green", onApproval: "yes" };
  expect(splitExtras(answers)).toEqual([answers, {}]);
});
