// The hooks that keep the text of an app's runs exact, and keep strangers' text out of an app's sessions.
import { markContent, sourceOfResult, strangerNotice } from "./markMessage.js";
import type { Plugin } from "./Plugin.js";
import type { PluginApi, StoredMessage } from "./pluginApi.js";
import { placedTextMarks } from "./textMarks.js";

/** The id under which a client sent this message. The Gateway's own messages have no `transport`. */
const sentAs = ({ role, idempotencyKey, provenance, __openclaw }: StoredMessage): string | undefined =>
  role === "user" && __openclaw?.transport && (provenance?.kind ?? "external_user") === "external_user"
    ? /^(.*):user$/s.exec(idempotencyKey ?? "")?.[1]
    : undefined;

export function registerTextHooks(api: PluginApi, plugin: Plugin): void {
  const { companion } = plugin;

  api.on(
    "before_message_write",
    ({ message }, { sessionKey }) => {
      if (sessionKey === undefined || (message.role !== "user" && message.role !== "assistant"))
        return undefined;
      for (const block of Array.isArray(message.content) ? message.content : [])
        if (block?.type === "toolCall") plugin.noteCall(sessionKey, block.id, block.name, block.arguments);
      const id = sentAs(message);
      // The Gateway stores a message before any hook can block its run, and later turns would read it.
      if (id !== undefined && companion.isStranger(sessionKey, id)) {
        return { message: { ...message, content: strangerNotice, excludeFromContext: true } };
      }
      const isAppTool = (name: string): boolean => sourceOfResult(companion, sessionKey, name) === "wrote";
      return companion.keepsText(sessionKey, message.idempotencyKey)
        ? { message: { ...message, content: markContent(message.content, "wrote", isAppTool) } }
        : undefined;
    },
    // The owner's own plugins, which may look for secrets, see the message first and without marks.
    { priority: Number.MIN_SAFE_INTEGER },
  );

  // A tool's result is masked before that hook sees it. Only this middleware comes earlier.
  api.registerAgentToolResultMiddleware(
    ({ toolName, result }, { sessionKey }) => {
      const source = sessionKey && sourceOfResult(companion, sessionKey, toolName);
      return source ? { result: { ...result, content: markContent(result.content, source) } } : undefined;
    },
    { runtimes: ["openclaw"] },
  );

  api.registerTextTransforms({ input: [{ from: placedTextMarks, to: "" }] });
}
