import { OpenClaw } from "@openclaw/sdk/promise";
import type { Address, Client } from "./Client.ts";

/** This SDK's Promise API. */
export async function connect(address: Address): Promise<Client> {
  const oc = await OpenClaw.connect({ ...address, stateDir: "state" });
  return {
    async read(prompt, onText) {
      for await (const event of oc.runs.stream(prompt)) {
        if (event.type === "assistant.delta") onText(event.data.delta);
      }
    },
    async call(count) {
      for (let made = 0; made < count; made++) await oc.gateway.call("agents.list", {});
    },
    close: () => oc.close(),
  };
}
