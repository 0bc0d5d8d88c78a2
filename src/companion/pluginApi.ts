// The part of the Gateway's plugin API that the companion uses.

export interface SessionEntry {
  readonly sessionId?: string | undefined;
  readonly permissionMode?: string | undefined;
  readonly spawnedBy?: string | undefined;
  readonly spawnedCwd?: string | undefined;
  readonly spawnedWorkspaceDir?: string | undefined;
  readonly sessionRoot?: string | undefined;
  readonly forkSource?: { readonly sessionKey?: string } | undefined;
  /** The list of skills, as the session's system prompt has it. */
  readonly skillsSnapshot?: { readonly prompt?: string } | undefined;
  readonly sessionStartedAt?: number | undefined;
  readonly createdVia?: string | undefined;
  readonly createdAt?: number | undefined;
  readonly updatedAt?: number | undefined;
  readonly archivedAt?: number | undefined;
  readonly worktree?: { readonly id: string } | undefined;
  readonly lastInteractionAt?: number | undefined;
  readonly compactionCount?: number | undefined;
  readonly memoryFlush?: { readonly kind: string; readonly compactionCount?: number } | undefined;
  readonly heartbeatIsolatedBaseSessionKey?: string | undefined;
}

export interface ListedSession {
  readonly sessionKey: string;
  readonly entry: SessionEntry;
}

interface SessionAddress {
  readonly agentId: string | undefined;
  readonly sessionKey: string;
}

/** Gives the fields to change, or `null` to change nothing. */
export type EntryChange = (entry: SessionEntry) => SessionEntry | null;

type PatchParams = SessionAddress & { readonly preserveActivity: boolean };

/** Gateways from January 2027 on have only the last three. Gateway 2026.9.6 has only the first three. */
export interface SessionApi {
  getSessionEntry?(address: SessionAddress): SessionEntry | undefined;
  listSessionEntries?(scope: { readonly agentId: string }): ReadonlyArray<ListedSession>;
  /**
   * With `fallbackEntry`, it makes the session if there is none. Without `skipMaintenance`, each write also starts the
   * Gateway's clean-up of all sessions, which a run's own writes start anyway.
   */
  patchSessionEntry?(
    params: PatchParams & {
      readonly update: EntryChange;
      readonly skipMaintenance: true;
      readonly fallbackEntry?: SessionEntry;
    },
  ): Promise<unknown>;
  getSessionEntryAsync?(address: SessionAddress): Promise<SessionEntry | undefined>;
  listSessionEntriesAsync?(scope: { readonly agentId: string }): Promise<ReadonlyArray<ListedSession>>;
  /** It rejects if the entry changes before the patch is stored. */
  prepareSessionEntryPatch?(params: PatchParams & { readonly prepare: EntryChange }): Promise<unknown>;
}

interface ToolSettings {
  readonly exec?: { readonly pathPrepend?: ReadonlyArray<string> };
  readonly codeMode?: boolean | string | { readonly executor?: string };
}

interface AgentSettings {
  readonly cwd?: string;
  readonly tools?: ToolSettings;
  readonly sandbox?: { readonly docker?: { readonly workdir?: string } };
}

interface ResetPolicy {
  readonly mode?: string;
}

export interface HostConfig {
  readonly gateway?: {
    readonly auth?: { readonly token?: unknown; readonly password?: unknown };
    readonly roles?: unknown;
  };
  readonly models?: {
    readonly providers?: Record<string, { readonly apiKey?: unknown; readonly headers?: unknown }>;
  };
  readonly plugins?: {
    readonly entries?: Record<string, { readonly hooks?: Record<string, unknown> } | undefined>;
  };
  readonly tools?: ToolSettings;
  readonly agents?: {
    readonly defaults?: AgentSettings;
    readonly entries?: Record<string, AgentSettings | undefined>;
  };
  readonly session?: {
    readonly reset?: ResetPolicy;
    readonly resetByType?: Record<string, ResetPolicy>;
    readonly resetByChannel?: Record<string, ResetPolicy>;
  };
}

export interface RunContext {
  readonly sessionKey?: string;
  readonly runId?: string;
  readonly trigger?: string;
  /** For a message from an app this is the session's key, and the Gateway's skill review inherits it. */
  readonly channelId?: string;
  readonly inputProvenance?: { readonly kind?: string };
  readonly abortSignal?: AbortSignal;
  /** The tools that the run has in the end. Only a hook that asks with `requiresToolAuthority` is given it. */
  readonly toolAuthority?: { allows(toolName: string): boolean };
  readonly requesterSessionKey?: string;
}

export interface ToolCallEvent {
  readonly toolName: string;
  /** It is `code_mode_exec` where `exec` runs JavaScript, and not a shell command. */
  readonly toolKind?: string;
  readonly params: Record<string, unknown>;
  readonly runId?: string;
  readonly toolCallId?: string;
}

