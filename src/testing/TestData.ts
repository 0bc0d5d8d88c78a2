import type { EventData, EventOf, EventType } from "../domain/Event.js";
import type { CompletedRun, RunResult } from "../domain/RunResult.js";
import { formatCursor } from "../events/cursor.js";

const ref = { runId: "run-test", sessionKey: "agent:main:run-test" };
let lastSeq = 0;

const result = (fields: Partial<RunResult> = {}): RunResult => ({
  ...ref,
  status: "completed",
  sideEffects: "none",
  denials: [],
  ...fields,
});

/** Builds values for tests that need no Gateway at all. */
export const TestData: {
  /** An event, with an id later than that of the last one built. */
  event<Type extends EventType>(
    type: Type,
    data: EventData<Type>,
    envelope?: Partial<Omit<EventOf<Type>, "type" | "data">>,
  ): EventOf<Type>;
  /** A result of any status, such as for the `result` of a `RunFailed`. */
  result(fields?: Partial<RunResult>): RunResult;
  /** What `runs.run` gives. `value` is the decoded output, of whatever type the code under test asks for. */
  completed<A = undefined>(
    text: string,
    fields?: Partial<Omit<RunResult, "status" | "output">> & { readonly value?: unknown },
  ): CompletedRun<A>;
} = {
  event: (type, data, envelope) => ({
    version: 1,
    id: formatCursor({ journal: "000000000000", seq: ++lastSeq }),
    ts: 0,
    ...ref,
    ...envelope,
    type,
    data,
  }),
  result,
  completed: <A>(
    text: string,
    { value, ...fields }: Partial<RunResult> & { readonly value?: unknown } = {},
  ) =>
    result({
      ...fields,
      output: { text, value, messages: [{ id: "message", role: "assistant", text }] },
    }) as CompletedRun<A>,
};
