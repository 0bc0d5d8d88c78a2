import { createRequire } from "node:module";
import * as Effect from "effect/Effect";
import type * as Ws from "ws";

/**
 * `ws` brings Node's HTTP, TLS and zlib with it, which a program that never connects need not load.
 *
 * It is CommonJS. In an ES module that esbuild has bundled, `require` is a stand-in that throws unless
 * there is a global one, so one is lent while `ws` loads.
 */
export const loadWs: Effect.Effect<typeof Ws> = Effect.promise(async () => {
  if (typeof require !== "function" || "require" in globalThis) return import("ws");
  Object.assign(globalThis, { require: createRequire(process.execPath) });
  return import("ws").finally(() => Reflect.deleteProperty(globalThis, "require"));
});
