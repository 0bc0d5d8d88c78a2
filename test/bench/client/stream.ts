import { ApprovalHandler, OpenClaw, type OpenClawEvent } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Stream from "effect/Stream";
import type { Address, ReplayingClient } from "./Client.ts";

const eachText = (onText: (piece: string) => void) =>
  Stream.runForEach((event: OpenClawEvent) =>
    Effect.sync(() => event.type === "assistant.delta" && onText(event.data.delta)),
  );

/** This SDK's Effect API, used as its README shows. */
export async function connect(address: Address): Promise<ReplayingClient> {
  const client = NodeOpenClaw.layer({ ...address, stateDir: "state" });
  const runtime = ManagedRuntime.make(Layer.merge(client, ApprovalHandler.denyAll));
  const { runs, gateway } = await runtime.runPromise(OpenClaw);
  return {
    read: (prompt, onText) => runtime.runPromise(runs.stream(prompt).pipe(eachText(onText))),
    start: async (prompt) => (await runtime.runPromise(runs.start(prompt))).id,
    follow: (runId, onText) => runtime.runPromise(runs.events(runId).pipe(eachText(onText))),
    call: (count) =>
      runtime.runPromise(
        Effect.gen(function* () {
          for (let made = 0; made < count; made++) yield* gateway.call("agents.list", {});
        }),
      ),
    close: () => runtime.dispose(),
  };
}
