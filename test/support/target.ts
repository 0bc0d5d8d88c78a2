import { inject } from "vitest";
import { fetchPrompts } from "../rig/scriptedModel.js";
import { oncePerFile } from "./afterFile.js";
import type { Kind } from "./kinds.js";
import { startScriptedFake } from "./scriptedFake.js";
import type { SharedGateway } from "./sharedGateway.js";

export interface Target {
  readonly kind: "real" | "fake";
  readonly url: string;
  readonly token: string;
  readonly workspace: string;
  /** One for each model call, by any test: look for your own words. */
  modelPrompts(): Promise<string[]>;
}

/** The real Gateway of a kind that all files share. Change nothing on it that another test could notice. */
export async function sharedGateway(kind: Kind): Promise<SharedGateway> {
  const response = await fetch(`${inject("gateways")}/${kind}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function open(): Promise<Target> {
  if (!inject("gateways")) {
    const { url, token, workspace, modelPrompts } = await startScriptedFake();
    return { kind: "fake", url, token, workspace, modelPrompts };
  }
  const { modelBaseUrl, ...address } = await sharedGateway("narrowed");
  return { kind: "real", ...address, modelPrompts: () => fetchPrompts(modelBaseUrl) };
}

/** A Gateway that obeys `script` prompts: the shared real one in the live project, else this file's own fake. */
export const target = oncePerFile(open);
