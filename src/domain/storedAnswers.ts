// A run that is rebuilt from the Gateway's transcript has no question events, so answers are read from the tool's result.

type Answers = Readonly<Record<string, ReadonlyArray<string>>>;

const parse = (json: string): unknown => {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
};

const dig = (value: unknown, ...names: ReadonlyArray<string>): unknown =>
  names.reduce((inner, name) => (inner as Record<string, unknown> | null | undefined)?.[name], value);

const isAnswers = (value: unknown): value is Answers =>
  typeof value === "object" &&
  value !== null &&
  Object.values(value).every((one) => Array.isArray(one) && one.every((text) => typeof text === "string"));

/**
 * What a person answered, if this call asked a question. `ask_user` gives a summary, a blank line and then JSON, which
 * has no blank line of its own. `tool_call` wraps all of that in more JSON.
 */
export const storedAnswers = (toolName: string, args: unknown, output: string): Answers | undefined => {
  const details =
    toolName === "ask_user"
      ? parse(output.slice(output.lastIndexOf("\n\n") + 1))
      : toolName === "tool_call" && dig(args, "id") === "ask_user"
        ? dig(parse(output), "result", "details")
        : undefined;
  const answers = dig(details, "answers", "answers");
  return isAnswers(answers) ? answers : undefined;
};
