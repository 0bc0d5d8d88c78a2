import type { RunStatus, Usage } from "../domain/RunResult.js";
import type { AnyAppTool, AppTool } from "../handlers/AppTool.js";
import type { RunParams } from "../services/RunParams.js";

/** A run's parameters, but for what the request brings. The server alone chooses the session. */
export interface ChatParams<T extends AnyAppTool = AppTool>
  extends Omit<RunParams<unknown, T>, "input" | "attachments" | "idempotencyKey" | "builtInTools"> {
  readonly sessionKey: string;
  /**
   * The Gateway's own tools that the agent may use. By default it has none, but for `ask_user` if it has no `tools`.
   * A list needs the companion. `"all"` leaves the agent every tool that it has outside a chat.
   */
  readonly builtInTools?: ReadonlyArray<string> | "all" | undefined;
  /** The Gateway's own tools, such as `exec`, whose calls the page may approve. It may always approve the app's. */
  readonly pageApproves?: ReadonlyArray<string> | undefined;
  /** Also sends thinking, and tools' arguments and output, for a reader who may see them. */
  readonly details?: boolean | undefined;
}

/** Which of a chat's messages to give. */
export interface MessagesOptions {
  /** How many exchanges, each a user's message and its answer. The default is 50, and the most is 200. */
  readonly limit?: number | undefined;
  /** The id of the oldest message that the page has. The default is the end of the chat. */
  readonly before?: string | undefined;
  readonly details?: boolean | undefined;
}

/** Which answer to stop. */
export interface StopOptions {
  /** The id of the page's last user message. With it, `stop` waits for an answer that another server is still starting. */
  readonly messageId?: string | undefined;
}

/** What a message's `metadata` says. */
export interface ChatMetadata {
  /** How the answer ended. It is absent while the answer is going. */
  readonly status?: Exclude<RunStatus, "accepted"> | undefined;
  /** Why the answer failed, in words for the user. */
  readonly error?: string | undefined;
  readonly usage?: Usage | undefined;
  /** The text is the Gateway's stored copy, in which something that looked like a secret may be masked. */
  readonly masked?: true | undefined;
  /** On the first of the stored messages: there are older ones. */
  readonly hasEarlier?: true | undefined;
  /** The page has missed something, such as another tab's message. It should load its messages again. */
  readonly outOfDate?: true | undefined;
}
