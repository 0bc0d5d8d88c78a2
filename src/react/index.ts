export {
  type Listing,
  useAgents,
  useApprovals,
  useQuestions,
  useSessions,
  useTasks,
  useWaitingElsewhere,
} from "./lists.js";
export {
  type ConnectionState,
  OpenClawProvider,
  type OpenClawProviderProps,
  useConnection,
  useOpenClaw,
} from "./OpenClawProvider.js";
export { type RunStarter, type RunState, useRun, useStartRun } from "./runs.js";
export { type RunView, useRunEvents } from "./useRunEvents.js";
export { type SessionState, useSession } from "./useSession.js";
