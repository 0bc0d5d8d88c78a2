import type * as Duration from "effect/Duration";
import type * as Effect from "effect/Effect";
import type { Draft } from "./models.js";
import type { Run } from "./Run.js";

/** One thing that a run on the fake Gateway does. A run that neither says nor calls anything fails, as a real one does. */
export interface Step {
  /** Names the step in `unusedSteps`. */
  readonly name: string;
  /** @internal */
  readonly play: (run: Run) => Effect.Effect<void>;
  /** @internal What the step does in an answer of `models.generate`, if it makes sense there. */
  readonly generate?: ((draft: Draft) => Effect.Effect<void>) | undefined;
}

/** A message as the model sees it. */
export interface ModelMessage {
  readonly role: "user" | "assistant" | "tool";
  readonly content: string;
}

/** The run that `respond` is asked about. For `models.generate`, `sessionKey` and `cwd` are empty. */
export interface RunContext {
  readonly runId: string;
  readonly sessionKey: string;
  readonly agentId: string;
  /** As `provider/id`. */
  readonly model: string;
  readonly cwd: string;
  readonly attachments: ReadonlyArray<unknown>;
  /** The session's conversation so far. */
  readonly messages: () => ReadonlyArray<ModelMessage>;
}

/** Says what a run does. A generator can choose each step after seeing the last one's result in `messages()`. */
export type Respond = (prompt: string, context: RunContext) => Iterable<Step>;

export interface Options {
  /** Default: every run says "ok". */
  readonly respond?: Respond | undefined;
  /** The shared secret. With neither this nor `password`, any client is let in. */
  readonly token?: string | undefined;
  readonly password?: string | undefined;
  /** `"manual"` refuses a new device, or wider scopes, until `approvePairing`. Default: `"silent"`. */
  readonly pairing?: "silent" | "manual" | undefined;
  /** @internal Default: on over a WebSocket, off in memory. */
  readonly checkSignatures?: boolean | undefined;
  /** @internal Locks everyone out for a minute after this many wrong secrets. */
  readonly maxAuthAttempts?: number | undefined;
  /** Browser origins to accept besides those on loopback. */
  readonly allowedOrigins?: ReadonlyArray<string> | undefined;
  /** Grants no scope outside these, whatever the client asks for. */
  readonly grantScopes?: ReadonlyArray<string> | undefined;
  /** `"all"` is an open Gateway, as a real one is by default. Default: `"tree"`, a narrowed one. */
  readonly sessionVisibility?: "all" | "tree" | undefined;
  /** Plays the companion plugin, which runs with `tools` or `instructions` need. */
  readonly companion?: boolean | undefined;
  /** With `false`, the companion's host lacks the programs that a sandbox needs. */
  readonly sandbox?: boolean | undefined;
  /** Default: 4. */
  readonly protocol?: number | undefined;
  /** Default: "2026.9.6", or "2026.10.6" without `tasks`. */
  readonly version?: string | undefined;
  /** The largest request, in bytes. Default: 25 MiB. */
  readonly maxPayload?: number | undefined;
  /** Default: no ticks, because each costs real time under `TestClock`. */
  readonly tickInterval?: Duration.DurationInput | undefined;
  /** Later runs wait for a free slot. Default: no limit. */
  readonly maxConcurrentRuns?: number | undefined;
  /** The main agent's folder. It is only a name: the fake touches no files. */
  readonly workspace?: string | undefined;
  /** As `provider/id`; the first is the default. */
  readonly models?: ReadonlyArray<string> | undefined;
  /** Plugin tools that `tools.invoke` can call, by name. A thrown error is the tool's failure. */
  readonly tools?: Readonly<Record<string, (args: unknown) => unknown>> | undefined;
  /** Offers `allow-always` for commands, as a Gateway does unless it runs as root. Default: true. */
  readonly allowAlways?: boolean | undefined;
  /**
   * `false` acts as the Gateways since 2026.9.7, going by their source. They have processes in place of tasks, send
   * less in their events, and no longer refuse a message because the conversation has moved on.
   */
  readonly tasks?: boolean | undefined;
  /** With `tasks: false`, `false` also takes away `sessions.processes.*`, which the first of those Gateways lack. */
  readonly processes?: boolean | undefined;
  /** @internal The time between a run's last model call and its end. A steer sent then runs later, under a random id. */
  readonly endingTakes?: Duration.DurationInput | undefined;
  /** @internal With `"first-frame"`, a message's other frames carry only the delta. That is the default without `tasks`. */
  readonly cumulativeText?: "always" | "first-frame" | undefined;
}

/** What the fake saw, oldest first. The arrays grow as it runs. */
export interface Records {
  /** One for each run that reached the model, as the model got it. */
  readonly prompts: Array<string>;
  /** Clients' decisions that took effect. `subject` is the command, or a plugin request's title. */
  readonly decisions: Array<{ readonly runId: string; readonly subject: string; readonly decision: string }>;
  /** Clients' replies to questions. `answers` is absent when the question was cancelled. */
  readonly answers: Array<{
    readonly runId: string;
    readonly answers?: Readonly<Record<string, ReadonlyArray<string>>>;
  }>;
  /** With the companion, what each run was given. */
  readonly setups: Array<{
    readonly runId: string;
    readonly instructions: string | undefined;
    readonly tools: ReadonlyArray<string> | undefined;
    readonly builtInTools: ReadonlyArray<string> | undefined;
  }>;
  /** What the model read of each call of an app's tool. */
  readonly toolResults: Array<{ readonly name: string; readonly text: string; readonly isError: boolean }>;
  /** The commands that ran. */
  readonly commands: Array<string>;
  /** The steps that a run had not reached when it ended. */
  readonly unusedSteps: Array<{ readonly runId: string; readonly step: string }>;
}
