export { type ConformanceCheck, type ConformancePrompts, providerConformance } from "./conformance.js";
export * as FakeGateway from "./FakeGateway.js";
export type { PluginRequest } from "./fake/guardedTools.js";
export type { RestartOptions } from "./fake/restart.js";
export type { ModelMessage } from "./fake/state/options.js";
export type { CallUsage } from "./fake/state/Reply.js";
export type { PullRequest } from "./fake/state/records.js";
export { type AskOptions, type ExecOptions, Step, type ToolOptions } from "./Step.js";
export { TestData } from "./TestData.js";
export {
  type Refusal,
  type Script,
  type TestGateway,
  TestOpenClaw,
  type TestOptions,
} from "./TestOpenClaw.js";
