import { PgClient } from "@effect/sql-pg";
import { describe, expect, it } from "@effect/vitest";
import { generateIdentity, type OpenClawEvent } from "@openclaw/sdk";
import { Effect, Fiber, Redacted, Stream } from "effect";
import { freePort } from "../rig/gateway.js";
import { startPostgres } from "../rig/postgres.js";
import { script } from "../rig/scriptedModel.js";
import { afterFile } from "../support/afterFile.js";
import { durableContract, journalContract, replica, words } from "../support/journalContract.js";
import { unique } from "../support/namespaces.js";
import { all } from "../support/polling.js";
import { launch } from "../support/program.js";
import { approveAll, exec } from "../support/runs.js";
import { allEventsOf, eventsOf } from "../support/sse.js";
import { target } from "../support/target.js";
import { expectWellFormed } from "../support/wellFormed.js";

const postgres = await startPostgres();
afterFile(postgres.stop);
const newDatabase = () => PgClient.layer({ url: Redacted.make(postgres.newDatabase()) });

describe("the journal on Postgres", () => {
  journalContract(newDatabase);
  durableContract(newDatabase);

  it.scopedLive("lets a run go on while the database is down, and its readers wait or fail", () =>
    Effect.gen(function* () {
      const database = newDatabase();
      const [patient, hasty] = [
        yield* replica(database),
        yield* replica(database, { patience: "500 millis" }),
      ];
      const run = yield* Effect.provide(patient.runs.start(script({ words: 200, delayMs: 25 })), approveAll);
      const early = yield* all(Stream.takeUntil(run.events(), ({ type }) => type === "assistant.delta"));
      const opened = yield* Effect.forEach([patient, hasty], ({ runs }) =>
        runs.openEvents(run.id, { after: early.at(-1)!.id }),
      );
      yield* Effect.promise(postgres.halt);
      const waiting = yield* Effect.fork(all(opened[0]!));

      const whileDown = Effect.all([run.wait(), Effect.flip(all(opened[1]!))]);
      const [result, error] = yield* Effect.ensuring(whileDown, Effect.promise(postgres.boot));
      expect([result.status, error._tag, error.retryable]).toEqual(["completed", "JournalUnavailable", true]);
      expect(expectWellFormed([...early, ...(yield* Fiber.join(waiting))]).output?.text?.trim()).toBe(
        words(200),
      );
    }),
  );
});

/** Starts processes of an example that share a database and a device. */
async function fleet(example: string, ...args: string[]) {
  // An end user's command needs the companion's sandbox.
  const { url, token } = await target(example === "backend" ? "companion" : "narrowed");
  const shared = {
    OPENCLAW_GATEWAY_URL: url,
    OPENCLAW_GATEWAY_TOKEN: token,
    OPENCLAW_DEVICE_IDENTITY: Redacted.value(generateIdentity()),
    DATABASE_URL: postgres.newDatabase(),
  };
  return async () => {
    const PORT = String(await freePort());
    return {
      ...launch(["node", "--import", "tsx", `examples/${example}.ts`, ...args], { env: { ...shared, PORT } }),
      url: `http://127.0.0.1:${PORT}`,
    };
  };
}

const signedIn = { "x-user": unique("ann") };

const post = (url: string, body: object): Promise<any> =>
  fetch(url, {
    method: "POST",
    headers: { ...signedIn, "content-type": "application/json" },
    body: JSON.stringify(body),
  }).then((response) => response.json());

it("resumes a client on another backend when its own is killed mid-text", async () => {
  const start = await fleet("backend");
  const [one, other] = [await start(), await start()];
  expect(await Promise.all([one.prints(/Listening/), other.prints(/Listening/)])).toEqual([true, true]);

  const { runId } = await post(`${one.url}/runs`, { input: script(exec("ls"), { words: 400, delayMs: 20 }) });
  const early: OpenClawEvent[] = [];
  for await (const event of eventsOf(await fetch(`${one.url}/runs/${runId}/events`, { headers: signedIn }))) {
    early.push(event);
    if (event.type === "approval.requested") {
      const receipt = await post(`${other.url}/runs/${runId}/approvals/${event.data.id}`, {
        decision: "allow-once",
      });
      expect(receipt).toEqual({ applied: true, status: "granted" });
    }
    if (early.filter(({ type }) => type === "assistant.delta").length === 5) break;
  }
  one.kill();

  const resume = (id: string) =>
    fetch(`${other.url}/runs/${runId}/events`, { headers: { ...signedIn, "last-event-id": id } });
  const later = await allEventsOf(await resume(early.at(-1)!.id));
  expect(expectWellFormed([...early, ...later]).output?.text?.trim()).toBe(words(400));
  expect(later.some(({ recovered }) => recovered)).toBe(true);
  expect((await resume(later.at(-1)!.id)).status).toBe(204);
});

it("finishes a workflow on another worker when its own is killed, and runs nothing twice", async () => {
  const { modelPrompts } = await target("narrowed");
  const mark = unique("topic");
  const callsOf = async () =>
    (await modelPrompts())
      .filter((prompt) => prompt.includes(mark))
      .map((prompt) => /(Outline|Write|Give) an? /.exec(prompt)?.[1]);
  const start = await fleet(
    "workflow",
    `${mark} ${script({ text: "Slow and sure", chunks: 10, delayMs: 1000 })}`,
  );
  const first = await start();
  expect(await first.prints(/Working on the outline/)).toBe(true);
  const second = await start();
  await expect.poll(callsOf, { timeout: 120_000, interval: 200 }).toEqual(["Outline", "Write"]);

  // The second worker's joining may have moved the workflow to it.
  const hasIt = await Promise.race([
    second.prints(/Working on the draft/),
    new Promise((no) => setTimeout(no, 100)),
  ]);
  const [victim, survivor] = hasIt ? [second, first] : [first, second];
  victim.kill();
  const { code, stdout, stderr } = await survivor.ended;
  expect([code, stdout], stderr).toEqual([
    0,
    expect.stringMatching(/Working on the title\n[\s\S]*Title: Slow and sure\n/),
  ]);
  expect(await callsOf()).toEqual(["Outline", "Write", "Give"]);
}, 400_000);
