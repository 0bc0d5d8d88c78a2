import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { ApprovalHandler, Environment, sessionKeyFor, ToolImage } from "@openclaw/sdk";
import { Effect, Exit, Scope } from "effect";
import { newSteerId } from "../../src/domain/ids.js";
import { toolOf } from "../companion/replicas.js";
import { fetchCalls, script } from "../rig/scriptedModel.js";
import { openWire } from "../rig/wire.js";
import { askUser, type Client, clientOf, firstEvent, unique } from "../support/namespaces.js";
import { firstListed } from "../support/polling.js";
import { newRepo } from "../support/repo.js";
import { approveAll, exec, play } from "../support/runs.js";
import type { SharedGateway } from "../support/sharedGateway.js";
import { sharedGateway } from "../support/target.js";

const shared = Effect.promise(() => sharedGateway("companion"));
const onGateway =
  <A, E>(body: (oc: Client, gateway: SharedGateway) => Effect.Effect<A, E, Scope.Scope | ApprovalHandler>) =>
  () =>
    Effect.flatMap(shared, (gateway) => Effect.flatMap(clientOf(gateway), (oc) => body(oc, gateway))).pipe(
      Effect.provide(approveAll),
    );
const asOwner = (method: string, params: object) =>
  Effect.flatMap(shared, (gateway) =>
    Effect.promise(() => openWire(gateway).then((wire) => wire.ok(method, params).finally(wire.close))),
  );
const callsWith = ({ modelBaseUrl }: SharedGateway, mark: string) =>
  Effect.promise(() => fetchCalls(modelBaseUrl, mark));
const appTool = { tool: "app_1", args: {} };
const done = { text: "Done." };
const modeOf = (key: string) =>
  Effect.map(asOwner("sessions.describe", { key }), ({ session }) => session.permissionMode);
const approveNext = (oc: Client, ref: { runId: string }) =>
  Effect.flatMap(firstListed(oc.approvals.list(ref)), (open) => open.respond({ decision: "allow-once" }));

for (const permissionMode of ["guarded", "read-only"] as const)
  it.scopedLive(
    `lets steers that run under a random id into a ${permissionMode} run, and no stranger's message`,
    onGateway((oc, gateway) =>
      Effect.gen(function* () {
        const [stranger, plain, withFile, instructions] = ["stranger", "plain", "file", "rule"].map(unique);
        const tools = [toolOf("refund", () => Effect.void, { needsApproval: true })];
        const params = {
          input: script(appTool, done),
          sessionKey: unique("chat"),
          instructions,
          tools,
          permissionMode,
        };
        const run = yield* Effect.provide(oc.runs.create(params), askUser);
        yield* firstEvent(run.events(), "approval.requested");
        const other = yield* clientOf(gateway);
        const send = (idempotencyKey: string, message: string, more = {}) =>
          other.gateway.callUnknown("chat.send", {
            sessionKey: run.sessionKey,
            idempotencyKey,
            message,
            queueMode: "followup",
            ...more,
          });
        const file = { fileName: "a.txt", mimeType: "text/plain", content: btoa("Some words.") };
        yield* send(unique("id"), `${plain}\n${stranger}`);
        yield* send(newSteerId(run.id, "s"), plain!);
        yield* send(
          newSteerId(run.id, "s"),
          `  ${withFile}: password = hunter2hunter2\r\n\r\n\tcafe\u0301 `,
          { attachments: [file] },
        );
        yield* approveNext(oc, run.ref);
        const last = yield* Effect.timeout(firstListed(callsWith(gateway, withFile!)), "1 minute");
        // All three messages have this word, and only the two steers made a model call.
        expect(yield* callsWith(gateway, plain!)).toHaveLength(2);
        const [beforeSteers] = last.prompt.split(new RegExp(`${plain}(?!\\n${stranger})`));
        expect(beforeSteers).toContain("(blocked by openclaw-sdk)");
        expect(last.prompt.slice(beforeSteers!.length)).not.toContain("(blocked by openclaw-sdk)");
        expect(last.system).toContain(instructions);
        expect(last.tools.map(({ name }) => name)).toEqual(["app_1"]);
      }),
    ),
  );

it.scopedLive(
  "leaves the owner's session alone after a run that a steer joined",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const [sessionKey, mark] = [`agent:main:${unique("owner")}`, unique("mark")];
      yield* asOwner("sessions.create", { key: sessionKey });
      const tools = [toolOf("refund", () => Effect.void, { needsApproval: true })];
      const params = {
        input: script(appTool, done),
        sessionKey,
        tools,
        permissionMode: "inherit",
        isolation: "none",
      } as const;
      const run = yield* Effect.provide(oc.runs.create(params), askUser);
      yield* firstEvent(run.events(), "approval.requested");
      yield* run.steer("And hurry.");
      yield* approveNext(oc, run.ref);
      yield* run.wait();
      yield* asOwner("chat.send", { sessionKey, message: mark, idempotencyKey: mark });
      const call = yield* firstListed(callsWith(gateway, mark));
      expect(JSON.stringify(call)).not.toContain("refund: refund");
    }),
  ),
);

