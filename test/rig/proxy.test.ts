import { expect, it, onTestFinished } from "vitest";
import { target } from "../support/target.js";
import { startProxy } from "./proxy.js";
import { openWire } from "./wire.js";

async function throughProxy() {
  const { url, token } = await target();
  const proxy = await startProxy(url);
  onTestFinished(proxy.stop);
  return { proxy, open: () => openWire({ url: proxy.url, token }) };
}

it.each([
  ["before", false],
  ["after", true],
] as const)("cuts %s a request, and refuses sockets until resumed", async (when, delivered) => {
  const { proxy, open } = await throughProxy();
  const cut = proxy.cutAt(({ method }) => method === "sessions.create", { when, refuse: true });
  await expect((await open()).call("sessions.create", { key: when })).rejects.toThrow("Closed: 1006");
  expect((await cut).params).toEqual({ key: when });
  await expect(open()).rejects.toThrow("Closed: 1006");
  proxy.resume();
  expect((await (await open()).ok("sessions.describe", { key: when })).session !== null).toBe(delivered);
});

it("delivers a reply before cutting after it, and swallows only the open sockets", async () => {
  const { proxy, open } = await throughProxy();
  const first = await open();
  void proxy.cutAt(({ type }) => type === "res", { direction: "toClient", when: "after" });
  expect((await first.call("models.list")).ok).toBe(true);
  expect((await first.until(({ type }) => type === "close")).code).toBe(1006);

  const second = await open();
  proxy.swallow();
  const lost = second.call("sessions.create", { key: "swallowed" });
  expect((await (await open()).ok("sessions.describe", { key: "swallowed" })).session).toBeNull();
  proxy.cut();
  await expect(lost).rejects.toThrow("Closed: 1006");
});
