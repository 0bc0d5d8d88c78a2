import { afterEach, expect, it, vi } from "vitest";
import type { SessionApi } from "../../src/companion/pluginApi.js";
import { SessionStore } from "../../src/companion/SessionStore.js";

afterEach(() => void vi.useRealTimers());

const key = "agent:main:app";
const storeOf = (api: SessionApi) =>
  new SessionStore(() => ({
    getSessionEntryAsync: async () => ({}),
    prepareSessionEntryPatch: async () => {},
    ...api,
  }));

it("prefers the new calls where a Gateway has both", async () => {
  const old = vi.fn();
  const store = storeOf({ getSessionEntry: old, patchSessionEntry: old });
  await store.load(key);
  await store.patch(key, () => ({}));
  expect([store.isLoaded(key), old.mock.calls]).toEqual([true, []]);
});

it("tries a patch again after conflicts, and gives up in the end", async () => {
  vi.useFakeTimers();
  const conflicting = (times: number) =>
    storeOf({
      prepareSessionEntryPatch: async () => (times-- > 0 ? Promise.reject(new Error("conflict")) : "stored"),
    })
      .patch(key, () => ({}))
      .catch(({ message }) => message);
  const outcomes = Promise.all([conflicting(5), conflicting(Number.POSITIVE_INFINITY)]);
  await vi.runAllTimersAsync();
  expect(await outcomes).toEqual(["stored", "conflict"]);
});

it("fails a read that hangs before the Gateway would block the run, and still knows a sub-agent's parent", async () => {
  vi.useFakeTimers();
  const store = storeOf({ getSessionEntryAsync: () => new Promise(() => {}) });
  store.noteSpawn("agent:main:subagent:child", key);
  const failed = store.load("agent:main:subagent:child").catch(({ message }) => message);
  await vi.advanceTimersByTimeAsync(5_000);
  expect([await failed, store.spawnerOf("agent:main:subagent:child")]).toEqual([
    expect.stringContaining("too long"),
    key,
  ]);
});

it("finishes the loads of a session in order, so that a release cannot overtake its bind", async () => {
  const [delays, finished] = [[30, 0], [] as string[]];
  const store = storeOf({
    getSessionEntryAsync: () => new Promise((resolve) => setTimeout(resolve, delays.shift(), {})),
  });
  await Promise.all(["bind", "release"].map((name) => store.load(key).then(() => finished.push(name))));
  expect(finished).toEqual(["bind", "release"]);
});
