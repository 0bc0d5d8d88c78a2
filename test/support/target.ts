import { inject } from "vitest";
import { fetchPrompts } from "../rig/scriptedModel.js";
import { oncePerFile } from "./afterFile.js";
import { startScriptedFake } from "./scriptedFake.js";

export interface Target {
  readonly kind: "real" | "fake";
  readonly url: string;
  readonly token: string;
  readonly workspace: string;
  /** One for each model call, by any test: look for your own words. */
  modelPrompts(): Promise<string[]>;
}

async function open(): Promise<Target> {
  const real = inject("gateway");
  if (!real) {
    const { url, token, workspace, modelPrompts } = await startScriptedFake();
    return { kind: "fake", url, token, workspace, modelPrompts };
  }
  const { modelBaseUrl, ...address } = real;
  return { kind: "real", ...address, modelPrompts: () => fetchPrompts(modelBaseUrl) };
}

/** A Gateway that obeys `script` prompts: the shared real one in the live project, else this file's own fake. */
export const target = oncePerFile(open);
