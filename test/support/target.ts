import { inject } from "vitest";
import { fetchPrompts } from "../rig/scriptedModel.js";

export interface Target {
  readonly kind: "real" | "fake";
  readonly url: string;
  readonly token: string;
  readonly workspace: string;
  /** One for each model call, by any test: look for your own words. */
  modelPrompts(): Promise<string[]>;
}

let opened: Promise<Target> | undefined;

async function open(): Promise<Target> {
  const real = inject("gateway");
  if (!real) throw new Error("There is no fake Gateway yet: use npm run test:live.");
  const { modelBaseUrl, ...address } = real;
  return { kind: "real", ...address, modelPrompts: () => fetchPrompts(modelBaseUrl) };
}

/** A Gateway that obeys `script` prompts: the shared real one in the live project, else this file's own fake. */
export function target(): Promise<Target> {
  opened ??= open();
  return opened;
}
