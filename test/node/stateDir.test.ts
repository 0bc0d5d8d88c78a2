import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { layerStateDir } from "../../src/node/stateDir.js";
import { outputOf } from "../support/program.js";
import { tempDir } from "../support/tempDir.js";

const storeIn = (folder: string) => Effect.provide(DeviceStore, layerStateDir(folder));
const deviceIn = (folder: string) => Effect.flatMap(storeIn(folder), (store) => store.device);

it.effect("gives clients that start at once one identity, in files for their owner alone", () =>
  Effect.gen(function* () {
    const folder = join(tempDir(), "new", "state");
    const devices = yield* Effect.all(
      Array.from({ length: 20 }, () => deviceIn(folder)),
      { concurrency: "unbounded" },
    );
    expect(new Set(devices.map(({ id }) => id)).size).toBe(1);

    const token = { token: "t", scopes: ["operator.read"] };
    yield* (yield* storeIn(folder)).saveToken("one", token);
    const later = yield* storeIn(folder);
    expect([yield* later.loadToken("one"), yield* later.loadToken("two")]).toEqual([token, undefined]);

    const paths = ["", ...readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()];
    expect(paths.map((path) => statSync(join(folder, path)).mode & 0o777)).toEqual([
      0o700, 0o600, 0o700, 0o600,
    ]);
  }),
);

it.effect.each([
  "",
  '{"version":1,"identity":"planted',
  '{"version":2,"identity":"planted"}',
  '{"version":1,"identity":"planted"}',
])("names a damaged file and leaves it alone: %j", (content) =>
  Effect.gen(function* () {
    const folder = tempDir();
    const path = join(folder, "device.json");
    writeFileSync(path, content);
    const { message } = yield* Effect.flip(deviceIn(folder));
    expect(message).toContain(path);
    expect(message).not.toContain("planted");
    expect(readFileSync(path, "utf8")).toBe(content);
  }),
);

it.effect("says so when the folder cannot be made", () =>
  Effect.gen(function* () {
    const file = join(tempDir(), "file");
    writeFileSync(file, "");
    expect(yield* Effect.flip(deviceIn(file))).toMatchObject({
      field: "stateDir",
      message: expect.stringContaining(file),
    });
  }),
);

it("gives processes that start at once one identity", async () => {
  const folder = join(tempDir(), "state");
  const ids = await Promise.all(
    [1, 2, 3].map(() => outputOf(["node", "--import", "tsx", "test/node/printDevice.ts", folder])),
  );
  expect([...new Set(ids)]).toEqual([expect.stringMatching(/^[0-9a-f]{64}\n$/)]);
});

// The fixture's key is the bytes 0 to 31, and protects nothing.
it.effect("opens version 1 of the folder", () =>
  Effect.gen(function* () {
    const store = yield* storeIn(fileURLToPath(new URL("../fixtures/state-v1", import.meta.url)));
    const { id, publicKey } = yield* store.device;
    expect(publicKey).toBe("A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg");
    expect(yield* store.loadToken(`${id} ws://127.0.0.1:18789`)).toEqual({
      token: "fixture-token",
      scopes: ["operator.write"],
    });
  }),
);
