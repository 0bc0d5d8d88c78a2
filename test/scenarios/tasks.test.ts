import { expect, it } from "@effect/vitest";
import { Effect, Fiber } from "effect";
import { ApprovalHandler } from "../../src/handlers/handlers.js";
import { script } from "../rig/scriptedModel.js";
import { clientOf, onTarget } from "../support/namespaces.js";
import { all, firstListed } from "../support/polling.js";

const statuses = (events: ReadonlyArray<any>) => events.map((event) => event.data.status);

it.scopedLive(
  "follows and cancels a command that a run left in the background",
  onTarget((oc, gateway) =>
    Effect.gen(function* () {
      const input = script(
        { tool: "exec", args: { command: "sleep 100", background: true } },
        { text: "started" },
      );
      const { sessionKey } = yield* oc.runs
        .run(input)
        .pipe(Effect.provide(ApprovalHandler.policy({ allowCommands: ["sleep 100"] })));
      const task = yield* firstListed(oc.tasks.list({ status: "running", sessionKey }));
      expect(yield* oc.tasks.get(task.id)).toMatchObject({
        id: task.id,
        kind: "exec",
        title: "sleep 100",
        status: "running",
        sessionKey,
      });
      const following = yield* Effect.fork(all(task.events()));

      const outcome = yield* oc.tasks.cancel(task.id, { reason: "no longer needed" });
      expect(outcome).toMatchObject({ cancelled: true, task: { id: task.id, status: "cancelled" } });
      const events = yield* Fiber.join(following);
      expect(statuses(events)).toEqual(["running", "cancelled"]);
      expect(events[0]).toMatchObject({ type: "task.updated", taskId: task.id, sessionKey });
      expect(yield* task.cancel()).toMatchObject({ cancelled: false, reason: expect.any(String) });
      expect(yield* all(oc.tasks.events(task.id))).toEqual(events);
      expect(yield* all(oc.tasks.events(task.id, { after: events[0]!.id }))).toEqual([events[1]]);
      expect(yield* oc.tasks.list({ status: ["queued", "running"], sessionKey })).toEqual([]);

      const latecomer = yield* clientOf(gateway, { scopes: ["task.read"] });
      expect(statuses(yield* all(latecomer.tasks.events(task.id)))).toEqual(["cancelled"]);
      expect((yield* Effect.flip(all(latecomer.tasks.events(task.id, { after: events[0]!.id }))))._tag).toBe(
        "CursorExpired",
      );
      expect(yield* Effect.flip(latecomer.tasks.cancel(task.id))).toMatchObject({ scope: "task.write" });
    }),
  ),
);

it.scopedLive(
  "says NotFound for an unknown task",
  onTarget(({ tasks }) =>
    Effect.gen(function* () {
      const missing = { _tag: "NotFound", resource: "task", id: "nope" };
      expect(yield* Effect.flip(tasks.get("nope"))).toMatchObject(missing);
      expect(yield* Effect.flip(tasks.cancel("nope"))).toMatchObject(missing);
      expect(yield* Effect.flip(all(tasks.events("nope")))).toMatchObject(missing);
    }),
  ),
);
