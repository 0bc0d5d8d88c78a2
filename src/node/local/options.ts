import type { OpenClawOptions } from "../../OpenClaw.js";

/** The Gateway to start for an app, and the options of its client. Only `model` is required. */
export interface LocalOptions
  extends Pick<OpenClawOptions, "scopes" | "raw" | "retention" | "isolation" | "maxWorkingRuns"> {
  /** Such as `anthropic/claude-opus-5`. Its key is read from the provider's usual variable, here `ANTHROPIC_API_KEY`. */
  readonly model: string;
  /** A folder in which sessions, idempotency keys and the agent's files outlive the Gateway. Without it, nothing does. */
  readonly stateDir?: string | undefined;
  /** Settings of the Gateway's `openclaw.json`. `${NAME}` in them refers to a variable of this process. */
  readonly config?: Readonly<Record<string, unknown>> | undefined;
  /** The `openclaw` program, with any arguments before its own. The default is the installed package. */
  readonly command?: string | ReadonlyArray<string> | undefined;
}
