// What the SDK and its companion say to each other. This folder runs inside a Gateway, and imports nothing but Node.

import type { GenerateParams, GenerateReply } from "./generation.js";
import type { PatchMethods } from "./patchProtocol.js";

export const pluginId = "openclaw-sdk";
export const protocolVersion = 3;

/** The Gateway's watchdog ends a run after 6 minutes in a hook, and after 15 in a tool. */
export const approvalMs = 300_000;
export const toolMs = 840_000;
export const pollMs = 4_000;
/** A worker that has not polled for this long is gone, and another may take its calls. */
export const leaseMs = 10_000;
export const mostTools = 64;
export const mostInstructionChars = 200_000;
export const mostVariableChars = 100_000;
export const mostEndingChars = 4_000;

/** How the companion's refusals begin. A rebuilt run knows its denials by these. */
export const wording = {
  denied: "Denied by the app",
  expired: "Nobody decided in time, so this call did not run.",
  blocked: "Blocked by the app's companion",
  restarting: "The Gateway is restarting, so the app cannot be reached. Call no more tools.",
  unbound: "This session belongs to an app, which has not started this run",
} as const;

export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: object;
  readonly readOnly: boolean;
}

/** The Gateway lets the model see only names in the plugin's manifest, so any other tool borrows a slot. */
export interface PlacedTool extends ToolSpec {
  readonly shownAs: string;
}

/** The sandbox of a run's commands. */
export interface SandboxParams {
  /** The caller asked for it, so it binds the run's other tools too. Otherwise it is an end user's, by default. */
  readonly required: boolean;
  readonly network: "open" | "none" | ReadonlyArray<string>;
  /** Why the SDK knows that it cannot be had, so that each command must be refused. */
  readonly refusal?: string | undefined;
}

export interface BindParams {
  readonly protocol: number;
  /** One client, in one process. */
  readonly worker: string;
  readonly sessionKey: string;
  readonly runId: string;
  /** Clears the session's mode, and holds each call that can act. */
  readonly gate: boolean;
  /** Keeps the run from other sessions, and the session from runs that nobody bound. */
  readonly confine: boolean;
  readonly endUser: boolean;
  /** Makes the session too, with the Gateway's defaults. That takes one write, where creating it first takes several. */
  readonly creates?: boolean | undefined;
  /** Marks the run's text so that the Gateway does not mask it. Only the Gateway's own runtime takes the marks out. */
  readonly keepsText?: boolean | undefined;
  /** Tools to ask about although they change nothing. */
  readonly askAbout: ReadonlyArray<string>;
  /** For a session that keeps its mode: what to do with a tool that may act, and that the mode does not govern. */
  readonly otherTools?: "ask" | "block" | undefined;
  readonly tools?: ReadonlyArray<ToolSpec> | undefined;
  readonly builtInTools?: ReadonlyArray<string> | undefined;
  readonly instructions?: string | undefined;
  readonly replacesPrompt?: boolean | undefined;
  /** The calls past this number, its sub-agents' included, are blocked. */
  readonly toolCallLimit?: number | undefined;
  readonly sandbox?: SandboxParams | undefined;
  /** Variables for the run's commands alone. */
  readonly variables?: Readonly<Record<string, string>> | undefined;
}

/** What a worker says about a run that it follows. */
export interface Offer {
  readonly runId: string;
  /** The worker has bound the run, and must hear if the binding is lost. */
  readonly bound: boolean;
  /** Set if it has the run's tools. Calls are offered to the workers of the highest rank first. */
  readonly toolRank?: number | undefined;
}

/** Real paths on the Gateway's host. */
export interface Whereabouts {
  readonly folder: string;
  readonly workspace: string;
  readonly cwd?: string | undefined;
  readonly paths?: ReadonlyArray<string> | undefined;
  /** The command will run in a sandbox. */
  readonly sandboxed?: true | undefined;
}

/** A tool call that waits for the app: for its decision, or for its own tool to run. */
export interface Call {
  readonly id: string;
  readonly kind: "approval" | "tool";
  /** The bound run and its session, also for a sub-agent's call. */
  readonly runId: string;
  readonly sessionKey: string;
  readonly toolName: string;
  readonly toolCallId?: string | undefined;
  /** Set for a sub-agent's call. */
  readonly childSessionKey?: string | undefined;
  readonly args: Readonly<Record<string, unknown>>;
  readonly where?: Whereabouts | undefined;
  readonly expiresAt: number;
  /** Its approval has been granted. */
  readonly approved?: boolean | undefined;
}

export type Content = ReadonlyArray<
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image"; readonly data: string; readonly mimeType: string }
>;

export interface CallEnding {
  readonly id: string;
  readonly status: "granted" | "denied" | "expired" | "cancelled";
  readonly reason?: string | undefined;
}

/** What an app's tool came to, or that it needs approval first. */
export interface ToolAnswer {
  readonly content?: Content | undefined;
  readonly error?: string | undefined;
  readonly needsApproval?: boolean | undefined;
}

export interface RunRef {
  readonly sessionKey: string;
  readonly runId: string;
}

