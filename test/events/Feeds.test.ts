import { describe, expect, it } from "@effect/vitest";
import { Context, Effect, Fiber, Schedule } from "effect";
import type { OpenClawEvent } from "../../src/domain/Event.js";
import { MemoryJournal } from "../../src/events/Journal.js";
import { SessionFeed } from "../../src/events/SessionFeed.js";
import { TaskFeed } from "../../src/events/TaskFeed.js";
import { OpenClawCore } from "../../src/index.js";
import { Tasks } from "../../src/services/Tasks.js";
import { Step } from "../../src/testing/index.js";
import { fakeConnection } from "../support/fakeConnection.js";
import { all, collect, firstListed } from "../support/polling.js";

const statuses = (events: ReadonlyArray<any>) => events.map((event) => event.data.status);
const noRaw = { raw: undefined, hello: () => ({ features: { methods: ["tasks.list"] } }) } as any;

describe("the client's events", () => {
  it.scopedLive("subscribe on first need, and again after a reconnect", () =>
    Effect.gen(function* () {
      const { fake, connection, context, sent } = yield* fakeConnection();
      const subscriptions = Effect.sync(() => sent.filter((method) => method === "sessions.subscribe"));
      yield* connection.call("sessions.create", { key: "before" });
      fake.dropSockets();
      yield* connection.call("sessions.list", {});
      expect(yield* subscriptions).toEqual([]);

      const events = yield* collect(Context.get(context, OpenClawCore).feeds.clientEvents());
      yield* firstListed(subscriptions);
      for (const key of ["one", "two"]) {
        yield* connection.call("sessions.create", { key });
        yield* events.until((event) => event.sessionKey === `agent:main:${key}`);
        fake.dropSockets();
        yield* connection.call("sessions.list", {});
      }
      expect(events.seen.map(({ type, sessionKey }) => [type, sessionKey])).toEqual([
        ["session.created", "agent:main:one"],
        ["session.created", "agent:main:two"],
      ]);
    }),
  );

  it.scopedLive("fail when the connection gives up, and can be read again once it is back", () =>
    Effect.gen(function* () {
      const { fake, connection, context, sent } = yield* fakeConnection({}, { reconnect: Schedule.once });
      const { clientEvents } = Context.get(context, OpenClawCore).feeds;
      const first = yield* collect(clientEvents());
      yield* firstListed(Effect.sync(() => sent));
      yield* connection.call("sessions.create", { key: "one" });
      const last = yield* first.until(() => true);
      fake.refuseConnections();
      fake.dropSockets();
      expect((yield* Effect.flip(Fiber.join(first.fiber)))._tag).toBe("ConnectionFailed");

      fake.acceptConnections();
      const second = yield* collect(clientEvents({ after: last.id }));
      yield* connection.call("sessions.create", { key: "two" });
      expect((yield* second.until(() => true)).sessionKey).toBe("agent:main:two");
    }),
  );

  it.scopedLive("hold only what the scopes allow", () =>
    Effect.gen(function* () {
      const respond = () => [Step.exec("serve", { background: true })];
      const { connection, context, sent } = yield* fakeConnection(
        { respond },
        { scopes: ["agent.run", "task.read"] },
      );
      const events = yield* collect(Context.get(context, OpenClawCore).feeds.clientEvents());
      yield* Effect.yieldNow();
      yield* connection.call("chat.send", { sessionKey: "one", message: "go", idempotencyKey: "run" });
      expect((yield* events.until(() => true)).type).toBe("task.updated");
      expect(sent).not.toContain("sessions.subscribe");
    }),
  );

  it("call a session created once, and not when an old one is adopted", () => {
    const journal = new MemoryJournal(1e6, () => 0);
    const reader = Effect.runSync(journal.readAll());
    const feed = new SessionFeed(noRaw, journal);
    const create = (sessionId: string, createdAt: number, ts: number) =>
      feed.hear({ sessionKey: "key", sessionId, reason: "create", ts, session: { createdAt } });
    create("a", 1000, 1020);
    create("a", 1000, 1300);
    create("a", 1000, 500_000);
    feed.hear({ reason: "delete" });
    feed.hear({ sessionKey: "key", reason: "compact", compacted: false });
    create("b", 600_000, 600_010);
    const types = (reader.take() as OpenClawEvent[]).map((event) => event.type.slice("session.".length));
    expect(types).toEqual(["created", "updated", "updated", "updated", "created"]);
  });
});

