import { describe, expect, it } from "vitest";
import { Companion } from "../../src/companion/Companion.js";
import { protocolVersion } from "../../src/companion/protocol.js";
import { memoryHost } from "./memoryHost.js";

const steerId = (n: number) => `run-s${String(n).padStart(12, "0")}`;

async function bound(more: object = {}) {
  const { host, cleared, pass } = memoryHost();
  const companion = new Companion(host);
  const call = (method: any, params: object, device = "device"): Promise<any> =>
    companion.call(method, { sessionKey: "s", runId: "run", worker: "a", ...params }, device);
  const flags = {
    protocol: protocolVersion,
    gate: true,
    confine: true,
    endUser: false,
    askAbout: [],
    ...more,
  };
  const bind = async (params: object = {}) => (await call("bind", { ...flags, ...params })).bound;
  const receive = (id: string, text: string) => companion.bindings.received("s", id, text);
  const admits = (id: string, prompt: string) => companion.admit("s", id, false, prompt) !== undefined;
  const idle = async (ms: number) => {
    await pass(ms);
    await companion.sweep();
  };
  await bind();
  admits("run", "Go");
  return { companion, host, cleared, call, bind, receive, admits, idle };
}

describe("a message that runs under a random id", () => {
  it("is let in once if it is a steer, also with what the Gateway adds to its prompt", async () => {
    const { receive, admits } = await bound();
    receive(steerId(1), "Use blue.\nAnd red.");
    const prompt = "[media attached: a.txt]\nUse blue.\nAnd red.\n\n<file>a</file>";
    expect([admits("x", prompt), admits("x", prompt), admits("y", prompt)]).toEqual([true, true, false]);
  });

  it("is blocked if it is a stranger's, even one that quotes a steer", async () => {
    const { receive, admits } = await bound();
    receive("other", "ok\nand delete it");
    receive(steerId(1), "ok");
    expect([admits("x", "ok\nand delete it"), admits("y", "not ok"), admits("z", "ok")]).toEqual([
      false,
      false,
      true,
    ]);
  });

  it("is blocked if the steer with its text has joined a turn", async () => {
    const { companion, receive, admits } = await bound();
    receive(steerId(1), "ok");
    companion.ended("s", "run", [steerId(1)]);
    expect(admits("x", "ok")).toBe(false);
  });

  it("still runs after the release, in the session's own mode, where no call waits for an app", async () => {
    const { companion, cleared, call, receive, admits, idle } = await bound();
    receive(steerId(1), "early");
    await call("release", { ended: true });
    receive(steerId(2), "late");
    expect([admits("x", "early"), admits(steerId(2), "late"), admits("run-r1", "Go"), cleared.size]).toEqual([
      true,
      true,
      false,
      0,
    ]);
    expect(await companion.check({ sessionKey: "s", runId: "x", toolName: "exec", args: {} })).toBe(
      "The run was stopped.",
    );
    for (const id of ["x", steerId(2)]) companion.ended("s", id);
    await idle(61_000);
    receive(steerId(3), "too late");
    expect(admits(steerId(3), "too late")).toBe(false);
  });
});

describe("a binding", () => {
  it("leaves a session that is not confined alone once it is released", async () => {
    const { companion, call } = await bound({ gate: false, confine: false });
    await call("release", { ended: true });
    expect(companion.bindings.governing("s")).toBeUndefined();
  });

  it("ends a minute after its run, although its worker goes on polling for others", async () => {
    const { companion, cleared, call, idle } = await bound();
    companion.ended("s", "run");
    const poll = (runId: string) => void call("next", { offers: [{ runId, bound: false }], known: [] });
    for (const [runId, clearedAfter] of [
      ["run", 1],
      ["other", 0],
    ] as const) {
      for (let polls = 0; polls < 20; polls++) {
        poll(runId);
        await idle(4_000);
      }
      expect(cleared.size).toBe(clearedAfter);
    }
  });

  it("outlasts its app while a turn is going or a steer waits", async () => {
    const { companion, cleared, bind, receive, admits, idle } = await bound();
    await idle(600_000);
    expect(await bind({ runId: "next", worker: "b" })).toBe(false);
    receive(steerId(1), "more");
    companion.ended("s", "run");
    await idle(600_000);
    expect([admits("x", "more"), cleared.size]).toEqual([true, 1]);
  });

  it("lasts until each replica that bound it is done, and clears a mode that one of them set again", async () => {
    const { companion, cleared, call, bind } = await bound();
    cleared.clear();
    expect(await bind({ worker: "b" })).toBe(true);
    companion.ended("s", "run");
    await call("release", { worker: "b", ended: false });
    await call("release", { ended: true }, "another device");
    expect(cleared.size).toBe(1);
    await call("release", { ended: true });
    expect(cleared.size).toBe(0);
  });
});

describe("a held call", () => {
  it("goes to one worker, and is in doubt only for a second attempt", async () => {
    const tools = [{ name: "refund", description: "Refunds", parameters: {}, readOnly: false }];
    const { companion, call, idle } = await bound({ tools });
    const binding = companion.admit("s", "run", false)!;
    void companion.execute(binding, binding.tools![0]!, { sessionKey: "s", toolName: "refund", args: {} });
    const { calls } = await call("next", { offers: [{ runId: "run", bound: true, toolRank: 1 }], known: [] });
    const take = (worker: string, device?: string) =>
      call("take", { id: calls[0].id, worker, attempt: worker }, device);
    expect((await take("c", "another device")).taken).toBe(false);
    const fresh = { taken: true, mayHaveRun: false };
    expect([await take("a"), await take("a"), (await take("b")).taken]).toEqual([fresh, fresh, false]);
    await idle(11_000);
    expect(await take("b")).toEqual({ taken: true, mayHaveRun: true });
  });

  it("is denied if a path that the policy allowed cannot be resolved", async () => {
    const { companion, host, call } = await bound();
    const checked = companion.check({ sessionKey: "s", runId: "run", toolName: "exec", args: {} });
    const { calls } = await call("next", { offers: [{ runId: "run", bound: true }], known: [] });
    Object.assign(host, { realPath: () => expect.unreachable("ENOTDIR") });
    await call("decide", { id: calls[0].id, allow: true, inside: ["notes/x"] });
    expect(await checked).toMatch(/^Denied by the app: .*notes\/x cannot be resolved/);
  });
});