/** Each method's params and reply. */
export interface Methods extends PatchMethods {
  readonly status: (params: { readonly sessionKey?: string | undefined }) => {
    readonly protocol: number;
    /** Why it cannot govern runs. */
    readonly problem?: string | undefined;
    /** The session has no mode only because a run is bound to it. */
    readonly cleared: boolean;
    readonly tools: ReadonlyArray<PlacedTool>;
    /** Those of `tools` that its latest run had. */
    readonly latest: ReadonlyArray<string>;
    /** What `record` has stored for the session, by run id. */
    readonly endings: Readonly<Record<string, string>>;
  };
  /** Stores how a run ended. The first write for a run wins, and the reply has the ending that stands. */
  readonly record: (params: RunRef & { readonly ending: string }) => { readonly ending: string };
  /** `bound` is false while another run has the session. Binding a run twice is harmless. */
  readonly bind: (params: BindParams) => {
    readonly bound: boolean;
    /** With `creates`, the session's id. Without this in the reply, the client has to create it and bind again. */
    readonly sessionId?: string | undefined;
    readonly tools: ReadonlyArray<PlacedTool>;
    /** Why the run's sandbox or variables cannot be enforced. Each of its commands would be refused. */
    readonly obstacle?: string | undefined;
    /** The Gateway's variables that are emptied for the run's commands. */
    readonly emptied?: ReadonlyArray<string> | undefined;
  };
  /** The worker is done with the run. `ended` says that it saw the run's end, which the hooks can miss. */
  readonly release: (params: RunRef & { readonly worker: string; readonly ended: boolean }) => object;
  /** Says which runs the worker follows and which calls it knows, renews its lease, and waits for news. */
  readonly next: (params: {
    readonly worker: string;
    readonly offers: ReadonlyArray<Offer>;
    readonly known: ReadonlyArray<string>;
  }) => {
    readonly calls: ReadonlyArray<Call>;
    readonly ended: ReadonlyArray<CallEnding>;
    /** The runs that the worker bound, and whose binding is gone although nobody released it. */
    readonly lost: ReadonlyArray<string>;
  };
  /** Asks to run a tool. `attempt` is new for each try, so that a repeat of this request is not taken for a second try. */
  readonly take: (params: { readonly id: string; readonly worker: string; readonly attempt: string }) => {
    readonly taken: boolean;
    /** An earlier attempt took the call and never answered. */
    readonly mayHaveRun: boolean;
  };
  readonly answer: (params: ToolAnswer & { readonly id: string; readonly worker: string }) => {
    readonly applied: boolean;
  };
  /** The open approvals, or the one with this id, open or not. */
  readonly approvals: (params: { readonly id?: string | undefined }) => {
    readonly approvals: ReadonlyArray<{ readonly call: Call; readonly ending?: CallEnding | undefined }>;
    /** The runs that wait for another device's approval. What they ask is told to that device alone. */
    readonly elsewhere: ReadonlyArray<{ readonly runId: string; readonly sessionKey: string }>;
  };
  /** `inside` are paths that a rule took to be in the run's folder, which only the host can check. */
  readonly decide: (params: {
    readonly id: string;
    readonly allow: boolean;
    readonly reason?: string | undefined;
    readonly inside?: ReadonlyArray<string> | undefined;
  }) => { readonly applied: boolean; readonly ending: CallEnding };
  /** Calls a model once, and replies when it has answered. */
  readonly generate: (params: GenerateParams) => GenerateReply;
  readonly stopGenerating: (params: { readonly caller: string }) => object;
  /** Removes what is left of a deleted session, unless it gives sub-agents' sessions, which must be deleted first. */
  readonly erase: (params: { readonly sessionKey: string }) => { readonly subAgents: ReadonlyArray<string> };
  /** Removes the answers that are stored under these ids. */
  readonly discardAnswers: (params: { readonly ids: ReadonlyArray<string> }) => object;
}

export type MethodName = keyof Methods;

export const scopeOf: Readonly<Record<MethodName, string>> = {
  status: "operator.read",
  next: "operator.read",
  record: "operator.write",
  bind: "operator.write",
  release: "operator.write",
  take: "operator.write",
  answer: "operator.write",
  startPatch: "operator.write",
  patch: "operator.read",
  finishPatch: "operator.write",
  readPatch: "operator.read",
  erase: "operator.write",
  generate: "operator.write",
  stopGenerating: "operator.write",
  discardAnswers: "operator.write",
  approvals: "operator.approvals",
  decide: "operator.approvals",
};

/** Whether this is the id of a run of the SDK's, or of a further message of such a run. */
export const isSdkId = (id: string): boolean => /^run-[0-9a-f]{32}(?:-|$)/.test(id);

/** Whether this is the id of a steer, or of a note of the SDK's, for that run. */
export const isSteerId = (runId: string, id: string): boolean =>
  id.startsWith(runId) && /^-[sn][0-9a-f]{12}$/.test(id.slice(runId.length));

export const isWithin = (folder: string, path: string): boolean =>
  `${path}/`.startsWith(`${folder.replace(/\/$/, "")}/`);

/** The files of a workspace that the Gateway puts into the prompts of the agent's sessions. */
export const promptFiles: ReadonlyArray<string> =
  "AGENTS.md SOUL.md USER.md MEMORY.md memory.md IDENTITY.md TOOLS.md HEARTBEAT.md BOOTSTRAP.md BOOT.md".split(
    " ",
  );
/** The folders of a workspace from which it loads more for them. */
export const promptFolders: ReadonlyArray<string> = [
  "memory",
  "skills",
  "hooks",
  ".agents",
  ".openclaw/extensions",
];

/** Whether this is one of those files, or lies in one of those folders. */
export const feedsPrompts = (workspace: string, path: string): boolean =>
  isWithin(workspace, path) &&
  [...promptFiles, ...promptFolders].some((name) =>
    isWithin(`/${name.toLowerCase()}`, path.slice(workspace.length).toLowerCase()),
  );
