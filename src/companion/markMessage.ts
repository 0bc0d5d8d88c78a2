// What the companion makes of a message before the Gateway stores it.
import type { Companion } from "./Companion.js";
import { pluginId, wording } from "./protocol.js";
import { markFieldName, type TextSource, withTextMarks } from "./textMarks.js";

/** What is stored in place of a stranger's message to an app's session. */
export const strangerNotice: string = `Your message could not be sent: ${wording.unbound} (blocked by ${pluginId})`;

/** How the result of a tool is marked in this session, if it is. */
export function sourceOfResult(
  { bindings }: Companion,
  sessionKey: string,
  toolName: string,
): TextSource | undefined {
  const binding = bindings.governing(sessionKey);
  if (typeof binding !== "object" || !binding.keepsText) return undefined;
  return binding.tools?.some(({ shownAs }) => shownAs === toolName) ? "wrote" : "found";
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function markArguments(value: unknown, marksNames: boolean): unknown {
  if (typeof value === "string") return withTextMarks(value, "wrote");
  if (Array.isArray(value)) return value.map((item) => markArguments(item, marksNames));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [
      marksNames && [field].flat(2).some((item) => typeof item === "string") ? markFieldName(name) : name,
      markArguments(field, marksNames),
    ]),
  );
}

/**
 * Reasoning is left as it is: providers sign it, and the transform would not take marks out of it. Nor does it take
 * them out of the names of arguments, where a model could copy one. So names are marked only for the app's own tools,
 * whose arguments the companion cleans.
 */
export function markContent(
  content: unknown,
  source: TextSource,
  isAppTool: (name: string) => boolean = () => false,
): unknown {
  if (typeof content === "string") return withTextMarks(content, source);
  if (!Array.isArray(content)) return content;
  return content.map((block) => {
    if (block?.type === "text") return { ...block, text: markContent(block.text, source) };
    if (block?.type !== "toolCall") return block;
    return { ...block, arguments: markArguments(block.arguments, isAppTool(block.name)) };
  });
}