it.scopedLive(
  "serves calls while replicas take turns, attach and close",
  onGateway((a, gateway) =>
    Effect.gen(function* () {
      const ran: string[] = [];
      const tools = (name: string) => [
        toolOf("refund", () => Effect.sync(() => ran.push(name)), { needsApproval: true }),
      ];
      const run = yield* a.runs.create({ input: script(appTool, appTool, done), tools: tools("a") });
      const scope = yield* Scope.make();
      const b = yield* Scope.extend(clientOf(gateway), scope);
      yield* firstEvent(
        (yield* b.runs.attach(run.ref, { tools: tools("b") })).events(),
        "approval.requested",
      );
      yield* approveNext(b, run.ref);
      yield* firstEvent(run.events(), "tool.call.completed");
      yield* Scope.close(scope, Exit.void);
      yield* approveNext(a, run.ref);
      expect([(yield* run.wait()).status, ran]).toEqual(["completed", ["b", "a"]]);
    }).pipe(Effect.provide(askUser)),
  ),
);

it.scopedLive(
  "runs a job once when replicas start it at the same time in a new user's session",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const clients = [oc, yield* clientOf(gateway), yield* clientOf(gateway)];
      for (const apartMs of [0, 30, 100, 200, 400, 800]) {
        const [mark, sessionKey] = [unique("mark"), sessionKeyFor(unique("user"))];
        const job = {
          input: mark + script(exec("echo $((1 + 1))"), { echoTool: true }),
          sessionKey,
          idempotencyKey: mark,
        };
        const results = yield* Effect.forEach(
          clients,
          (one, at) => Effect.delay(one.runs.run(job), at * apartMs),
          { concurrency: 3 },
        );
        expect(results.map(({ output }) => output.text.trim())).toEqual(["2", "2", "2"]);
        expect(yield* callsWith(gateway, mark)).toHaveLength(2);
        expect(yield* modeOf(results[0]!.sessionKey!)).toBe("guarded");
      }
    }),
  ),
);

it.scopedLive(
  "runs both messages when replicas send different ones to a new user's session",
  onGateway((oc, gateway) =>
    Effect.gen(function* () {
      const clients = [oc, yield* clientOf(gateway)];
      for (const apartMs of [0, 100, 400]) {
        const params = {
          input: script(exec("echo $((1 + 1))"), { echoTool: true }),
          sessionKey: sessionKeyFor(unique("user")),
        };
        const results = yield* Effect.forEach(
          clients,
          (one, at) => Effect.delay(one.runs.run(params), at * apartMs),
          { concurrency: 2 },
        );
        expect(results.map(({ output }) => output.text.trim())).toEqual(["2", "2"]);
      }
    }),
  ),
);

it.scopedLive(
  "ends a call whose answer the companion cannot use",
  onGateway((oc, { workspace }) =>
    Effect.gen(function* () {
      writeFileSync(join(workspace, "notes"), "");
      const policy = ApprovalHandler.policy({ allowCommandPrefixes: ["echo"] });
      const { result } = yield* play(oc, script(exec("echo a > notes/x"), { echoTool: true }), policy);
      expect(result.output?.text).toMatch(/^Denied by the app: .*notes\/x/);
      const photo = toolOf("photo", () =>
        Effect.succeed(new ToolImage({ bytes: new Uint8Array(1) } as never)),
      );
      const { output } = yield* oc.runs.run({ input: script(appTool, { echoTool: true }), tools: [photo] });
      expect(output.text).toContain("The tool ran, but its result could not be sent");
    }),
  ),
);

it.scopedLive(
  "starts no more of 20 parallel calls than the limit allows",
  onGateway((oc, { workspace }) =>
    Effect.gen(function* () {
      const cwd = newRepo(workspace, { "a.txt": "a" });
      let ran = 0;
      const touch = Array.from({ length: 20 }, (_, at) => exec(`touch made-${at}`));
      const limits = { toolCalls: 3 };
      const commands = {
        input: script({ ...touch[0], alongside: touch.slice(1) }, done),
        environment: Environment.directory({ cwd }),
      };
      const own = {
        input: script({ ...appTool, alongside: Array(19).fill(appTool) }, done),
        tools: [toolOf("count", () => Effect.sync(() => ++ran))],
      };
      for (const params of [commands, own])
        expect((yield* play(oc, { ...params, limits } as never)).result.error).toMatchObject({
          code: "limit_exceeded",
        });
      expect(readdirSync(cwd).filter((name) => name.startsWith("made-")).length).toBeLessThanOrEqual(3);
      expect(ran).toBeLessThanOrEqual(3);
      // A call inside `tool_call` is one call, as it is for the client.
      const hidden = { tool: "tool_call", args: { id: "session_status", args: {} } };
      const { denials } = yield* oc.runs.run({ input: script(hidden, hidden, hidden, done), limits });
      expect(denials).toEqual([]);
    }),
  ),
);
