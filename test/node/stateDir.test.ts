import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { DeviceStore } from "../../src/gateway/DeviceStore.js";
import { layerStateDir } from "../../src/node/stateDir.js";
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
