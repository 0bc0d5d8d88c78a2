// Codex and Claude CLI have tools of their own. These functions give their calls and results the built-in runtime's form.
import * as Predicate from "effect/Predicate";

export const codexShell = "bash";

const builtInNames: ReadonlyMap<string, string> = new Map([
  [codexShell, "exec"],
  ["Bash", "exec"],
  ["Read", "read"],
  ["Write", "write"],
  ["Edit", "edit"],
  ["WebFetch", "web_fetch"],
  ["WebSearch", "web_search"],
  ["ToolSearch", "tool_search"],
]);

export const builtInName = (name: string): string =>
  builtInNames.get(name) ?? name.replace(/^mcp__openclaw__/, "");

/** Codex shows a command inside the line with which it starts the shell. */
const shellLine = /^\S*sh -l?c (?:'([^']*)'|([\w./-]+))$/;

export const builtInArgs = (name: string, args: unknown): unknown => {
  if (!builtInNames.has(name) || !Predicate.isRecord(args)) return args;
  const { file_path: path, ...rest } = args;
  const [, quoted, bare] = (name === codexShell && shellLine.exec(String(args.command))) || [];
  const command = quoted ?? bare;
  return { ...(path !== undefined && { path }), ...rest, ...(command !== undefined && { command }) };
};

/** Claude CLI gives bare content, prefixes what a hook refused, and takes any exit code but 0 for a failed call. */
export const fromClaudeResult = (
  name: string,
  content: unknown,
  isError: boolean | undefined,
): { readonly content: string; readonly isError: boolean } => {
  const parts: ReadonlyArray<{ readonly text?: string }> = Array.isArray(content)
    ? content
    : [{ text: String(content ?? "") }];
  const text = parts.flatMap((part) => part.text ?? []).join("\n");
  if (!isError) return { content: text, isError: false };
  const [, code, output] = (name === "Bash" && /^Exit code (\d+)\n?(.*)$/s.exec(text)) || [];
  return code === undefined
    ? { content: text.replace(/^PreToolUse:\S+ hook error: /, ""), isError }
    : { content: `${output}\n\n(Command exited with code ${code})`.trimStart(), isError: false };
};
