import type { Plan } from "../start/params.js";

/** A run's first message, with the copies that it needs in its session. */
export interface Outgoing extends Pick<Plan, "prompt" | "attachments" | "copies"> {
  /** Set if the Gateway masks the session's messages for later turns: whether it had masked none before this run. */
  readonly foundSessionWhole?: boolean;
}
