import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Environment, Runs } from "@openclaw/sdk";
import { providerConformance } from "@openclaw/sdk/testing";
import { Effect } from "effect";
import { beforeAll } from "vitest";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { openWire } from "../rig/wire.js";
import { afterFile } from "../support/afterFile.js";
import { bytesOf, scriptedPrompts } from "../support/environments.js";
import { askUser, clientOf, everyScope } from "../support/namespaces.js";
import { applied, filesIn, newRepo } from "../support/repo.js";
import { play } from "../support/runs.js";

let gateway: RealGateway;
let where: { nodeId: string; cwd: string };
let stopNode: () => Promise<unknown>;

// A node that runs as root cannot sync its work back.
beforeAll(async () => {
  gateway = await startGateway({ ordinaryUser: true });
  afterFile(gateway.stop);
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  const [cwd, home] = [newRepo(gateway.workspace), join(gateway.home, "node")];
  mkdirSync(home);
  if (user) execFileSync("chown", ["-R", `${user.uid}:${user.gid}`, cwd, home]);

  const owner = await openWire(gateway);
  const env = {
    ...gateway.env,
    HOME: home,
    OPENCLAW_STATE_DIR: join(home, ".openclaw"),
    OPENCLAW_GATEWAY_TOKEN: gateway.token,
  };
  const args = ["node", "run", "--host", "127.0.0.1", "--port", new URL(gateway.url).port, "--session-host"];
  const child = spawn(gateway.node, [gateway.entry, ...args], {
    env,
    cwd: home,
    stdio: "ignore",
    detached: true,
    ...user,
  });
  const exited = once(child, "exit");
  stopNode = () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, "SIGKILL");
    return exited;
  };
  afterFile(stopNode);
  const { requestId, nodeId } = (await owner.until(({ event }) => event === "node.pair.requested")).payload;
  await owner.ok("node.pair.approve", { requestId });
  const hosts = async () =>
    (await owner.call("environments.status", { environmentId: `node:${nodeId}` })).payload?.sessionHost;
  while (!(await hosts())) await new Promise((resolve) => setTimeout(resolve, 500));
  owner.close();
  where = { nodeId, cwd };
});

const client = Effect.suspend(() => clientOf(gateway, { scopes: everyScope }));

it.scopedLive(
  "runs on a paired node, and brings its work back as a patch",
  () =>
    Effect.gen(function* () {
      const oc = yield* client;
      const { run, result } = yield* play(oc, {
        input: scriptedPrompts.write("remote.txt"),
        environment: Environment.node(where),
        retain: "never",
      });
      expect([result.status, result.warnings, result.output?.text]).toEqual(["completed", undefined, "done"]);
      expect(filesIn(applied(where.cwd, yield* bytesOf(run, "patch")))["remote.txt"]).toBe("hello\n");
      expect(existsSync(result.environment!.path!)).toBe(false);
      const workers = (yield* oc.environments.list()).filter(({ type }) => type === "worker");
      expect(workers.map(({ status }) => status)).toEqual(["unavailable"]);
    }),
  400_000,
);

// The node does not exist yet, so the names of the checks come from a stand-in.
for (const [at, { name }] of providerConformance(Environment.node({ nodeId: "any", cwd: "any" })).entries()) {
  it.scopedLive(
    name,
    () =>
      Effect.flatMap(client, ({ runs }) =>
        Effect.provideService(
          providerConformance(Environment.node(where), scriptedPrompts)[at]!.run,
          Runs,
          runs,
        ),
      ),
    400_000,
  );
}

it.scopedLive("refuses a node that is offline", () =>
  Effect.gen(function* () {
    const oc = yield* client;
    yield* Effect.promise(stopNode);
    yield* Effect.repeat(Effect.delay(oc.environments.status(`node:${where.nodeId}`), 200), {
      until: ({ status }) => status !== "available",
    });
    const error = yield* Effect.flip(oc.runs.run({ input: "hello", environment: Environment.node(where) }));
    expect([error._tag, error.message, error.retryable]).toEqual([
      "EnvironmentFailed",
      expect.stringMatching(/is offline/),
      true,
    ]);
  }).pipe(Effect.provide(askUser)),
);
