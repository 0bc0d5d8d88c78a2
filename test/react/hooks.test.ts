// @vitest-environment happy-dom
import { setTimeout as sleep } from "node:timers/promises";
import * as hooks from "@openclaw/sdk/react";
import { FakeGateway, Step, TestData } from "@openclaw/sdk/testing";
import { Effect, Exit, Scope } from "effect";
import { createElement, StrictMode, useEffect } from "react";
import { createRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { expect, it, onTestFinished, vi } from "vitest";
import { WebSocket } from "ws";

async function gateway(steps: Step[], options: FakeGateway.Options = {}) {
  vi.stubGlobal("WebSocket", WebSocket);
  const scope = Effect.runSync(Scope.make());
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)));
  return Effect.runPromise(Scope.extend(FakeGateway.serve({ respond: () => steps, ...options }), scope));
}

/** Renders a hook in Strict Mode, under a provider whose options are a new object each time. */
function mount<A>(url: string | undefined, useValue: () => A) {
  const values: A[] = [];
  const Probe = () => void values.push(useValue());
  const App = () =>
    url
      ? createElement(hooks.OpenClawProvider, { options: { url } }, createElement(Probe))
      : createElement(Probe);
  const root = createRoot(document.createElement("div"));
  const render = () => root.render(createElement(StrictMode, null, createElement(App)));
  render();
  onTestFinished(() => root.unmount());
  const until = async (holds: (value: A) => unknown) => {
    await vi.waitUntil(() => values.length > 0 && holds(values.at(-1)!), { timeout: 10_000, interval: 5 });
    return values.at(-1)!;
  };
  return { values, until, render, unmount: () => root.unmount() };
}

function useRunOnMount() {
  const { state } = hooks.useConnection();
  const { start, run } = hooks.useStartRun();
  useEffect(() => {
    // Twice, as Strict Mode or a double click would.
    if (state === "connected") void Promise.all([start("hello"), start("hello")]);
  }, [state, start]);
  return hooks.useRun(run);
}

it("connects once and starts one run, in Strict Mode and across renders", async () => {
  const fake = await gateway([
    Step.tool("read"),
    Step.artifact("a.txt", "a"),
    Step.say("Hello there.", { chunks: 3 }),
  ]);
  const { until, render } = mount(fake.url, useRunOnMount);
  await until(({ status }) => status === "completed");
  render();
  await sleep(50);
  const { messages, toolCalls, artifacts, usage } = await until(({ status }) => status === "completed");
  expect([messages[0]?.text, toolCalls[0]?.status, artifacts[0]?.title]).toEqual([
    "Hello there.",
    "completed",
    "a.txt",
  ]);
  expect(usage?.totalTokens).toBeGreaterThan(0);
  expect([fake.prompts, fake.connections()]).toEqual([["hello"], 1]);
});

it("closes its socket on unmounting, and stops no run", async () => {
  const fake = await gateway([Step.hang()]);
  const { until, unmount } = mount(fake.url, useRunOnMount);
  await until(({ status }) => status === "running");
  unmount();
  await vi.waitUntil(() => fake.connections() === 0);
  expect(fake.activeRuns()).toHaveLength(1);
});

it("lists what a person has to answer, and the agents, sessions and tasks, as they change", async () => {
  const fake = await gateway([Step.exec("make", { background: true }), Step.ask("Go on?"), Step.hang()]);
  const { until } = mount(fake.url, () => ({
    run: useRunOnMount(),
    approvals: hooks.useApprovals().data,
    questions: hooks.useQuestions().data,
    agents: hooks.useAgents().data,
    sessions: hooks.useSessions().data,
    tasks: hooks.useTasks({ status: "running" }).data,
  }));
  await (await until(({ approvals }) => approvals.length)).approvals[0]!.respond({ decision: "allow-once" });
  await (await until(({ questions }) => questions.length)).questions[0]!.answer({ answer: "Yes" });
  const { run, agents } = await until(
    (all) => all.approvals.length + all.questions.length === 0 && all.tasks.length && all.sessions.length,
  );
  expect([agents[0]?.id, fake.commands, fake.answers[0]?.answers]).toEqual([
    "main",
    ["make"],
    { answer: ["Yes"] },
  ]);
  await run.cancel();
  await until((all) => all.run.status === "cancelled" && all.tasks.length === 0);
});

it("shows why it cannot connect or start, and connects on retry", async () => {
  const fake = await gateway([]);
  fake.refuseConnections();
  const { until } = mount(fake.url, () => ({ ...hooks.useConnection(), starter: hooks.useStartRun() }));
  const { error, retry, starter } = await until(({ state }) => state === "failed");
  expect((error as any)._tag).toBe("ConnectionFailed");
  expect(await starter.start("hello")).toBeUndefined();
  await until(({ starter }) => starter.error?.message.includes("not connected"));
  fake.acceptConnections();
  retry();
  await until(({ state }) => state === "connected");
});

it("does not connect on a server", async () => {
  const fake = await gateway([]);
  const Page = () =>
    `${hooks.useConnection().state} ${hooks.useRun("run-1").status} ${hooks.useAgents().loading}`;
  expect(
    renderToString(
      createElement(hooks.OpenClawProvider, { options: { url: fake.url } }, createElement(Page)),
    ),
  ).toBe("connecting pending true");
  await sleep(100);
  expect(fake.connections()).toBe(0);
});

class FakeEventSource {
  static readonly CLOSED = 2;
  static opened: FakeEventSource[] = [];
  readyState = 1;
  onmessage?: (message: { data: string }) => void;
  onerror?: () => void;
  constructor() {
    FakeEventSource.opened.push(this);
  }
  close() {
    this.readyState = 2;
  }
  send(...events: object[]) {
    for (const event of events) this.onmessage!({ data: JSON.stringify(event) });
  }
  refuse() {
    this.close();
    this.onerror!();
  }
}

async function followBackend() {
  const frames: Array<() => void> = [];
  FakeEventSource.opened = [];
  vi.stubGlobal("EventSource", FakeEventSource);
  vi.stubGlobal("requestAnimationFrame", (show: () => void) => frames.push(show));
  const mounted = mount(undefined, () => hooks.useRunEvents("/events"));
  const source = (at: number) => vi.waitUntil(() => FakeEventSource.opened[at]);
  return { ...mounted, source, frames };
}
const created = TestData.event("run.created", {});
const piece = (delta: string) => TestData.event("assistant.delta", { messageId: "m", delta });

it("renders a fast stream from a backend once a frame", async () => {
  const { values, until, source, frames } = await followBackend();
  (await source(0)).send(created);
  for (let count = 0; count < 50; count++) {
    (await source(0)).send(piece("x"));
    await sleep(1);
  }
  expect(frames).toHaveLength(1);
  frames[0]!();
  await until(({ messages }) => messages[0]?.text.length === 50);
  expect(new Set(values).size).toBe(2);
});

it("replays a backend's run after an expired cursor, closes at its end, and reports a refusal", async () => {
  const { until, source, frames } = await followBackend();
  (await source(0)).send(created, piece("Half"));
  (await source(0)).refuse();
  (await source(1)).send(created, piece("Whole"), TestData.event("run.completed", TestData.result()));
  frames[0]!();
  expect((await until(({ status }) => status === "completed")).messages.map(({ text }) => text)).toEqual([
    "Whole",
  ]);
  expect(FakeEventSource.opened.map(({ readyState }) => readyState)).toEqual([2, 2]);

  const refused = await followBackend();
  (await refused.source(0)).refuse();
  (await vi.waitUntil(() => refused.frames[0]))();
  await refused.until(({ error }) => error?.message.includes("refused"));
});
