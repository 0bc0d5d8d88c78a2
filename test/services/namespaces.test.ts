import { expect, it } from "@effect/vitest";
import { Context, Effect } from "effect";
import { AppScope } from "../../src/domain/AppScope.js";
import { OpenClawCore } from "../../src/index.js";
import { listSessions } from "../../src/resources/sessions.js";
import { Environments } from "../../src/services/Environments.js";
import { Tasks } from "../../src/services/Tasks.js";
import { Tools } from "../../src/services/Tools.js";
import { Step } from "../../src/testing/index.js";
import { fakeConnection } from "../support/fakeConnection.js";

const scopes = AppScope.literals;

it.scopedLive("lists every session, even one that jumps to the front between pages", () =>
  Effect.gen(function* () {
    const { connection } = yield* fakeConnection();
    for (let n = 0; n < 230; n++) yield* connection.call("sessions.create", { key: `s${n}` });
    const touch = Effect.delay(connection.call("sessions.patch", { key: "s0", label: "touched" }), 2);
    const call: any = (method: any, params: any) =>
      Effect.andThen(params.offset > 0 ? touch : Effect.void, connection.call(method, params));
    const keys = (yield* listSessions({ ...connection, call }, { search: ":s" })).map(({ key }) => key);
    expect(keys).toHaveLength(230);
    expect(keys).toContain("agent:main:s0");
  }),
);

it.scopedLive("lists every task, although a new one voids the cursor", () =>
  Effect.gen(function* () {
    const respond = (count: string) =>
      Array.from({ length: Number(count) }, () => Step.exec("serve", { background: true }));
    const { connection, context } = yield* fakeConnection({ respond });
    const start = (count: number) =>
      Effect.andThen(
        connection.call("chat.send", {
          sessionKey: `s${count}`,
          message: `${count}`,
          idempotencyKey: `r${count}`,
        }),
        connection.call("agent.wait", { runId: `r${count}` }),
      );
    yield* start(510);
    const another = yield* Effect.once(start(1));
    const call: any = (method: any, params: any) =>
      Effect.andThen(params.cursor ? another : Effect.void, connection.call(method, params));
    const tasks = yield* Tasks.pipe(
      Effect.provide(Tasks.layer),
      Effect.provideService(OpenClawCore, {
        ...Context.get(context, OpenClawCore),
        connection: { ...connection, call },
      }),
      Effect.provide(context),
    );
    expect(yield* tasks.list()).toHaveLength(511);
  }),
);

it.scopedLive("never repeats a tool whose reply was lost", () =>
  Effect.gen(function* () {
    let calls = 0;
    const { service, onRequest, connection } = yield* fakeConnection(
      { tools: { pay: () => ++calls } },
      { scopes },
    );
    const tools = yield* service(Tools);
    onRequest(({ method }) => (method === "tools.invoke" ? "cut-after" : undefined));
    expect(yield* Effect.flip(tools.invoke("pay"))).toMatchObject({
      _tag: "OutcomeUnknown",
      retryable: false,
    });
    yield* connection.call("agents.list", {});
    expect(calls).toBe(1);
    expect(yield* Effect.flip(tools.invoke("pay", { arguments: {} } as any))).toMatchObject({
      field: "arguments",
    });
  }),
);

it.scopedLive("runs a tool once for a key, unless the first call had no effect", () =>
  Effect.gen(function* () {
    let calls = 0;
    const breaks = () => {
      throw new Error(`Broke in call ${++calls}.`);
    };
    const fake = { tools: { pay: () => ({ call: ++calls }), breaks } };
    const { service, onRequest, sent } = yield* fakeConnection(fake, { scopes });
    const tools = yield* service(Tools);
    const twice = (name: string, idempotencyKey: string) =>
      Effect.all(Effect.replicate(Effect.merge(tools.invoke(name, { idempotencyKey })), 2), {
        concurrency: name === "pay" ? 2 : 1,
      });
    const both = (outcome: object) => [outcome, outcome];

    expect(yield* twice("pay", "a")).toMatchObject(both({ output: { details: { call: 1 } } }));
    expect(yield* twice("breaks", "b")).toMatchObject(both({ message: expect.stringContaining("call 2") }));
    const other = tools.invoke("pay", { idempotencyKey: "a", args: { sum: 2 } });
    expect(yield* Effect.flip(other)).toMatchObject({ _tag: "InvalidInput", field: "idempotencyKey" });

    sent.length = 0;
    expect(yield* twice("missing", "c")).toMatchObject(both({ _tag: "NotFound" }));
    expect(sent.filter((method) => method === "tools.invoke")).toHaveLength(2);

    onRequest(({ method }) => (method === "tools.invoke" ? "cut-after" : undefined));
    for (const _ of [1, 2]) expect(yield* twice("pay", "d")).toMatchObject(both({ _tag: "OutcomeUnknown" }));
    expect(calls).toBe(3);
  }),
);

it.scopedLive("makes and deletes a worker", () =>
  Effect.gen(function* () {
    const { service } = yield* fakeConnection({}, { scopes: ["agent.read", "environment.write"] });
    const environments = yield* service(Environments);
    const worker = yield* environments.create({ profileId: "fake", idempotencyKey: "one" });
    expect(worker).toMatchObject({ type: "worker", status: "available" });
    expect((yield* environments.create({ profileId: "fake", idempotencyKey: "one" })).id).toBe(worker.id);
    expect((yield* environments.create({ profileId: "fake" })).id).not.toBe(worker.id);
    expect((yield* worker.delete()).status).toBe("unavailable");
    expect((yield* environments.status(worker.id)).status).toBe("unavailable");
  }),
);
