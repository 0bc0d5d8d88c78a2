import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { decodeInput, Name } from "../domain/input.js";
import type {
  EnvironmentCapabilities,
  EnvironmentPolicy,
  EnvironmentProvider,
  SessionLocation,
} from "./EnvironmentProvider.js";
import { policyFields } from "./policy.js";

/** A folder on the Gateway's host. One outside the agent's workspace needs `environment.write`. */
export interface DirectoryOptions extends EnvironmentPolicy {
  readonly cwd: string;
}

/** A git repository on the Gateway's host. */
export interface WorktreeOptions extends DirectoryOptions {
  /** The branch, tag or commit to start from. The default is the commit that `cwd` has checked out. */
  readonly baseRef?: string | undefined;
}

/** A repository on the Gateway's host, and the paired node that works on a copy of it. */
export interface NodeOptions extends WorktreeOptions {
  readonly nodeId: string;
}

/** The providers that need nothing but the client's Gateway. */
export interface BuiltInProviders {
  /** Works in an existing folder, which is never cleaned. */
  readonly directory: (options: DirectoryOptions) => EnvironmentProvider;
  /** Works in a new git worktree, on a branch of its own. */
  readonly worktree: (options: WorktreeOptions) => EnvironmentProvider;
  /** Works in a new, empty folder. */
  readonly scratch: (options?: EnvironmentPolicy) => EnvironmentProvider;
  /** Works in a new worktree on a paired node. Needs `environment.write`. */
  readonly node: (options: NodeOptions) => EnvironmentProvider;
}

const provider =
  <A, I>(
    id: string,
    capabilities: EnvironmentCapabilities,
    schema: Schema.Schema<A, I>,
    locate: (options: A) => SessionLocation,
  ) =>
  (options: EnvironmentPolicy = {}): EnvironmentProvider => {
    const { sandbox, network, env, secrets } = options;
    return {
      id,
      capabilities: { artifacts: true, longRunning: true, ...capabilities },
      policy: { sandbox, network, env, secrets },
      prepare: ({ policy }) =>
        Effect.map(decodeInput(schema, "environment")(options), (given) => ({
          session: locate(given),
          enforce: policy,
        })),
    };
  };

const directory = { ...policyFields, cwd: Name };
const worktree = { ...directory, baseRef: Schema.optional(Name) };
const checkout = { checkout: true };
const byCompanion = { sandbox: true, networkPolicy: true, secrets: true };

export const builtInProviders: BuiltInProviders = {
  directory: provider("directory", byCompanion, Schema.Struct(directory), ({ cwd }) => ({ cwd })),
  worktree: provider(
    "worktree",
    { ...checkout, ...byCompanion },
    Schema.Struct(worktree),
    ({ cwd, baseRef }) => ({
      cwd,
      worktree: { baseRef },
    }),
  ),
  scratch: provider("scratch", { ...checkout, ...byCompanion }, Schema.Struct(policyFields), () => ({
    worktree: "empty",
  })),
  node: provider("node", checkout, Schema.Struct({ ...worktree, nodeId: Name }), (options) => ({
    cwd: options.cwd,
    worktree: { baseRef: options.baseRef },
    nodeId: options.nodeId.replace(/^node:/i, "").toLowerCase(),
  })),
};
