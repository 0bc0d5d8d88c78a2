// Lets every example run with no Gateway installed. Your own program needs only `NodeOpenClaw.layerConfig`.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ConnectError, OpenClawServices } from "@openclaw/sdk";
import { NodeOpenClaw, type NodeOpenClawOptions } from "@openclaw/sdk/node";
import { FakeGateway, type Step } from "@openclaw/sdk/testing";
import { Console, Effect, Exit, Layer, Scope } from "effect";

/** What the fake does: the same steps in every run, steps chosen by the prompt, or all of its options. */
export type Fallback = ReadonlyArray<Step> | FakeGateway.Respond | FakeGateway.Options;

const variable = (name: string) => process.env[name]?.trim() || undefined;

const fakeOptions = (fallback: Fallback): FakeGateway.Options => {
  if (typeof fallback === "function") return { respond: fallback };
  return Symbol.iterator in fallback ? { respond: () => fallback } : fallback;
};

/** The address and credentials of the Gateway that the environment names, or else of a fake that lives as long as the scope. */
export const gatewayOptions = (fallback: Fallback): Effect.Effect<NodeOpenClawOptions, never, Scope.Scope> =>
  Effect.gen(function* () {
    const url = variable("OPENCLAW_GATEWAY_URL");
    const token = variable("OPENCLAW_GATEWAY_TOKEN");
    const password = variable("OPENCLAW_GATEWAY_PASSWORD");
    const identity = variable("OPENCLAW_DEVICE_IDENTITY");
    if (url ?? token ?? password ?? identity) {
      return { url: url ?? "ws://127.0.0.1:18789", token, password, identity };
    }

    yield* Console.error(
      "Using a fake Gateway with a scripted agent. For a real one, set OPENCLAW_GATEWAY_URL and OPENCLAW_GATEWAY_TOKEN.",
    );
    const fake = yield* FakeGateway.serve(fakeOptions(fallback));
    const stateDir = yield* Effect.acquireRelease(
      Effect.sync(() => mkdtempSync(join(tmpdir(), "openclaw-example-"))),
      (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true })),
    );
    return { url: fake.url, stateDir };
  });

/** A client of that Gateway. */
export const gatewayOrFake = (
  fallback: Fallback,
  options: Partial<NodeOpenClawOptions> = {},
): Layer.Layer<OpenClawServices, ConnectError> =>
  Layer.unwrapScoped(
    Effect.map(gatewayOptions(fallback), (found) => NodeOpenClaw.layer({ ...found, ...options })),
  );

/** `gatewayOptions` for a program without Effect. `close` stops the fake, if there is one. */
export async function openGateway(fallback: Fallback) {
  const scope = Effect.runSync(Scope.make());
  const options = await Effect.runPromise(Scope.extend(gatewayOptions(fallback), scope));
  return { options, close: () => Effect.runPromise(Scope.close(scope, Exit.void)) };
}
