import { setTimeout as sleep } from "node:timers/promises";
import {
  type ConnectOptions,
  InvalidInput,
  NotFound,
  OpenClaw,
  RunBlocked,
  RunFailed,
} from "@openclaw/sdk/promise";
import { Schema } from "effect";
import { expect, it, onTestFinished } from "vitest";
import { script } from "../rig/scriptedModel.js";
import { write } from "../support/environments.js";
import { everyScope, unique } from "../support/namespaces.js";
import { askWhere, exec } from "../support/runs.js";
import { preparedKind, projectKind, target } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";
import { expectWellFormed } from "../support/wellFormed.js";

const stateDir = tempDir();
const hang = script({ hangMs: 60_000 });
const thrownBy = (promise: Promise<unknown>) =>
  promise.then(
    () => "nothing",
    (error) => error,
  );

async function connect(options: ConnectOptions = {}, kind = projectKind()) {
  const { url, token } = await target(kind);
  const oc = await OpenClaw.connect({ url, token, stateDir, ...options });
  onTestFinished(oc.close);
  return oc;
}

async function gather<A>(items: AsyncIterable<A>): Promise<A[]> {
  const all: A[] = [];
  for await (const item of items) all.push(item);
  return all;
}

it("runs the contract's program: an agent, a handler on the run, events, artifacts, session and tools", async () => {
  const oc = await connect();
  const name = `${unique("report")}.md`;
  const run = await (await oc.agents.get("main")).run(
    script(exec("ls"), write(name, "# Hi"), { text: `Here\nMEDIA:./${name}` }),
  );
  // The request comes before its handler does.
  await expect
    .poll(async () => (await oc.approvals.list({ runId: run.id })).length, { timeout: 60_000 })
    .toBe(1);
  run.onApproval(async (request) => request.approveOnce());

  const result = expectWellFormed(await gather(run.events()));
  expect([result.status, result.denials]).toEqual(["completed", []]);
  expect(await run.wait()).toEqual(result);
  const [artifact] = await run.artifacts.list();
  expect(Buffer.from((await artifact!.download()).bytes).toString()).toBe("# Hi");
  expect(Buffer.concat(await gather(artifact!.stream())).toString()).toBe("# Hi");
  expect((await (await run.session()).messages())[0]?.role).toBe("user");
  expect((await run.toolSpace()).list().map(({ name }) => name)).toContain("exec");
  expect((await gather(run.text())).join("")).toContain("Here");
});

it("takes handlers from the options or the parameters, and denies without one", async () => {
  const [bare, oc] = [await connect(), await connect({ onApproval: (request) => request.approveOnce() })];
  const input = script(exec("ls"), { text: "done" });
  const throwing = () => Promise.reject(new Error("no"));
  const blocked = async (run: Promise<unknown>) => {
    const error = await thrownBy(run);
    expect(error).toBeInstanceOf(RunBlocked);
    return (error as RunBlocked).result;
  };
  const results = await Promise.all([
    oc.runs.run(input),
    blocked(oc.runs.run({ input, onApproval: throwing })),
    blocked(bare.runs.run(input)),
    bare.runs.create(input).then((run) => bare.runs.wait(run.id)),
    blocked(bare.sessions.create().then((session) => session.run(input))),
  ]);
  const none = ["The run has no onApproval handler."];
  expect(results.map(({ denials }) => denials.map(({ reason }) => reason))).toEqual([
    [],
    ["The approval handler failed."],
    none,
    none,
    none,
  ]);

  const answered = await (await connect({}, preparedKind())).runs.run({
    input: script(askWhere(), { echoTool: true }),
    onQuestion: (request) => request.answer({ where: "Lima" }),
  });
  expect(answered.output.text).toContain("Lima");
});

it("throws the Effect API's own errors, and gives typed output", async () => {
  const oc = await connect();
  expect(await thrownBy(oc.runs.run(script({ status: 400 })))).toBeInstanceOf(RunFailed);
  expect(await thrownBy(gather(oc.runs.stream(script({ status: 400 }))))).toBeInstanceOf(RunFailed);
  expect(await thrownBy(gather(oc.runs.events("run-nobody")))).toBeInstanceOf(NotFound);
  expect(await thrownBy(oc.runs.run({ input: "hi", timout: 1 } as any))).toBeInstanceOf(InvalidInput);
  expect((await thrownBy(connect({ token: "wrong-token", stateDir: tempDir() })))._tag).toBe("AuthFailed");
  const { output } = await oc.runs.run({
    input: script({ text: '{"n":"7"}' }),
    output: Schema.Struct({ n: Schema.NumberFromString }),
  });
  expect(output.value.n).toBe(7);
});

