import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { generateIdentity } from "@openclaw/sdk";
import { Effect, Schedule } from "effect";
import { startProxy } from "../rig/proxy.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, firstEvent, onPrepared, onTarget, unique, watchEvents } from "../support/namespaces.js";
import { approveAll, exec } from "../support/runs.js";
import { tempDir } from "../support/tempDir.js";

const proxyTo = (url: string) =>
  Effect.acquireRelease(
    Effect.promise(() => startProxy(url)),
    ({ stop }) => Effect.promise(async () => stop()),
  );

it.scopedLive(
  "follows its own run again, with its handler, after reconnecting gave up",
  onPrepared((_, gateway) =>
    Effect.gen(function* () {
      const proxy = yield* proxyTo(gateway.url);
      const { runs } = yield* clientOf({ ...gateway, url: proxy.url }, { reconnect: Schedule.stop });
      const input = script(exec("ls", { hangMs: 1500 }), { text: "Listed." });
      const run = yield* Effect.provide(runs.start({ input, sessionKey: unique("lost") }), approveAll);
      yield* firstEvent(run.events(), "run.started");
      proxy.cut();
      expect((yield* Effect.flip(run.wait()))._tag).toBe("ConnectionFailed");
      expect(yield* runs.wait(run.id)).toMatchObject({
        status: "completed",
        denials: [],
        output: { text: "Listed." },
      });
    }),
  ),
);

it.scopedLive(
  "connects with an identity and a token although its state folder cannot be read",
  onTarget((_, gateway) =>
    Effect.gen(function* () {
      const stateDir = join(tempDir(), "file");
      writeFileSync(stateDir, "");
      const { runs } = yield* clientOf(gateway, { stateDir, identity: generateIdentity() });
      expect((yield* runs.run("Hi")).output.text).toBe("ok");
    }),
  ),
);

it.scopedLive(
  "tells once of a run's new session, and of the sessions that changed while the socket was down",
  onTarget((other, gateway) =>
    Effect.gen(function* () {
      const proxy = yield* proxyTo(gateway.url);
      const oc = yield* clientOf({ ...gateway, url: proxy.url }, { reconnect: Schedule.spaced(100) });
      const events = yield* watchEvents(oc);
      const { sessionKey: ofRun } = yield* other.runs.run("Hi");
      const old = yield* other.sessions.create();
      for (const key of [ofRun, old.key])
        yield* events.until(({ type, sessionKey }) => type === "session.created" && sessionKey === key);

      proxy.refuse();
      proxy.cut();
      yield* old.run("Hi");
      const made = yield* other.sessions.create();
      proxy.resume();
      const recovered = (key: string) => events.until((event) => event.recovered && event.sessionKey === key);
      expect((yield* recovered(old.key)).type).toBe("session.updated");
      expect((yield* recovered(made.key)).type).toBe("session.created");
      const created = events.seen.filter(({ type }) => type === "session.created");
      expect(created.filter(({ sessionKey }) => sessionKey === ofRun)).toHaveLength(1);
    }),
  ),
);
