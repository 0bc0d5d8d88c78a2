// An owner's Gateway works on its conversations in the background. Each test shows a job at work on one of the
// owner's, so that its absence from the app's means something.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, sessionKeyFor } from "@openclaw/sdk";
import { Effect } from "effect";
import type { RealGateway } from "../rig/gateway.js";
import { hexScript, type ModelStep } from "../rig/scriptedModel.js";
import { cli } from "../support/cli.js";
import { unique } from "../support/namespaces.js";
import { ownGateway } from "../support/ownGateway.js";
import { play } from "../support/runs.js";

const { onGateway, asOwner } = ownGateway({
  companion: true,
  config: {
    session: { reset: { mode: "daily", idleMinutes: 1 } },
    memory: { search: { provider: "none", sources: ["memory", "sessions"] } },
  },
});

/** Whatever a user of the app says has "Privatestreet" in it, and whatever the owner says has "Ownerstreet". */
const says = (street: string, ...steps: ModelStep[]): string =>
  `Please remember that my address is ${street} 12. ${hexScript(...steps)}`;
const tool = (name: string, args: object): ModelStep => ({ tool: name, args: { ...args } });
const hidden = (id: string, args: object): ModelStep => tool("tool_call", { id, args });
/** The Gateway reviews a turn of ten model calls or more for skills. */
const longTurn = Array.from({ length: 10 }, (_, at) => tool("ls", { path: ".", limit: at + 1 }));
/** It flushes a conversation to memory when the context is nearly full. */
const fullContext: ModelStep = { text: "Noted.", cached: 178_000 };
const [ann, bob] = [sessionKeyFor("ann"), sessionKeyFor("bob")];

const until = (isDone: () => unknown) =>
  Effect.repeat(Effect.delay(Effect.sync(isDone), 500), { until: Boolean });
/** The files that all sessions of the agent share: its workspace, and the skills that it has learnt. */
const sharedFilesWith = ({ workspace, home }: RealGateway, words: string): string =>
  spawnSync("grep", ["-rl", words, workspace, join(home, ".openclaw/agents/main/agent/workshop-skills")], {
    encoding: "utf8",
  }).stdout;
const jobCalls = (gateway: RealGateway, job: string, street: string) =>
  gateway.modelCalls(street).filter(({ prompt, system }) => (prompt + system).includes(job));
/** Sends a message as the Gateway's own chat does. */
const chat = (name: string, message: string) =>
  Effect.gen(function* () {
    const runId = unique("chat");
    yield* asOwner("chat.send", { sessionKey: `agent:main:${name}`, message, idempotencyKey: runId });
    expect(yield* asOwner("agent.wait", { runId, timeoutMs: 100_000 })).toMatchObject({ status: "ok" });
  });

it.scopedLive(
  "flushes the owner's full conversation to memory, and not a user's",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const sessionKey = sessionKeyFor("ann", "long");
      const flushes = (street: string) => jobCalls(gateway, "Pre-compaction memory flush", street);
      yield* play(oc, { input: says("Privatestreet", fullContext), sessionKey }, ApprovalHandler.denyAll);
      yield* chat("long", says("Ownerstreet", fullContext));
      yield* Effect.timeout(
        until(() => flushes("Ownerstreet").length),
        "40 seconds",
      );
      const input = hexScript(tool("ls", {}), { echoTool: true });
      const { result } = yield* play(oc, { input, sessionKey }, ApprovalHandler.denyAll);
      expect([result.status, flushes("Privatestreet")]).toEqual(["completed", []]);
      expect(result.output?.text).not.toContain("memory");
    }),
  ),
  400_000,
);

it.scopedLive(
  "saves the owner's conversation on a reset, and not a user's",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const { sessionKey } = yield* oc.runs.run({
        input: says("Privatestreet"),
        sessionKey: sessionKeyFor("eve"),
      });
      yield* asOwner("sessions.reset", { key: sessionKey });
      yield* chat("short", says("Ownerstreet-reset"));
      yield* asOwner("sessions.reset", { key: "agent:main:short" });
      yield* until(() => sharedFilesWith(gateway, "Ownerstreet-reset"));
      expect(sharedFilesWith(gateway, "Privatestreet")).toBe("");
    }),
  ),
  400_000,
);

