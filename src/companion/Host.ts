import type { ModelHost } from "./generation.js";
import type { Patches } from "./patchProtocol.js";
import type { BindParams, PlacedTool } from "./protocol.js";

/** What the companion remembers of a session across restarts. */
export interface SessionRecord {
  readonly version: 1 | 2;
  readonly sessionKey: string;
  /** Only bound runs may use it. */
  readonly confined: boolean;
  /** Every tool that it has had, because its transcript knows a tool only by its slot. */
  readonly tools: ReadonlyArray<PlacedTool>;
  readonly latest: ReadonlyArray<string>;
  /** How its runs ended, oldest first, in the SDK's own encoding. Since version 2. */
  readonly endings?: ReadonlyArray<{ readonly runId: string; readonly ending: string }>;
}

/** How a run holds its session. */
export type SessionHold = Pick<BindParams, "sessionKey" | "gate" | "confine">;

/** What the companion needs of its Gateway. The fake Gateway has one too. */
export interface Host {
  readonly now: () => number;
  /** Gives the function that cancels it. */
  readonly after: (ms: number, action: () => void) => () => void;
  readonly newId: () => string;
  readonly models: ModelHost;
  /** The tool names in the manifest. */
  readonly declared: ReadonlyArray<string>;
  readonly problem: () => string | undefined;
  readonly read: (sessionKey: string) => SessionRecord | undefined;
  readonly write: (record: SessionRecord) => void;
  readonly patches: Patches;
  /** Removes what is left of a deleted session. First it gives the sub-agents' sessions that still have to be deleted. */
  readonly erase: (sessionKey: string) => Promise<ReadonlyArray<string>>;
  readonly isCleared: (sessionKey: string) => boolean;
  /** Takes a guarded session's mode away, or puts it back. */
  readonly setCleared: (sessionKey: string, cleared: boolean) => Promise<void>;
  /**
   * Makes a guarded session whose mode is cleared from the start, unless it exists, and gives its id. It gives nothing
   * where only the Gateway's own `sessions.create` may do that.
   */
  readonly createCleared: (hold: SessionHold) => Promise<string | undefined>;
  /** The session whose agent spawned this one. */
  readonly spawnerOf: (sessionKey: string) => string | undefined;
  readonly placeOf: (sessionKey: string) => { readonly folder: string; readonly workspace: string };
  /** The real folders of the skills that the session's prompt lists. */
  readonly skillFoldersOf: (sessionKey: string) => ReadonlyArray<string>;
  /** Where the session's sandbox shows its folder, if it runs in one. */
  readonly mountOf: (sessionKey: string) => string | undefined;
  /** Why the companion's own sandbox cannot be had on this host. */
  readonly sandboxProblem: () => Promise<string | undefined>;
  /** The address to which a web address redirects, if it does. */
  readonly redirectOf: (address: string) => Promise<string | undefined>;
  /** The names of the Gateway's variables that hold its model keys and its token. */
  readonly keyVariables: () => Promise<ReadonlyArray<string>>;
  /** Puts the home folder in place of a leading `~`. */
  readonly withHome: (path: string) => string;
  /** The absolute path that a path leads to, links followed, whether or not its file exists. */
  readonly realPath: (from: string, path: string) => string;
}
