import type { OpenClawEvent } from "./Event.js";
import { isTerminal } from "./isTerminal.js";
import type { RunResult } from "./RunResult.js";
import { present } from "./values.js";

/** The provider's and the Gateway's own words can name hosts and paths. */
const plainReasons: Partial<Record<NonNullable<RunResult["error"]>["code"], string>> = {
  model_error: "The model failed.",
  not_started: "The run could not start.",
  cut_short: "The run ended without an answer.",
};

export const publicResult = ({
  warnings: _,
  tasks,
  environment,
  error,
  denials,
  ...rest
}: RunResult): RunResult =>
  present({
    ...rest,
    tasks: tasks?.map(({ id, kind, status }) => present({ id, kind, status })),
    error: error && { ...error, message: plainReasons[error.code] ?? error.message },
    denials: denials.map(({ cause, toolName, toolCallId, approvalId }) =>
      present({ cause, message: "The call was not allowed.", toolName, toolCallId, approvalId }),
    ),
    environment: environment && { provider: environment.provider, retained: environment.retained },
  });

/** An event without thinking, tools' arguments and output, `raw` and host paths. What a person must approve stays. */
export const forBrowser = ({ raw: _, ...event }: OpenClawEvent): OpenClawEvent | undefined => {
  if (isTerminal(event)) return { ...event, data: publicResult(event.data) };
  switch (event.type) {
    case "thinking.delta":
    case "tool.call.delta":
      return undefined;
    case "tool.call.started":
      return { ...event, data: present({ ...event.data, args: undefined }) };
    case "tool.call.completed":
      return { ...event, data: { ...event.data, output: "" } };
    case "tool.call.failed":
      return { ...event, data: { ...event.data, error: "The tool failed." } };
    case "approval.requested":
      return {
        ...event,
        data: present({
          ...event.data,
          cwd: undefined,
          paths: undefined,
          folder: undefined,
          workspace: undefined,
        }),
      };
    case "task.updated": {
      const { id, kind, status } = event.data;
      return { ...event, data: present({ id, kind, status }) };
    }
    default:
      return event;
  }
};
