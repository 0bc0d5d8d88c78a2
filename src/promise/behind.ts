import type * as Context from "effect/Context";
import type { OpenClawServices } from "../OpenClaw.js";
import type { Client, Handlers } from "./types.js";

export interface Behind {
  readonly services: Context.Context<OpenClawServices>;
  readonly handlers: Handlers;
}

/** What each client is made of, for the other entry points. */
export const behind = new WeakMap<Client, Behind>();
