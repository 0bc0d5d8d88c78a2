import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect, Stream } from "effect";
import { script } from "../rig/scriptedModel.js";
import { clientOf, everyScope, firstEvent, onPrepared, unique, watchEvents } from "../support/namespaces.js";
import { tempDir } from "../support/tempDir.js";

it.scopedLive(
  "creates a guarded session, and finds it by each of its names",
  onPrepared((oc) =>
    Effect.gen(function* () {
      const name = unique("desk");
      const session = yield* oc.sessions.create({ key: ` ${name} `, label: name });
      const key = `agent:main:${name}`;
      expect(session).toMatchObject({
        key,
        agentId: "main",
        label: name,
        permissionMode: "guarded",
        active: false,
      });
      for (const query of [name, key.toUpperCase(), { label: name }, { sessionId: session.sessionId }]) {
        expect((yield* oc.sessions.resolve(query)).key).toBe(key);
      }
      expect((yield* oc.sessions.list({ search: name })).map((row) => row.key)).toEqual([key]);
      expect(yield* Effect.flip(oc.sessions.create({ label: name }))).toMatchObject({
        _tag: "InvalidInput",
        field: "label",
      });
      expect(yield* Effect.flip(oc.sessions.resolve({ key, label: name }))).toMatchObject({
        _tag: "InvalidInput",
      });
    }),
  ),
);

it.scopedLive(
  "never changes the mode of a key that exists",
  onPrepared((oc) =>
    Effect.gen(function* () {
      for (const permissionMode of ["read-only", "inherit"] as const) {
        const { key, sessionId } = yield* oc.sessions.create({ permissionMode });
        const again = yield* oc.sessions.create({ key, label: unique("again") });
        expect(again.sessionId).toBe(sessionId);
        expect(again.label).toMatch(/^again/);
        const refused = yield* Effect.flip(oc.sessions.create({ key, permissionMode: "guarded" }));
        expect(refused).toMatchObject({ _tag: "InvalidInput", field: "permissionMode" });
        expect((yield* oc.sessions.create({ key })).permissionMode ?? "inherit").toBe(permissionMode);
      }
    }),
  ),
);

it.scopedLive(
  "asks for more than the default scopes only where the Gateway does",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const inside = join(gateway.workspace, unique("inside"));
      mkdirSync(inside, { recursive: true });
      const session = yield* oc.sessions.create({ cwd: inside });
      const outside = { cwd: tempDir() };
      expect(yield* Effect.flip(oc.sessions.create(outside))).toMatchObject({ scope: "environment.write" });
      expect(yield* Effect.flip(oc.sessions.create({ permissionMode: "full" }))).toMatchObject({
        scope: "admin",
      });
      expect(yield* Effect.flip(session.compact())).toMatchObject({ _tag: "ScopeMissing", scope: "admin" });

      const builder = yield* clientOf(gateway, { scopes: ["session.write", "environment.write"] });
      expect((yield* builder.sessions.create(outside)).permissionMode).toBe("guarded");
      expect(yield* Effect.flip(builder.sessions.list())).toMatchObject({ scope: "session.read" });
    }),
  ),
);

it.scopedLive(
  "says NotFound for an unknown session in every call, and makes none",
  onPrepared(
    ({ sessions }) =>
      Effect.gen(function* () {
        const key = unique("missing");
        for (const name of [key, `agent:nobody:${key}`]) {
          const calls = [
            sessions.resolve,
            sessions.messages,
            sessions.fork,
            sessions.compact,
            sessions.abort,
            sessions.archive,
            sessions.delete,
          ];
          for (const call of calls)
            expect(yield* Effect.flip<unknown, unknown, never>(call(name))).toMatchObject({
              _tag: "NotFound",
            });
          expect((yield* Effect.flip(sessions.send(name, "hello")))._tag).toBe("NotFound");
        }
        expect((yield* Effect.flip(sessions.resolve({ label: key })))._tag).toBe("NotFound");
        expect(yield* Effect.flip(sessions.create({ agentId: "nobody" }))).toMatchObject({
          resource: "agent",
        });
        expect(yield* Effect.flip(sessions.list({ agentId: "nobody" }))).toMatchObject({ resource: "agent" });
        expect(yield* sessions.list({ search: key, archived: "all" })).toEqual([]);
      }),
    { scopes: everyScope },
  ),
);

