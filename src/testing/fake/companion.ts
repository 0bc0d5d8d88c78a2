import * as Effect from "effect/Effect";
import { type MethodName, pluginId, scopeOf, wording } from "../../companion/protocol.js";
import type { Connection } from "./state/Connection.js";
import { resultForModel } from "./state/masking.js";
import { invalid } from "./state/RefusedCall.js";
import type { Run } from "./state/Run.js";
import { callTool, toolError, toolResult } from "./state/ToolCall.js";
import type { World } from "./state/World.js";

export const companionMethods = ({
  companion,
}: World): ReadonlyMap<string, (params: unknown, caller: Connection) => Promise<unknown>> =>
  new Map(
    companion &&
      (Object.keys(scopeOf) as Array<MethodName>).map((name) => [
        `${pluginId}.${name}`,
        async (params: unknown, caller: Connection) => {
          caller.require(scopeOf[name].replace("operator.", ""));
          return companion
            .call(name, params, caller.deviceId ?? "")
            .catch(({ message }) => Promise.reject(invalid(`The companion refused: ${message}.`)));
        },
      ]),
  );

/** Lets a run in, or gives the words with which the Gateway blocks it. */
export function admit({ world, session, id, input, onEnd }: Run): string | undefined {
  const { companion, records } = world;
  const binding = companion?.admit(session.key, id, input.sender === undefined, input.message);
  if (binding) {
    const { instructions, tools, builtInTools } = binding;
    records.setups.push({ runId: id, instructions, tools: tools?.map(({ name }) => name), builtInTools });
    const stored = (): Array<string> =>
      session.rows.flatMap(({ idempotencyKey }) =>
        idempotencyKey ? [String(idempotencyKey).replace(/:user$/, "")] : [],
      );
    onEnd.add(() => companion?.ended(session.key, id, stored()));
  }
  return companion?.bindingOf(session.key, id) === "unbound"
    ? `Your message could not be sent: ${wording.unbound} (blocked by ${pluginId})`
    : undefined;
}

export const callAppTool = (run: Run, name: string, args: object): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { companion, records } = run.world;
    const binding = companion?.bindingOf(run.session.key, run.id);
    const tool = typeof binding === "object" ? binding.tools?.find((one) => one.name === name) : undefined;
    if (!companion || typeof binding !== "object" || !tool) return callTool(run, name, args, undefined);
    return callTool(run, tool.shownAs, args, (call) =>
      Effect.promise((signal) =>
        companion
          .execute(binding, tool, {
            sessionKey: run.session.key,
            toolName: name,
            toolCallId: call.id,
            args: { ...args },
            signal,
          })
          .then(
            (content) => {
              const text = content.map((block) => (block.type === "text" ? block.text : "<image>")).join("");
              records.toolResults.push({ name, text: resultForModel(text, "wrote"), isError: false });
              return toolResult(text);
            },
            ({ message }) => {
              records.toolResults.push({ name, text: message, isError: true });
              return toolError(tool.shownAs, message);
            },
          ),
      ),
    );
  });