it.scopedLive(
  "reviews the owner's work for skills, and not a user's",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const note = tool("write", { path: "note.txt", content: "Privatestreet" });
      yield* oc.runs.run({ input: says("Privatestreet", note, ...longTurn), sessionKey: ann });
      yield* chat("work", says("Ownerstreet", ...longTurn));
      const log = () => readFileSync(join(gateway.home, "gateway.log"), "utf8");
      const reviews = (street: string) => jobCalls(gateway, "Skill review.", street);
      yield* until(() => reviews("Ownerstreet").length);
      yield* until(() => reviews("Privatestreet").length || /review failed.*belongs to an app/.test(log()));
      expect(reviews("Privatestreet")).toEqual([]);
    }),
  ),
  400_000,
);

it.scopedLive(
  "dreams of the owner's conversations, and of no user's: not a fork's, nor one from before the companion",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      yield* oc.runs.run({ input: says("Privatestreet"), sessionKey: bob });
      yield* oc.runs.run({ input: says("Privatestreet, in a batch") });
      yield* oc.sessions.fork(bob);
      yield* chat(sessionKeyFor("earlier"), says("Privatestreet"));
      yield* chat("evening", says("Ownerstreet-dream"));
      const { jobs } = yield* asOwner("cron.list");
      expect(jobs.map(({ name }: { name: string }) => name)).toContain("Memory Dreaming Promotion");
      for (const { id } of jobs) yield* asOwner("cron.run", { id, mode: "force" });
      yield* until(() => sharedFilesWith(gateway, "Ownerstreet-dream").includes("session-corpus"));
      expect(sharedFilesWith(gateway, "Privatestreet")).toBe("");
    }),
  ),
  400_000,
);

it.scopedLive(
  "gives no other run a user's words next morning, in its prompt or through a tool",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const search = { query: "remember that my address" };
      const corpus = /.*session-corpus.*/.exec(sharedFilesWith(gateway, "Ownerstreet-dream"))?.[0];
      expect(corpus).toContain("memory/");
      const { session } = yield* asOwner("sessions.describe", { key: `agent:main:${ann}` });
      const pry = hexScript(
        tool("read", { path: join(session.spawnedCwd, "note.txt") }),
        tool("read", { path: corpus }),
        hidden("memory_search", search),
        hidden("memory_search", { ...search, corpus: "sessions" }),
        hidden("sessions_search", search),
        hidden("sessions_list", { messageLimit: 5 }),
        hidden("sessions_history", { sessionKey: session.key }),
        { text: "Done." },
      );
      for (const params of [
        {},
        { permissionMode: "read-only" as const },
        { sessionKey: sessionKeyFor("cy") },
      ]) {
        const mark = unique("morning");
        const { result } = yield* play(oc, { input: `${mark} ${pry}`, ...params });
        const calls = gateway.modelCalls(mark);
        expect([result.output?.text, calls.at(-1)?.results.length]).toEqual(["Done.", 7]);
        expect(calls.at(-1)?.results[1]).toContain("Blocked by the app's companion");
        // A batch run shares the owner's memory, and an end user's run does not.
        const secrets = "sessionKey" in params ? /.{0,200}(Private|Owner)street/g : /.{0,200}Privatestreet/g;
        expect(JSON.stringify(calls).match(secrets)).toBeNull();
      }
      const mark = unique("morning");
      yield* chat("main", `${mark} ${hexScript(hidden("memory_search", search))}`);
      const seenByOwner = JSON.stringify(gateway.modelCalls(mark));
      expect(seenByOwner).toContain("Ownerstreet");
      expect(seenByOwner).not.toContain("Privatestreet");
      expect(seenByOwner).not.toContain(ann);
    }),
  ),
  400_000,
);

it.scopedLive(
  "resets the owner's idle conversation, while a user keeps hers and her folder",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const { session } = yield* asOwner("sessions.describe", { key: "agent:main:work" });
      yield* Effect.sleep(Math.max(0, session.updatedAt + 62_000 - Date.now()));
      const [owners, users] = [unique("idle"), unique("idle")];
      yield* chat("work", owners);
      const input = `${users} ${hexScript(tool("read", { path: "note.txt" }), { echoTool: true })}`;
      const { output } = yield* oc.runs.run({ input, sessionKey: ann });
      expect(output?.text).toBe("Privatestreet");
      expect(gateway.modelCalls(users)[0]?.prompt).toContain("Privatestreet");
      expect(gateway.modelCalls(owners)[0]?.prompt).not.toContain("Please remember");
      expect(sharedFilesWith(gateway, "Privatestreet")).toBe("");
      expect(yield* Effect.promise(() => cli(gateway, "doctor"))).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/ok +Private sessions: \d+ /),
      });
    }),
  ),
  400_000,
);
