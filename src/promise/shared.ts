export type { ApprovalAnswer, ApprovalRequest } from "../domain/Approval.js";
export type { Exchange, HistoryOptions, HistoryPage, Prompt } from "../domain/Conversation.js";
export type { OpenClawEvent } from "../domain/Event.js";
export * from "../domain/errors.js";
export { sessionKeyFor } from "../domain/ids.js";
export { isTerminal } from "../domain/isTerminal.js";
export type { QuestionReply, QuestionRequest } from "../domain/Question.js";
export type { CompletedRun, RunRef, RunResult } from "../domain/RunResult.js";
export { Transcript } from "../domain/Transcript.js";
export type { GenerateParams, Generation } from "../generation/params.js";
export { ToolFailure, ToolImage } from "../handlers/AppTool.js";
export type { PartialOutput } from "../runs/output/partialOutput.js";
export { type McpClient, McpFailed, type McpToolOptions } from "../tools/fromMcp.js";
export type { RunToolOptions } from "../tools/fromRun.js";
export { AppTool } from "./AppTool.js";
export type {
  Abortable,
  Agent,
  Approval,
  Artifact,
  Client,
  Handler,
  Handlers,
  Question,
  Run,
  RunInput,
  RunParams,
  Session,
  Task,
} from "./types.js";
export { Environment } from "./types.js";
