import * as Schema from "effect/Schema";
import { describe, expect, it } from "vitest";
import { checkEvent } from "../../src/protocol/events.js";
import { checkParams, checkResult, coreMethods, loadAllMethods } from "../../src/protocol/methods.js";
import { samples } from "./samples.js";

const specs = await loadAllMethods();
const send = { sessionKey: "agent:main:a", message: "Hello", idempotencyKey: "k" };
const checkSend = (extra: object) => checkParams(coreMethods["chat.send"], { ...send, ...extra });

it("accepts real traffic", () => {
  expect(samples.length).toBeGreaterThan(150);
  for (const { kind, name, value } of samples) {
    const check = kind === "params" ? checkParams : checkResult;
    const mismatch = kind === "event" ? checkEvent(name, value) : check(specs[name], value);
    expect(mismatch, `${kind} of ${name}`).toBeUndefined();
  }
});

it("has all 410 methods, with Schemas that build and refuse a number", () => {
  expect(Object.keys(specs)).toHaveLength(410);
  expect(specs["chat.send"]).toBe(coreMethods["chat.send"]);
  expect(specs["tasks.list"].scope).toBe("operator.read");
  for (const [name, { params, result }] of Object.entries(specs)) {
    for (const schema of [params, result]) if (schema) expect(Schema.is(schema)(7), name).toBe(false);
  }
});

describe("params", () => {
  it.each([
    [{ mesage: "typo" }, "mesage", "is not a known field"],
    [{ message: undefined }, "message", "is missing"],
    [{ message: 5 }, "message", "must be a string"],
    [{ idempotencyKey: "" }, "idempotencyKey", "must not be empty"],
    [{ timeoutMs: 1.5 }, "timeoutMs", "must be a whole number"],
    [{ timeoutMs: -1 }, "timeoutMs", "must be at least 0"],
    [{ timeoutMs: Number.NaN }, "timeoutMs", "must be a number"],
    [{ fastMode: "yes" }, "fastMode", 'must be "auto" or a boolean'],
    [{ queueMode: "later" }, "queueMode", 'must be "steer" or "followup" or "collect" or "interrupt"'],
    [{ attachments: [{}, { fileName: 1 }] }, "attachments[1].fileName", "must be a string"],
    [{ expectedToolOverrides: { stray: 1 } }, "expectedToolOverrides.stray", "is not a known field"],
    [{ timeoutMs: 1n }, "", "cannot be written as JSON"],
  ])("refuses %o", (extra, path, problem) => {
    expect(checkSend(extra)).toEqual({ path, problem });
  });

  it("takes undefined as absent, at any depth", () => {
    expect(
      checkSend({ agentId: undefined, stray: undefined, attachments: [{ type: undefined }] }),
    ).toBeUndefined();
    expect(checkParams(coreMethods["agents.list"], undefined)).toBeUndefined();
  });

  it("names a stray field of a method that takes none", () => {
    expect(checkParams(coreMethods["agents.list"], { all: true })).toEqual({
      path: "all",
      problem: "is not a known field",
    });
  });

  it("takes the params that are newer than the published schema", () => {
    expect(checkParams(coreMethods["sessions.create"], { worktreeSource: "empty" })).toBeUndefined();
    expect(checkParams(coreMethods["sessions.patch"], { key: "k", sandboxMode: "off" })).toBeUndefined();
  });

  it("refuses fields that exclude each other", () => {
    const dispatch = (params: object) =>
      checkParams(coreMethods["sessions.dispatch"], { key: "k", ...params });
    expect(dispatch({ deviceId: "d" })).toBeUndefined();
    expect(dispatch({ deviceId: "d", profileId: "p" })?.problem).toMatch(/exactly one/);
  });

  it("never quotes a value", () => {
    const secret = "s3cret".repeat(1000);
    for (const field of ["sessionKey", "queueMode", "timeoutMs", "attachments", "intent", "stray"]) {
      expect(checkSend({ [field]: secret })?.path).toBe(field);
      expect(JSON.stringify(checkSend({ [field]: secret }))).not.toContain("s3cret");
    }
  });
});

describe("replies and events", () => {
  const chat = { runId: "r", sessionKey: "k", seq: 1 };

  it("pass a newer Gateway's fields, enum values, variants and events", () => {
    expect(
      checkResult(coreMethods["tasks.get"], { task: { id: "t", status: "paused", mood: 1 }, more: [] }),
    ).toBeUndefined();
    expect(checkEvent("chat", { ...chat, state: "paused" })).toBeUndefined();
    expect(checkEvent("toString", 1)).toBeUndefined();
  });

  it("pass deltas without the cumulative text", () => {
    expect(checkEvent("chat", { ...chat, state: "delta", deltaText: "a" })).toBeUndefined();
    expect(
      checkEvent("agent", { ...chat, ts: 1, stream: "assistant", data: { delta: "a" } }),
    ).toBeUndefined();
  });

  it("pass the replies to a history cursor", () => {
    const delta = { kind: "delta", messages: [{ message: {} }], deltaCursor: "c", sessionInfo: {} };
    expect(checkResult(coreMethods["chat.history"], delta)).toBeUndefined();
    expect(checkResult(coreMethods["chat.history"], { kind: "reset" })).toBeUndefined();
  });

  it("give the path of a wrong shape", () => {
    const history = (value: unknown) => checkResult(coreMethods["chat.history"], value);
    expect(history(undefined)).toEqual({ path: "", problem: "must be an object" });
    expect(history({ messages: [{ role: "user", content: [{ text: 1 }] }] })).toEqual({
      path: "messages[0].content[0].text",
      problem: "must be a string",
    });
  });

  it("blame the faulty field of a known variant, not its tag", () => {
    expect(checkEvent("chat", { ...chat, state: "delta" })).toEqual({
      path: "deltaText",
      problem: "is missing",
    });
    expect(checkEvent("chat", { ...chat, state: "error", errorMessage: 1 })?.path).toBe("errorMessage");
  });
});
