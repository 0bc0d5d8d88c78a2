export type { LocalOptions } from "./local/options.js";
export { NodeOpenClaw, type NodeOpenClawOptions } from "./NodeOpenClaw.js";
export type { RunnerOptions } from "./runner/options.js";
export { Runner, type RunnerError, type SharedRunner } from "./runner/Runner.js";
export { saveArtifacts } from "./saveArtifacts.js";
export { terminalPrompt } from "./terminalPrompt.js";