it.scopedLive(
  "holds a conversation, forks it and compacts it",
  onPrepared(
    (oc) =>
      Effect.gen(function* () {
        const events = yield* watchEvents(oc);
        const session = yield* oc.sessions.create();
        const [first, second] = [script({ text: "alpha" }), `/status ${script({ text: "beta" })}`] as const;
        const run = yield* oc.sessions.send(session.key, first);
        expect(yield* run.wait()).toMatchObject({ status: "completed", sessionKey: session.key });
        expect((yield* session.run(second)).output.text).toBe("beta");
        const messages = yield* oc.sessions.messages(session.key);
        expect(messages.map(({ role, text }) => [role, text])).toEqual([
          ["user", first],
          ["assistant", "alpha"],
          ["user", second],
          ["assistant", "beta"],
        ]);

        const whole = yield* oc.sessions.fork(session.key);
        const half = yield* session.fork({ before: messages[2]!.id, label: unique("half") });
        expect([whole.permissionMode, half.permissionMode]).toEqual(["guarded", "guarded"]);
        expect(half.label).toMatch(/^half/);
        expect((yield* whole.messages()).map(({ text }) => text)).toEqual([first, "alpha", second, "beta"]);
        expect((yield* half.messages()).map(({ text }) => text)).toEqual([first, "alpha"]);
        expect(yield* Effect.flip(session.fork({ before: messages[1]!.id }))).toMatchObject({
          field: "before",
        });
        expect(yield* Effect.flip(session.fork({ before: "nope" }))).toMatchObject({ resource: "message" });

        expect(yield* oc.sessions.compact(session.key)).toMatchObject({
          compacted: true,
          summary: expect.any(String),
        });
        expect(yield* whole.compact({ maxLines: 2 })).toMatchObject({ compacted: true, kept: 2 });

        // Adopting a key makes the Gateway announce it again.
        yield* oc.sessions.create({ key: session.key, label: unique("adopted") });
        const told = (key: string, type: string) =>
          events.seen.filter((event) => event.sessionKey === key && event.type === type);
        yield* events.until(
          ({ type, data, sessionKey }) =>
            type === "session.updated" && sessionKey === session.key && data.reason === "create",
        );
        expect(told(session.key, "session.compacted")).toHaveLength(1);
        for (const { key } of [session, whole, half]) expect(told(key, "session.created")).toHaveLength(1);
        expect(told(session.key, "run.completed")).toHaveLength(2);

        const [cursor, ...later] = events.seen;
        const replay = yield* Stream.runCollect(Stream.take(oc.events({ after: cursor!.id }), later.length));
        expect([...replay]).toEqual(later);
      }),
    { scopes: everyScope },
  ),
);

it.scopedLive(
  "aborts a busy session, then archives and deletes it",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const session = yield* oc.sessions.create({ key: unique("busy") });
      yield* session.run(script({ text: "something to compact" }));
      const active = yield* session.send(script({ words: 600, delayMs: 100 }));
      yield* firstEvent(active.events(), "assistant.delta");
      const queued = yield* session.send("next");
      const admin = yield* clientOf(gateway, { scopes: ["admin"] });
      expect((yield* oc.sessions.resolve(session.key)).active).toBe(true);
      expect(yield* Effect.flip(session.fork())).toMatchObject({ _tag: "SessionBusy", retryable: true });
      expect((yield* Effect.flip(admin.sessions.compact(session.key)))._tag).toBe("SessionBusy");

      expect(yield* oc.sessions.abort(session.key)).toEqual({ aborted: true });
      expect([(yield* active.wait()).status, (yield* queued.wait()).status]).toEqual([
        "cancelled",
        "cancelled",
      ]);

      // A client that did not start the run has only the Gateway's method.
      const another = yield* session.send(script({ words: 600, delayMs: 100 }));
      yield* firstEvent(another.events(), "assistant.delta");
      expect(yield* admin.sessions.abort(session.key)).toEqual({ aborted: true });
      expect((yield* another.wait()).status).toBe("cancelled");

      yield* oc.sessions.archive(session.key);
      expect(yield* oc.sessions.list({ search: session.key })).toEqual([]);
      expect(yield* oc.sessions.list({ search: session.key, archived: true })).toMatchObject([
        { archived: true },
      ]);
      expect((yield* session.messages())[0]?.role).toBe("user");
      yield* oc.sessions.delete(session.key);
      expect((yield* Effect.flip(session.messages()))._tag).toBe("NotFound");

      const idle = yield* oc.sessions.create();
      expect(yield* idle.abort()).toEqual({ aborted: false });
      yield* idle.delete();
      expect((yield* Effect.flip(oc.sessions.resolve(idle.key)))._tag).toBe("NotFound");
    }),
  ),
);
