// `npm run bench:journal`: 200 runs at 20 events a second each, through Postgres, with a reader on each run.
import { setTimeout as sleep } from "node:timers/promises";
import { PgClient } from "@effect/sql-pg";
import { SqlJournal } from "@openclaw/sdk/sql";
import { TestData } from "@openclaw/sdk/testing";
import { Effect, Layer, ManagedRuntime, Redacted, Stream } from "effect";
import { DurableJournal } from "../../src/events/DurableJournal.js";
import { startPostgres } from "../rig/postgres.js";

const [runCount, perSecond, seconds] = [200, 20, 30];
const postgres = await startPostgres();

async function measure(where: "the writer's" | "another"): Promise<void> {
  const url = Redacted.make(postgres.newDatabase());
  const [one, other] = [1, 2].map(() =>
    ManagedRuntime.make(Layer.provide(SqlJournal.layer(), PgClient.layer({ url }))),
  );
  const writing = await one!.runPromise(DurableJournal);
  const reading = where === "another" ? await other!.runPromise(DurableJournal) : writing;
  const refs = Array.from({ length: runCount }, (_, at) => ({
    runId: `run-${at}`,
    sessionKey: `agent:main:run-${at}`,
  }));
  const writers = refs.map(writing.record);
  for (const { append } of writers) append(TestData.event("run.created", {}));
  await sleep(1000);

  const delays: number[] = [];
  const readers = Effect.runPromise(
    Effect.forEach(
      refs,
      (ref) =>
        Stream.runForEachChunk(Stream.unwrap(reading.open(ref, undefined, () => Effect.void)), (events) =>
          Effect.sync(() => {
            for (const { type, ts } of events)
              if (type === "assistant.delta") delays.push(performance.now() - ts);
          }),
        ),
      { concurrency: "unbounded" },
    ),
  );
  await sleep(1000);

  // Each event is dated when it was due, so a writer that falls behind counts too.
  const [began, total] = [performance.now(), runCount * perSecond * seconds];
  const dueAt = (sent: number) => began + (sent * 1000) / (runCount * perSecond);
  for (let sent = 0; sent < total; await sleep(1)) {
    for (; sent < total && dueAt(sent) <= performance.now(); sent++)
      writers[sent % runCount]!.append(
        TestData.event(
          "assistant.delta",
          { messageId: "m", delta: "a few more words " },
          { ts: dueAt(sent) },
        ),
      );
  }
  for (const { append } of writers) append(TestData.event("run.completed", TestData.result()));
  await readers;
  await Promise.all([one!.dispose(), other!.dispose()]);

  const at = (values: number[], share: number) =>
    `${Math.round(values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]!)} ms`;
  const tenth = delays.length / 10;
  console.log(
    `| On ${where} replica | ${delays.length} of ${total} | ${at(delays, 0.5)} | ${at(delays, 0.99)} | ${at(delays.slice(0, tenth), 0.5)} | ${at(delays.slice(-tenth), 0.5)} |`,
  );
}

console.log(
  "| Readers | Events read | Median delay | 99th percentile | Median, first tenth | Median, last tenth |\n| --- | --- | --- | --- | --- | --- |",
);
try {
  await measure("the writer's");
  await measure("another");
} finally {
  await postgres.stop();
}
