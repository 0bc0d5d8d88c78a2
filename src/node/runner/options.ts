import * as Schema from "effect/Schema";
import { choice, decodeInput, Name } from "../../domain/input.js";
import type { EnvironmentPolicy } from "../../environments/EnvironmentProvider.js";
import { policyFields } from "../../environments/policy.js";
import { Command } from "../local/program.js";

/** What a runner checks out, and the Gateway that it starts. `env` and `secrets` are for the agent's commands. */
export interface RunnerOptions extends EnvironmentPolicy {
  /** A path or URL that `git fetch` takes. */
  readonly repo: string;
  /** A branch, tag or full commit id. The default is `HEAD`. */
  readonly ref?: string | undefined;
  /**
   * The Gateway's `openclaw.json`, with at least a model. `${NAME}` in it refers to one of the `secrets`. Such a secret,
   * and the usual key of the model's provider, goes to the Gateway and to no command.
   */
  readonly config: Readonly<Record<string, unknown>>;
  /** The `openclaw` program, with any arguments before its own. The default is the installed package. */
  readonly command?: string | ReadonlyArray<string> | undefined;
  /** Costly artifacts to collect besides the patch and the log. `workspace` is the checkout as a `.tar.gz`. */
  readonly collect?: ReadonlyArray<"trajectory" | "workspace"> | undefined;
}

export const decodeRunnerOptions = decodeInput(
  Schema.Struct({
    ...policyFields,
    repo: Name,
    ref: Schema.optional(Name),
    config: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
    command: Schema.optional(Command),
    collect: Schema.optional(Schema.Array(choice("trajectory", "workspace"))),
  }),
  "environment",
);
