export { type Core, OpenClawCore } from "./Core.js";
export type { AgentSummary } from "./domain/Agent.js";
export {
  type ApprovalAnswer,
  type ApprovalOutcome,
  type ApprovalRequest,
  type ApprovalSummary,
  Decision,
} from "./domain/Approval.js";
export type { AppScope } from "./domain/AppScope.js";
export type { ArtifactSummary } from "./domain/Artifact.js";
export type { Exchange, HistoryPage, Prompt } from "./domain/Conversation.js";
export type { EnvironmentSummary } from "./domain/Environment.js";
export {
  type EventData,
  type EventOf,
  type EventType,
  OpenClawEvent,
  type TerminalEvent,
} from "./domain/Event.js";
export * from "./domain/errors.js";
export { sessionKeyFor } from "./domain/ids.js";
export { isTerminal } from "./domain/isTerminal.js";
export type { ModelStatus, ModelSummary } from "./domain/Model.js";
export type {
  Answers,
  QuestionReply,
  QuestionRequest,
  QuestionSummary,
} from "./domain/Question.js";
export {
  type CompletedRun,
  type Denial,
  type EnvironmentReport,
  type Message,
  RunRef,
  RunResult,
  type RunStatus,
  type SDKError,
  type Usage,
} from "./domain/RunResult.js";
export type { Compaction, Isolation, PermissionMode, Runtime, SessionSummary } from "./domain/Session.js";
export type { OutputSchema } from "./domain/shape.js";
export type { TaskStatus, TaskSummary } from "./domain/Task.js";
export type { ToolResult, ToolSource, ToolSpace, ToolSummary } from "./domain/Tool.js";
export {
  Transcript,
  type TranscriptItem,
  type TranscriptMessage,
  type TranscriptToolCall,
} from "./domain/Transcript.js";
export type { BuiltInProviders } from "./environments/builtIn.js";
export type * from "./environments/EnvironmentProvider.js";
export type { ConnectionStatus } from "./gateway/Connection.js";
export { generateIdentity } from "./gateway/identity.js";
export type { ConnectionOptions, Secret } from "./gateway/options.js";
export type { GenerateError } from "./generation/failures.js";
export type { GenerateParams, Generation } from "./generation/params.js";
export {
  type AnyAppTool,
  type ServicesOf,
  type ToolContext,
  ToolFailure,
  ToolImage,
} from "./handlers/AppTool.js";
export {
  ApprovalHandler,
  type ApprovalPolicy,
  type OnApproval,
  type OnQuestion,
  QuestionHandler,
} from "./handlers/handlers.js";
export type { ApprovalRules } from "./handlers/policy.js";
export { OpenClaw, type OpenClawOptions, type OpenClawService, type OpenClawServices } from "./OpenClaw.js";
export type { Method, Params, Result } from "./protocol/methods.js";
export type { ArtifactUrl, DownloadError } from "./resources/artifacts.js";
export { Budget, type BudgetService, type Spending } from "./runs/limits/Budget.js";
export type { PartialOutput } from "./runs/output/partialOutput.js";
export type { Attachment, RunLimits, RunSettings } from "./runs/start/params.js";
export { type Agent, Agents, type AgentsService } from "./services/Agents.js";
export {
  type Approval,
  type ApprovalReceipt,
  type ApprovalResponse,
  Approvals,
  type ApprovalsService,
} from "./services/Approvals.js";
export type { Artifact, ArtifactDownload, RunArtifacts } from "./services/Artifact.js";
export { Artifacts, type ArtifactsService } from "./services/Artifacts.js";
export {
  Environment,
  type EnvironmentError,
  Environments,
  type EnvironmentsService,
} from "./services/Environments.js";
export {
  Gateway,
  type GatewayCallError,
  type GatewayEvent,
  type GatewayService,
} from "./services/Gateway.js";
export type {
  Run,
  RunsService,
  Session,
  SessionCalls,
  StopError,
} from "./services/handles.js";
export { Models, type ModelsService } from "./services/Models.js";
export {
  type Answering,
  type Question,
  type QuestionReceipt,
  type QuestionStatus,
  Questions,
  type QuestionsService,
} from "./services/Questions.js";
export type { RunInput, RunParams } from "./services/RunParams.js";
export { Runs } from "./services/Runs.js";
export {
  Sessions,
  type SessionsService,
} from "./services/Sessions.js";
export {
  type Task,
  type TaskCancellation,
  type TaskError,
  Tasks,
  type TasksService,
} from "./services/Tasks.js";
export { Tools, type ToolsService } from "./services/Tools.js";
export type { SessionParams } from "./sessions/create.js";
export { AppTool } from "./tools/AppTool.js";
export { type McpClient, McpFailed, type McpToolOptions } from "./tools/fromMcp.js";
