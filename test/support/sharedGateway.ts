import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestProject } from "vitest/node";
import { type RealGateway, startGateway } from "../rig/gateway.js";
import { type Kind, optionsOf } from "./kinds.js";

export type SharedGateway = Pick<RealGateway, "url" | "token" | "home" | "workspace" | "modelBaseUrl">;

declare module "vitest" {
  interface ProvidedContext {
    /** Where to ask for a shared real Gateway. Only the live projects have one. */
    gateways: string | undefined;
  }
}

/**
 * Serves the real Gateways that test files share, one of each kind, each started when a test first asks for it.
 * If `RIG_GATEWAY` names a file with the JSON of `npm run gateway`, that Gateway stands for every kind.
 */
export default async function setup(project: TestProject) {
  // Each project loads this module anew, so they find the one server through the root project.
  const root = project.vitest.getRootProject();
  if (root.getProvidedContext().gateways) return undefined;
  const started = new Map<Kind, Promise<RealGateway>>();
  const gatewayOf = async (kind: Kind): Promise<SharedGateway> => {
    if (process.env.RIG_GATEWAY) return JSON.parse(readFileSync(process.env.RIG_GATEWAY, "utf8"));
    if (!started.has(kind)) started.set(kind, startGateway(optionsOf[kind]));
    return started.get(kind)!;
  };
  const server = createServer((request, response) =>
    gatewayOf(request.url!.slice(1) as Kind).then(
      (gateway) => response.end(JSON.stringify(gateway)),
      (error) => response.writeHead(500).end(String(error)),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  root.provide("gateways", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  return async () => {
    server.close();
    await Promise.allSettled([...started.values()].map(async (gateway) => (await gateway).stop()));
  };
}
