import { readFileSync } from "node:fs";
import type { TestProject } from "vitest/node";
import { startGateway } from "../rig/gateway.js";
import { warmUp } from "../rig/warmUp.js";

interface SharedGateway {
  readonly url: string;
  readonly token: string;
  readonly workspace: string;
  readonly modelBaseUrl: string;
}

declare module "vitest" {
  interface ProvidedContext {
    gateway: SharedGateway | undefined;
  }
}

/** Starts the Gateway that live tests share, unless `RIG_GATEWAY` names a file with the JSON of `npm run gateway`. */
export default async function setup(project: TestProject) {
  if (process.env.RIG_GATEWAY) {
    project.provide("gateway", JSON.parse(readFileSync(process.env.RIG_GATEWAY, "utf8")));
    return undefined;
  }
  const gateway = await startGateway();
  await warmUp(gateway).catch(async (error) => {
    await gateway.stop();
    throw error;
  });
  const { url, token, workspace, modelBaseUrl } = gateway;
  project.provide("gateway", { url, token, workspace, modelBaseUrl });
  return gateway.stop;
}
