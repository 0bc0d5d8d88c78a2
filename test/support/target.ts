import { inject } from "vitest";
import { fetchPrompts } from "../rig/scriptedModel.js";
import { oncePerFile } from "./afterFile.js";
import { fakeOptionsOf, type Kind } from "./kinds.js";
import { startScriptedFake } from "./scriptedFake.js";
import type { SharedGateway } from "./sharedGateway.js";

export interface Target {
  readonly kind: Kind;
  readonly isReal: boolean;
  /** It is the fake, acting as the Gateways that have no tasks. */
  readonly isNewer: boolean;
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

async function open(kind: Kind): Promise<Target> {
  const isNewer = inject("newer") === true;
  if (!inject("gateways")) {
    const { url, token, workspace, modelPrompts } = await startScriptedFake({
      ...fakeOptionsOf[kind],
      tasks: !isNewer,
    });
    return { kind, isReal: false, isNewer, url, token, workspace, modelPrompts };
  }
  const { url, token, workspace, modelBaseUrl } = await sharedGateway(kind);
  return {
    kind,
    isReal: true,
    isNewer,
    url,
    token,
    workspace,
    modelPrompts: () => fetchPrompts(modelBaseUrl),
  };
}

const opened = oncePerFile(() => new Map<Kind, Promise<Target>>());

/** The kind of Gateway that the current project runs its tests on. */
export const projectKind = (): Kind => inject("kind") ?? "open";

/** Named sessions, questions and sub-agents need an owner to have narrowed the Gateway or installed the companion. */
export const preparedKind = (): Kind => (projectKind() === "open" ? "narrowed" : projectKind());

/** A Gateway that obeys `script` prompts: a shared real one in the live projects, else this file's own fake. */
export function target(kind: Kind = projectKind()): Promise<Target> {
  if (!opened().has(kind)) opened().set(kind, open(kind));
  return opened().get(kind)!;
}
