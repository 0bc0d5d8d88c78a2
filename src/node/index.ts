export { NodeOpenClaw, type NodeOpenClawOptions } from "./NodeOpenClaw.js";
export { terminalPrompt } from "./terminalPrompt.js";
