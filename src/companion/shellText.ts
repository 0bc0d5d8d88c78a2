// The shell text with which the companion starts a command.

export const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export const isVariableName = (name: string): boolean => /^[A-Za-z_][A-Za-z0-9_]*$/.test(name);

export const exported = (variables: Readonly<Record<string, string>>): ReadonlyArray<string> =>
  Object.entries(variables).map(([name, value]) => `export ${name}=${quoted(value)}`);

/** Holds the path of the script that starts a command. Secrets are in that script, where no list of processes shows them. */
export const scriptVariable = "OPENCLAW_SDK_START";
const readScript = `. "$${scriptVariable}"`;

/** The script sets variables, and the command follows it. */
export const afterScript = (command: string): string => `${readScript}; ${command}`;

/** The script runs the command. Here it is only a comment, by which the Gateway's list of tasks names it. */
export const insteadOf = (command: string): string =>
  `${readScript} # ${command.slice(0, 1000).replace(/[\s\p{Cc}]+/gu, " ")}`;

/** The command in a task's title, as the model wrote it. */
export const asWritten = (title: string): string =>
  title.startsWith(readScript) ? title.slice(readScript.length).replace(/^(;| #) /, "") : title;
