import type { FakeGateway } from "../../src/testing/index.js";
import type { GatewayOptions } from "../rig/gateway.js";

/** The kinds of Gateway that the SDK treats differently. An open one is what onboarding leaves. */
export type Kind = "open" | "narrowed" | "companion";

declare module "vitest" {
  interface ProvidedContext {
    /** The kind that a project runs the scenarios on. Default: open. */
    kind: Kind | undefined;
    /** The fake acts as the Gateways that have no tasks. */
    newer: boolean | undefined;
  }
}

export const optionsOf: Record<Kind, GatewayOptions> = {
  open: {},
  narrowed: { narrowed: true },
  companion: { companion: true },
};

export const fakeOptionsOf: Record<Kind, FakeGateway.Options> = {
  open: { sessionVisibility: "all" },
  narrowed: { sessionVisibility: "tree" },
  companion: { sessionVisibility: "all", companion: true },
};
