// What the fake keeps, besides its sessions and runs.

import type * as Duration from "effect/Duration";
import type { Connection } from "./Connection.js";
import type { RefusedCall } from "./RefusedCall.js";
import type { Run } from "./Run.js";
import type { Session } from "./Session.js";

export interface Agent {
  readonly id: string;
  readonly workspace: string;
  readonly name?: string | undefined;
  readonly model?: string | undefined;
}

/** A message that the Gateway accepted. */
export interface Input {
  /** The idempotency key. */
  readonly id: string;
  readonly entryId: string;
  readonly session: Session;
  readonly sender: Connection | undefined;
  readonly acceptedAt: number;
  readonly message: string;
  /** The message without its directives. */
  readonly prompt: string;
  readonly attachments: ReadonlyArray<unknown>;
  readonly timeoutMs?: number | undefined;
  readonly provenance?: object;
  /**
   * The Gateway's own words to the agent, which the transcript does not show. A command's end is told in a
   * heartbeat, or on a newer Gateway in a notice that nothing marks.
   */
  readonly hidden?: "announcement" | "heartbeat" | "notice";
  /** It waits for the active run's current step to end. */
  steers?: boolean;
  state: "queued" | "cancelled" | "interrupted" | "taken";
  run?: Run | undefined;
  /** The answer to the same key from now on, where that is no longer `in_flight`. */
  receipt?: object | RefusedCall;
}

export interface Ask {
  readonly kind: Kind;
  readonly subject: string;
  readonly request: object;
  readonly presentation: object;
  readonly decisions: ReadonlyArray<string>;
  readonly expiresIn: Duration.DurationInput;
}

export interface Verdict {
  readonly status: "allowed" | "denied" | "expired" | "cancelled";
  readonly reason: string;
  readonly decision?: string;
}

export interface Approval extends Ask {
  readonly id: string;
  readonly runId: string;
  readonly session: Session;
  readonly starter: Connection | undefined;
  readonly createdAtMs: number;
  readonly expiresAtMs: number;
  verdict?: Verdict & { readonly resolvedAtMs: number };
  onVerdict: ((verdict: Verdict) => void) | undefined;
}

/** One question, as the `ask_user` tool takes it. */
export interface Asked {
  readonly id: string;
  readonly header: string;
  readonly question: string;
  readonly options: ReadonlyArray<{ readonly label: string; readonly description?: string }>;
  readonly multiSelect?: boolean | undefined;
  readonly isSecret?: boolean | undefined;
}

export type Resolution = { readonly status: string; readonly answers?: { readonly answers: Answers } };

export interface Question {
  readonly asked: ReadonlyArray<Asked>;
  record: { readonly id: string; readonly runId: string } & Resolution;
  /** Absent once it is resolved. */
  resolve: ((resolution: Resolution) => void) | undefined;
}

/** A command, as far as it has got. */
export interface Progress {
  /** The run that started it. */
  readonly runId: string;
  /** The agent asked for the background, and did not merely tire of waiting. */
  readonly detached: boolean;
  tail: string;
  exitCode?: number;
}

export interface Task {
  summary: {
    readonly status: string;
    readonly sessionKey: string;
    readonly agentId: string;
    readonly [field: string]: unknown;
  };
  /** The run that spawned a sub-agent. */
  spawnedIn?: string;
  /** Only a command has one. */
  readonly process?: Progress | undefined;
  /** Absent once it has ended. */
  cancel: ((error: string) => void) | undefined;
}

export interface Attachment {
  readonly name: string;
  readonly mimeType: string;
  readonly bytes: Uint8Array;
  readonly mode: "url" | "bytes";
}

export interface Artifact extends Attachment {
  readonly id: string;
  readonly sessionKey: string;
  readonly runId: string;
  readonly messageSeq: number;
}

export interface Download {
  readonly artifact: Artifact;
  readonly expiresAt: number;
  /** The URL of an inline artifact dies with the connection that asked for it. */
  readonly client: Connection | undefined;
}

export interface Worker {
  readonly id: string;
  readonly idempotencyKey: string;
  readonly createdAt: number;
  destroyed: boolean;
}

export interface Worktree {
  readonly id: string;
  readonly name: string;
  readonly repoFingerprint: string;
  readonly repoRoot: string;
  readonly path: string;
  readonly branch: string;
  readonly baseRef: string;
  readonly ownerKind: "session";
  readonly ownerId: string;
  readonly createdAt: number;
  readonly lastActiveAt: number;
  snapshotRef?: string;
  removedAt?: number | undefined;
}

export interface DiffFile {
  readonly path: string;
  readonly status: "added" | "modified" | "deleted";
  readonly additions: number;
  readonly deletions: number;
  readonly patch: string;
}

export interface PullRequest {
  readonly number: number;
  readonly url: string;
  readonly title: string;
  readonly state: "open" | "draft" | "merged" | "closed";
  readonly branch: string;
}

export interface PairedDevice {
  readonly token: string;
  readonly scopes: ReadonlyArray<string>;
}

export interface PairingRequest {
  readonly requestId: string;
  readonly deviceId: string;
  readonly scopes: ReadonlyArray<string>;
  onApproved?: (device: PairedDevice) => void;
}

export type Kind = "exec" | "plugin";

export type Answers = Readonly<Record<string, ReadonlyArray<string>>>;
