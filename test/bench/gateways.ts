// The real Gateways that the rows share. One runs at a time, so that none idles beside another's measurement.
import { type RealGateway, startGateway } from "../rig/gateway.js";

export type Kind = "open" | "companion";

let current: { readonly kind: Kind; readonly gateway: RealGateway } | undefined;

export async function stopGateway(): Promise<void> {
  await current?.gateway.stop();
  current = undefined;
}

export async function gatewayOf(kind: Kind): Promise<RealGateway> {
  if (current?.kind === kind) return current.gateway;
  await stopGateway();
  current = { kind, gateway: await startGateway({ companion: kind === "companion" }) };
  return current.gateway;
}
