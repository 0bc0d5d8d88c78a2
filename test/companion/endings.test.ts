import { expect, it } from "vitest";
import { Companion } from "../../src/companion/Companion.js";
import { protocolVersion } from "../../src/companion/protocol.js";
import { memoryHost } from "./memoryHost.js";

const record = (companion: Companion, runId: string, ending: string, sessionKey = "s") =>
  companion.call("record", { sessionKey, runId, ending }, "device");
const endingsOf = async (companion: Companion) =>
  ((await companion.call("status", { sessionKey: "s" }, "other")) as { endings: object }).endings;

it("keeps the first ending of a run, through a later binding and a restart", async () => {
  const { host } = memoryHost();
  const companion = new Companion(host);
  expect(await record(companion, "r1", "timed out")).toEqual({ ending: "timed out" });
  expect(await record(companion, "r1", "cancelled")).toEqual({ ending: "timed out" });
  const flags = { gate: true, confine: true, endUser: false, askAbout: [] };
  await companion.call(
    "bind",
    { protocol: protocolVersion, worker: "w", sessionKey: "s", runId: "r2", ...flags },
    "device",
  );
  expect(await endingsOf(new Companion(host))).toEqual({ r1: "timed out" });
});

it("adds endings to a record of version 1", async () => {
  const { host, records } = memoryHost();
  host.write({ version: 1, sessionKey: "s", confined: true, tools: [], latest: ["app_1"] });
  await record(new Companion(host), "r1", "done");
  expect(records.get("s")).toMatchObject({ version: 2, confined: true, latest: ["app_1"] });
});

it("drops the oldest endings, and refuses one that is too long or has no session", async () => {
  const { host, records } = memoryHost();
  const companion = new Companion(host);
  for (let run = 0; run < 130; run++) await record(companion, `r${run}`, "x".repeat(4000));
  const kept = Object.keys(await endingsOf(companion));
  expect([kept.length, kept[0], kept.at(-1)]).toEqual([125, "r5", "r129"]);
  await expect(record(companion, "long", "x".repeat(4001))).rejects.toThrow("ending is");
  await expect(record(companion, "r1", "done", "missing")).rejects.toThrow("no session");
  expect([...records.keys()]).toEqual(["s"]);
});
