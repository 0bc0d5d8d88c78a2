// The real Gateways that the rows share. One runs at a time, so that none idles beside another's measurement.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { warmUp } from "../rig/warmUp.js";
import { root } from "./processes.js";

export type Kind = "open" | "companion";

let current: { readonly kind: Kind; readonly gateway: RealGateway } | undefined;

export async function stopGateway(): Promise<void> {
  await current?.gateway.stop();
  current = undefined;
}

export async function gatewayOf(kind: Kind): Promise<RealGateway> {
  if (current?.kind === kind) return current.gateway;
  await stopGateway();
  const gateway = await startGateway({ config: { tools: { sessions: undefined } } });
  current = { kind, gateway };
  await warmUp(gateway);
  if (kind === "companion") {
    const env = { ...process.env, OPENCLAW_GATEWAY_URL: gateway.url, OPENCLAW_GATEWAY_TOKEN: gateway.token };
    await promisify(execFile)("node", ["--import", "tsx", "src/cli/main.ts", "setup", "--yes"], {
      cwd: root,
      env: { ...env, XDG_STATE_HOME: gateway.home },
    });
  }
  return gateway;
}