describe("a task's events", () => {
  const row = (id: string, status: string, updatedAt: number) => ({ id, status, updatedAt });
  const upsert = (feed: TaskFeed, task: ReturnType<typeof row>) => feed.hear({ action: "upserted", task });

  it.scopedLive("tell an ending that came while the socket was down", () =>
    Effect.gen(function* () {
      const respond = () => [Step.exec("serve", { background: true })];
      const { fake, connection, service } = yield* fakeConnection({ respond });
      const tasks = yield* service(Tasks);
      yield* connection.call("chat.send", { sessionKey: "one", message: "go", idempotencyKey: "run" });
      const task = yield* firstListed(tasks.list());
      const events = yield* collect(task.events());
      yield* events.until(() => true);
      fake.intercept(({ frame }) => (frame.event === "task" ? "cut" : undefined));
      yield* task.cancel();
      yield* Fiber.join(events.fiber);
      expect(statuses(events.seen)).toEqual(["running", "cancelled"]);
      expect(events.seen.map((event) => event.recovered)).toEqual([undefined, true]);
    }),
  );

  it.effect("skip repeats, and a reply that an event overtook", () =>
    Effect.gen(function* () {
      const feed = new TaskFeed(noRaw, new MemoryJournal(1e6, () => 0));
      for (const [status, at] of [
        ["queued", 1],
        ["running", 2],
        ["running", 3],
        ["failed", 4],
        ["failed", 5],
      ] as const) {
        upsert(feed, row("a", status, at));
      }
      expect(statuses(yield* all(feed.events(row("a", "running", 3))))).toEqual([
        "queued",
        "running",
        "failed",
      ]);
    }),
  );

  it.effect("take a cursor from before the task, unless retention has made a gap", () =>
    Effect.gen(function* () {
      const journal = new MemoryJournal(5000, () => 0);
      const feed = new TaskFeed(noRaw, journal);
      const { id: after } = journal.append(undefined, {}, "session.updated", { sessionKey: "key" });
      upsert(feed, row("a", "running", 1));
      upsert(feed, row("a", "completed", 2));
      const ended = row("a", "completed", 2);
      expect(statuses(yield* all(feed.events(ended, after)))).toEqual(["running", "completed"]);

      for (let n = 0; n < 100; n++) upsert(feed, row(`other-${n}`, "running", 3));
      expect((feed as any).tasks.size).toBeLessThan(6);
      expect((yield* Effect.flip(all(feed.events(ended, after))))._tag).toBe("CursorExpired");
      expect(statuses(yield* all(feed.events(ended)))).toEqual(["completed"]);
    }),
  );

  it.scopedLive("go on for a reader after retention took them, and fail if the task is deleted", () =>
    Effect.gen(function* () {
      const feed = new TaskFeed(noRaw, new MemoryJournal(5000, () => 0));
      const events = yield* collect(feed.events(row("a", "queued", 1)));
      yield* events.until(() => true);
      for (let n = 0; n < 20; n++) upsert(feed, row(`other-${n}`, "running", 2));
      upsert(feed, row("a", "running", 3));
      feed.hear({ action: "deleted", taskId: "a" });
      expect((yield* Effect.flip(Fiber.join(events.fiber)))._tag).toBe("NotFound");
      expect(statuses(events.seen)).toEqual(["queued", "running"]);
    }),
  );
});
