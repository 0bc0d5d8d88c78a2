// A tool that runs in the page. Its call is held like one that needs approval, and the page's result is stored as the
// reason of that approval. So the result can arrive at any server, and the one that serves the run's tools reads it.
import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import type { OutputSchema } from "../domain/shape.js";
import { AppTool, ToolFailure } from "../handlers/AppTool.js";
import { callCompanion } from "../resources/companion.js";
import type { ChatSession } from "./conversation.js";
import { ChatNotes } from "./notes.js";

/** The companion keeps a reason of up to 10,000 characters. */
const mostResultChars = 9_000;
const [succeeded, failed] = ["result: ", "error: "];

export interface PageTool {
  readonly name: string;
  readonly description: string;
  /** The JSON Schema of an object. */
  readonly parameters?: object | undefined;
}

/** What a page's tool came to. `callId` is that of the run's events. */
export interface PageResult {
  readonly runId: string;
  readonly callId: string;
  readonly output: string;
  readonly isError: boolean;
}

/** The page checks the arguments itself. */
const unchecked = (parameters: object | undefined): OutputSchema<unknown> => {
  const shape = () => ({ properties: {}, ...parameters, type: "object" });
  const standard = {
    version: 1 as const,
    vendor: "openclaw",
    validate: (value: unknown) => ({ value }),
    jsonSchema: { input: shape, output: shape },
  };
  return { "~standard": standard };
};

export const asAppTool = (
  { core, sessionKey }: ChatSession,
  { name, description, parameters }: PageTool,
): AppTool =>
  AppTool.make({
    name,
    description,
    parameters: unchecked(parameters),
    needsApproval: true,
    idempotent: true,
    execute: Effect.fnUntraced(function* (_, { runId, callId }) {
      const notes = yield* ChatNotes.read(core.engine.site, sessionKey);
      const id = notes.requestOf(runId, callId.slice(runId.length + 1));
      const found = id === undefined ? undefined : yield* callCompanion(core.connection, "approvals", { id });
      const reason = found?.approvals[0]?.ending?.reason ?? "";
      if (reason.startsWith(succeeded)) return reason.slice(succeeded.length) || "Done.";
      const message = reason.startsWith(failed) ? reason.slice(failed.length) : "The page gave no result.";
      return yield* new ToolFailure({ message });
    }),
  });

/** Gives whether the call was still waiting for it. */
export const deliverResult = (
  { core }: ChatSession,
  notes: ChatNotes,
  { runId, callId, output, isError }: PageResult,
): Effect.Effect<boolean, GatewayError> => {
  const id = notes.requestOf(runId, callId);
  if (id === undefined) return Effect.succeed(false);
  const reason =
    output.length > mostResultChars
      ? `${failed}The tool ran, but its result has ${output.length} characters, and the limit is ${mostResultChars}. Ask for less.`
      : (isError ? failed : succeeded) + output;
  return Effect.map(
    callCompanion(core.connection, "decide", { id, allow: true, reason }, "approval.respond"),
    ({ applied }) => applied,
  );
};