it("stops a run by the signal of create or run, but only the waiting by that of wait", async () => {
  const oc = await connect({}, preparedKind());
  const controller = new AbortController();
  const run = await oc.runs.create({ input: hang, signal: controller.signal });
  expect((await thrownBy(run.wait({ signal: AbortSignal.timeout(50) }))).name).toBe("TimeoutError");
  expect((await thrownBy(gather(run.events({ signal: AbortSignal.timeout(50) })))).name).toBe("TimeoutError");
  expect((await run.wait({ timeout: 50 })).status).toBe("accepted");
  controller.abort();
  expect((await run.wait()).status).toBe("cancelled");

  const [second, sessionKey] = [new AbortController(), unique("signal")];
  const running = thrownBy(oc.runs.run({ input: hang, sessionKey, signal: second.signal }));
  await expect
    .poll(
      () =>
        oc.sessions.resolve(sessionKey).then(
          ({ active }) => active,
          () => false,
        ),
      { timeout: 60_000 },
    )
    .toBe(true);
  second.abort("enough");
  expect(await running).toBe("enough");
  expect((await oc.sessions.resolve(sessionKey)).active).toBe(false);
});

it("stops a stream's run when its loop is left, and nothing when a reader's is", async () => {
  const oc = await connect();
  let runId = "";
  for await (const event of oc.runs.stream(hang)) {
    runId = event.runId!;
    break;
  }
  expect((await oc.runs.wait(runId, { timeout: 0 })).status).toBe("cancelled");

  const run = await oc.runs.create(hang);
  for await (const _ of run.events()) break;
  await sleep(100);
  expect((await run.wait({ timeout: 0 })).status).toBe("accepted");
  expect((await run.cancel()).status).toBe("cancelled");
});

it("stops what it created when it closes, and leaves what it started", async () => {
  const [oc, other] = [await connect(), await connect()];
  const [created, started] = [await oc.runs.create(hang), await oc.runs.start(hang)];
  await oc[Symbol.asyncDispose]();
  expect((await thrownBy(oc.agents.list())).reason).toBe("closed");
  expect((await other.runs.wait(created.ref)).status).toBe("cancelled");
  expect((await other.runs.wait(started.ref, { timeout: 100 })).status).toBe("accepted");
  await other.runs.cancel(started.ref);
});

it("covers every other namespace, and the handles inside results", async () => {
  const oc = await connect({
    scopes: everyScope,
    stateDir: tempDir(),
    onApproval: (request) => request.approveOnce(),
  });
  const { sessionKey } = await oc.runs.run(
    script({ tool: "exec", args: { command: "sleep 60", background: true } }, { text: "ok" }),
  );
  const [task] = await oc.tasks.list({ sessionKey, status: "running" });
  const cancellation = await task!.cancel();
  expect((await gather(cancellation.task.events())).at(-1)?.data).toMatchObject({ status: "cancelled" });
  expect((await (await oc.environments.list())[0]!.refresh()).type).toBe("local");
  expect((await oc.models.list()).map(({ ref }) => ref)).toContain("scripted/script");
  expect((await oc.tools.list()).length).toBeGreaterThan(0);
  expect(await oc.questions.list({ sessionKey })).toEqual([]);
  expect((await oc.gateway.call("agents.list", {})).defaultId).toBe("main");
  expect((await oc.gateway.hello()).protocol).toBe(4);
  expect((await oc.gateway.status()[Symbol.asyncIterator]().next()).value).toEqual({ state: "connected" });
});

it("calls the handler of a handle that attached to a started run", async () => {
  const oc = await connect();
  const started = await oc.runs.start(script(exec("ls"), { text: "Listed." }));
  const attached = await oc.runs.attach({ runId: started.id, sessionKey: started.sessionKey });
  attached.onApproval((request) => request.approveOnce());
  expect(await attached.wait()).toMatchObject({
    status: "completed",
    denials: [],
    output: { text: "Listed." },
  });
});
