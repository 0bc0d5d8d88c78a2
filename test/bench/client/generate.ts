import { Models } from "@openclaw/sdk";
import { NodeOpenClaw } from "@openclaw/sdk/node";
import * as ManagedRuntime from "effect/ManagedRuntime";
import type { Address, Client } from "./Client.ts";

/** This SDK's `models.generate`. Each call has a key, so the Gateway stores its answer as in a real batch. */
export async function connect(address: Address): Promise<Client> {
  const runtime = ManagedRuntime.make(NodeOpenClaw.layer({ ...address, stateDir: "state" }));
  const models = await runtime.runPromise(Models);
  return {
    read: async (input, onText) =>
      onText(
        (await runtime.runPromise(models.generate({ input, idempotencyKey: crypto.randomUUID() }))).text,
      ),
    call: () => Promise.reject(new Error("Not measured.")),
    close: () => runtime.dispose(),
  };
}
