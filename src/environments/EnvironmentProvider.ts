import type * as Config from "effect/Config";
import type * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import type { ArtifactSummary } from "../domain/Artifact.js";
import type { RunResult } from "../domain/RunResult.js";
import type { ConnectionOptions, Secret } from "../gateway/options.js";

/** What a provider enforces or supplies. An absent one is false. */
export interface EnvironmentCapabilities {
  /** Each run gets a git checkout of its own. */
  readonly checkout?: boolean | undefined;
  readonly sandbox?: boolean | undefined;
  readonly networkPolicy?: boolean | undefined;
  /** It binds variables and secrets to its runs alone. */
  readonly secrets?: boolean | undefined;
  readonly artifacts?: boolean | undefined;
  /** Each run gets a `log` artifact. */
  readonly logs?: boolean | undefined;
  readonly pullRequests?: boolean | undefined;
  /** The place outlives this process. */
  readonly longRunning?: boolean | undefined;
}

/** Where a secret's value is read from. */
export type SecretReference = Config.Config<Redacted.Redacted<string>> | { readonly file: string };

/** What a caller demands of a place. A demand beyond the provider's capabilities is `Unsupported`. */
export interface EnvironmentPolicy {
  /** Keeps the run's commands to its folder. Needs the `sandbox` capability. */
  readonly sandbox?: boolean | undefined;
  /** The hosts that the run may reach. Anything but `open` needs `networkPolicy`. In a sandbox the default is `none`. */
  readonly network?: "open" | "none" | ReadonlyArray<string> | undefined;
  /** Variables for the agent's commands. Needs `secrets`. */
  readonly env?: Readonly<Record<string, string | undefined>> | undefined;
  /** Variables whose values are read by reference, and masked in events. Needs `secrets`. */
  readonly secrets?: Readonly<Record<string, SecretReference>> | undefined;
}

/** Something that a provider collected, with its bytes. */
export interface CollectedArtifact {
  readonly type: ArtifactSummary["type"];
  /** A second artifact of the same type and title replaces the first. */
  readonly title: string;
  readonly mimeType: string;
  readonly content: Uint8Array | string;
  /** The changed files that a patch lacks. */
  readonly omittedFiles?: ReadonlyArray<string> | undefined;
}

/** Where a run's session works. Paths are on the Gateway's host. */
export interface SessionLocation {
  /** The default is the agent's workspace. */
  readonly cwd?: string | undefined;
  /** Has the Gateway make a git worktree of `cwd`, or an empty one. */
  readonly worktree?: { readonly baseRef?: string | undefined } | "empty" | undefined;
  /** Moves the session, which needs a `worktree`, to this paired node. */
  readonly nodeId?: string | undefined;
}

/** A prepared place, held by one run. */
export interface EnvironmentLease {
  readonly session?: SessionLocation | undefined;
  /** A Gateway of the place's own. By default it is asked for the client's scopes. */
  readonly gateway?: ConnectionOptions | undefined;
  /** The policy, or the part of it, that the companion on the run's Gateway is to enforce for the provider. */
  readonly enforce?: EnvironmentPolicy | undefined;
  /** Values to mask in the run's events. */
  readonly secrets?: ReadonlyArray<Secret> | undefined;
  /** Called after the run and before `release`. If it fails, the place is retained. */
  readonly collect?:
    | ((result: RunResult) => Effect.Effect<ReadonlyArray<CollectedArtifact>, unknown>)
    | undefined;
  /** Called once, however the run ends, and before the scope closes. A failure is a warning in the result. */
  readonly release?: ((disposition: "destroy" | "retain") => Effect.Effect<void, unknown>) | undefined;
}

/** The run that a place is wanted for. */
export interface EnvironmentRequest {
  readonly runId: string;
  readonly policy: EnvironmentPolicy;
}

/** Makes places for runs. It is the `environment` parameter of a run. */
export interface EnvironmentProvider {
  readonly id: string;
  readonly capabilities: EnvironmentCapabilities;
  readonly policy?: EnvironmentPolicy | undefined;
  /**
   * Prepares a workspace, and binds the policy to it. The scope closes after the release, or at once if this
   * fails or is interrupted. A failure that is no SDK error becomes `EnvironmentFailed`.
   */
  readonly prepare: (request: EnvironmentRequest) => Effect.Effect<EnvironmentLease, unknown, Scope.Scope>;
}
