export { NodeOpenClaw, type NodeOpenClawOptions } from "./NodeOpenClaw.js";
