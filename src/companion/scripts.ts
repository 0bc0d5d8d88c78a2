// The shell scripts that start a command. Each command has a folder for them, which no sandbox can see.
import { exported, quoted } from "./shellText.js";

/** The only variables of the Gateway that a sandboxed command gets. */
const passedOn = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TERM"];
const loopback = ["localhost", "127.0.0.1", "[::1]"];

const fileIn = (folder: string, name: string): string => quoted(`${folder}/${name}`);

/** The companion tells by this file that the command has started, and when it has ended. */
const announce = (folder: string): string => `echo $$ > ${fileIn(folder, "pid")} || exit 125`;

/** For a command without a sandbox. The Gateway's own shell reads it, and then runs the command. */
export const variablesScript = (folder: string, variables: Readonly<Record<string, string>>): string =>
  [announce(folder), ...exported(variables), `/bin/rm -f ${fileIn(folder, "start")}`, ""].join("\n");

/** The sandbox gets the command's script as an open file, since arguments would show its secrets to the host's users. */
export const launchScript = {
  inside: `IFS= read -r -d '' -u 8 script; exec 8<&-; eval "unset script; $script"`,
  outside: (folder: string, wrapped: string): string =>
    [
      announce(folder),
      `exec 8< ${fileIn(folder, "command")} || exit 125`,
      `/bin/rm -f ${fileIn(folder, "command")} &`,
      `/usr/bin/env -i ${passedOn.map((name) => `\${${name}:+"${name}=$${name}"}`).join(" ")} ${wrapped}`,
      "openclaw_sdk_status=$?",
      `if [ -s ${fileIn(folder, "blocked")} ]; then echo; /bin/cat ${fileIn(folder, "blocked")}; fi`,
      'exit "$openclaw_sdk_status"',
      "",
    ].join("\n"),
};

/** What runs inside the sandbox. Without `hosts`, it has no proxy. */
export function commandScript(
  command: string,
  setUp: ReadonlyArray<string>,
  hosts: ReadonlyArray<string> | undefined,
  variables: Readonly<Record<string, string>>,
): string {
  // The sandbox has a loopback of its own, for servers that a command starts. Only a listed name means the host's.
  const direct = loopback
    .filter((name) => !hosts?.some((host) => host.startsWith(name)))
    .map((name) => name.replace(/[[\]]/g, ""))
    .join(",");
  const proxy: Record<string, string> = hosts
    ? { NO_PROXY: direct, no_proxy: direct, NODE_USE_ENV_PROXY: "1" }
    : {};
  return [...setUp, ...exported({ ...proxy, ...variables }), `eval ${quoted(command)}`].join("\n");
}
