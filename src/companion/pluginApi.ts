// The part of the Gateway's documented plugin API that the companion uses.

export interface SessionEntry {
  readonly permissionMode?: string | undefined;
  readonly spawnedBy?: string | undefined;
  readonly spawnedCwd?: string | undefined;
  readonly sessionRoot?: string | undefined;
}

interface SessionAddress {
  readonly agentId: string | undefined;
  readonly sessionKey: string;
}

export interface RunContext {
  readonly sessionKey?: string;
  readonly runId?: string;
  readonly trigger?: string;
  readonly inputProvenance?: { readonly kind?: string };
  readonly abortSignal?: AbortSignal;
}

interface Hooks {
  readonly before_prompt_build: object;
  readonly before_agent_run: object;
  readonly agent_end: object;
  readonly before_tool_call: {
    readonly toolName: string;
    readonly params: Record<string, unknown>;
    readonly runId?: string;
    readonly toolCallId?: string;
  };
  readonly reply_payload_sending: {
    readonly payload: { readonly mediaUrl?: string; readonly mediaUrls?: ReadonlyArray<string> };
  };
  readonly session_end: { readonly reason?: string; readonly sessionKey?: string };
}

export interface PluginApi {
  readonly config: {
    readonly plugins?: {
      readonly entries?: Record<string, { readonly hooks?: Record<string, unknown> } | undefined>;
    };
  };
  readonly logger: { warn(message: string): void };
  readonly runtime: {
    readonly state: { resolveStateDir(env: NodeJS.ProcessEnv): string };
    readonly agent: {
      resolveAgentWorkspaceDir(config: unknown, agentId: string | undefined): string;
      readonly session: {
        getSessionEntry(address: SessionAddress): SessionEntry | undefined;
        patchSessionEntry(
          params: SessionAddress & {
            readonly preserveActivity: boolean;
            update(entry: SessionEntry): SessionEntry | null;
          },
        ): Promise<unknown>;
      };
    };
    readonly config: { current(): PluginApi["config"] };
  };
  on<Name extends keyof Hooks>(
    name: Name,
    hook: (event: Hooks[Name], context: RunContext) => unknown,
    options?: { readonly timeoutMs?: number; readonly priority?: number },
  ): void;
  registerHook(
    name: "agent:bootstrap",
    hook: (event: {
      readonly context: { readonly sessionKey?: string; bootstrapFiles: Array<{ readonly name: string }> };
    }) => void,
    options: { readonly name: string },
  ): void;
  registerTool(factory: (context: RunContext) => ReadonlyArray<object> | undefined): void;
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
