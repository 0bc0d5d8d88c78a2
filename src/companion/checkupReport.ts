// What `openclaw-sdk doctor` asks the companion. It may ask one of another version, so this changes only by adding.
import { pluginId } from "./protocol.js";

export const checkupMethod = `${pluginId}.checkup`;

/**
 * In a session whose name begins so, the companion offers `trialTool`, and blocks each run just before its model call
 * with one of `trialOutcomes`. The Gateway's own preview of a session's tools is wrong under a tool profile.
 */
export const trialSessionName = `${pluginId}-doctor`;
export const trialTool = "app_1";
export const trialOutcomes = {
  offered: "The trial run had the app's tool",
  hidden: "The trial run lacked the app's tool",
} as const;

export const isTrial = (sessionKey: string | undefined): boolean =>
  sessionKey?.split(":")[2]?.startsWith(trialSessionName) === true;

export interface AgentReport {
  readonly id: string;
  /** Where a run that names no folder works. */
  readonly folder: string;
  /** Where its sandbox shows that folder. */
  readonly mount?: string | undefined;
  /** The skills in the prompt of its latest app session, and those of them that the rules would not let it read. */
  readonly skills: number;
  readonly blockedSkills: ReadonlyArray<string>;
  /** The app sessions that dreaming has copied from. */
  readonly dreamtOf: ReadonlyArray<string>;
}

export interface CheckupReport {
  readonly platform: string;
  /** How many app sessions the Gateway has stored as background work, and how many still lack that mark. */
  readonly marked: number;
  readonly unmarked: number;
  readonly agents: ReadonlyArray<AgentReport>;
  /** How a trial command in a sandbox went. An older companion has no sandbox. */
  readonly sandbox?: { readonly problem?: string | undefined };
}