export interface RunEvent {
  readonly prompt?: string;
  readonly messages?: ReadonlyArray<
    | {
        readonly idempotencyKey?: string;
        readonly __openclaw?: {
          readonly runId?: string;
        };
      }
    | undefined
  >;
}

/** A message on its way into a transcript. */
export interface StoredMessage {
  readonly role: string;
  readonly content?: unknown;
  readonly idempotencyKey?: string;
  readonly provenance?: { readonly kind?: string };
  readonly __openclaw?: { readonly transport?: unknown };
}

interface Hooks {
  /** The Gateway does not wait for a promise from this hook. */
  readonly before_message_write: { readonly message: StoredMessage };
  readonly before_agent_reply: object;
  readonly before_model_resolve: object;
  readonly before_prompt_build: RunEvent;
  readonly before_agent_run: RunEvent;
  readonly agent_end: RunEvent;
  /** `messageId` is the idempotency key of a `chat.send`. */
  readonly message_received: { readonly messageId?: string; readonly content?: string };
  /** The `abortSignal` of its context fires when the Gateway begins to drain. */
  readonly gateway_start: object;
  readonly before_tool_call: ToolCallEvent;
  /** `host` is where the command will run. */
  readonly resolve_exec_env: { readonly host: string };
  readonly reply_payload_sending: {
    readonly payload: { readonly mediaUrl?: string; readonly mediaUrls?: ReadonlyArray<string> };
  };
  readonly subagent_spawned: { readonly childSessionKey?: string };
  readonly session_start: { readonly sessionKey?: string };
  readonly session_end: { readonly reason?: string; readonly sessionKey?: string };
}

/** An event of the Gateway's older kind of hook. All of an event's hooks share its `context`. */
export interface InternalEvent {
  readonly action: string;
  readonly sessionKey: string;
  readonly context: {
    readonly sessionKey?: string;
    bootstrapFiles?: Array<{ readonly name: string }> | undefined;
    previousSessionMemory?: object;
  };
}

export interface Completion {
  readonly text: string;
  readonly provider: string;
  readonly model: string;
  readonly stopReason?: string;
  readonly usage?: {
    readonly inputTokens?: number;
    readonly outputTokens?: number;
    readonly cacheReadTokens?: number;
    readonly cacheWriteTokens?: number;
    readonly costUsd?: number;
  };
}

interface ModelRef {
  readonly provider: string;
  readonly model: string;
}

export interface PluginApi {
  /** Where the plugin is installed. The Gateway runs a copy of its code from elsewhere. */
  readonly rootDir: string;
  readonly logger: { warn(message: string): void };
  readonly runtime: {
    readonly state: { resolveStateDir(env: NodeJS.ProcessEnv): string };
    readonly agent: {
      resolveAgentDir(config: unknown, agentId: string): string;
      resolveAgentWorkspaceDir(config: unknown, agentId: string | undefined): string;
      readonly session?: SessionApi;
    };
    readonly sandbox: {
      resolveWorkspaceAuthority(params: SessionAddress & { readonly config: unknown }): {
        readonly sandboxed: boolean;
      };
    };
    readonly llm: { complete(params: object): Promise<Completion> };
    readonly modelConfig: {
      resolveDefaultModelForAgent(params: object): ModelRef;
      resolveAllowedModelRef(params: object): { readonly ref: ModelRef } | { readonly error: string };
    };
    readonly config: { current(): HostConfig };
  };
  on<Name extends keyof Hooks>(
    name: Name,
    hook: (event: Hooks[Name], context: RunContext) => unknown,
    options?: {
      readonly timeoutMs?: number;
      readonly priority?: number;
      readonly requiresToolAuthority?: boolean;
      readonly eligibleTriggers?: ReadonlyArray<string>;
    },
  ): void;
  registerHook(
    events: string | ReadonlyArray<string>,
    hook: (event: InternalEvent) => unknown,
    options: { readonly name: string },
  ): void;
  registerTool(factory: (context: RunContext) => ReadonlyArray<object> | undefined): void;
  registerAgentToolResultMiddleware(
    middleware: (
      event: { readonly toolName: string; readonly result: { readonly content: unknown } },
      context: RunContext,
    ) => unknown,
    options: { readonly runtimes: ReadonlyArray<string> },
  ): void;
  /** The `input` replacements apply to the messages of each model call, in every session. */
  registerTextTransforms(transforms: {
    readonly input: ReadonlyArray<{ readonly from: RegExp; readonly to: string }>;
  }): void;
  registerService(service: { readonly id: string; start(): unknown; stop(): unknown }): void;
  registerGatewayMethod(
    name: string,
    handler: (request: {
      readonly params: unknown;
      readonly client?: { readonly connect?: { readonly device?: { readonly id?: string } } };
      respond(ok: boolean, payload?: unknown, error?: object): void;
    }) => unknown,
    options: { readonly scope: string },
  ): void;
}
