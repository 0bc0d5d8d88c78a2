import type { Connection } from "./state/Connection.js";
import type { Session } from "./state/Session.js";
import type { World } from "./state/World.js";

/** Each command's names, the main one first. */
const COMMANDS = [
  "help commands tools skill dashboard learn loop status goal diagnostics login openclaw tasks allowlist approve",
  "context btw,side export-session,export export-trajectory,trajectory tts whoami,id session subagents acp agents",
  "steer,tell usage stop restart update activation send reset new name compact think,thinking,t verbose,v trace",
  "fast reasoning,reason elevated,elev exec model models queue",
]
  .flatMap((line) => line.split(" "))
  .map((names) => names.split(","));
const SKILLS = ["weather"];
const NAMES = new Set([...COMMANDS.flat(), ...SKILLS]);

/** Acted on, and removed, even in the middle of a text. */
const DIRECTIVE =
  /(?<!\S)\/(?:(status|help|commands|whoami|id|exec)|(thinking|think|t|verbose|v|trace|fast|reasoning|reason|elevated|elev|model|queue)(?:(?::\s*|\s+)([\w/.-]+))?)(?![^\s:])/gi;

/** Some of the Gateway's phrases, which it also knows in other languages. */
const STOP_PHRASE =
  /^(?:\/stop|esc|abort|exit|interrupt|halt|stopp|(?:please |openclaw )?stop|stop (?:please|openclaw|(?:current )?(?:action|run)|(?:the )?agent|doing anything)|do not do that)$/;

/** The Gateway takes what precedes a command for a sender's name or a channel's envelope. */
const withoutEnvelope = (text: string): string => text.replace(/^(?:\[[^\]]*\]\s*)+/, "");

/** The lookbehind tries each run of punctuation once, and not again from each of its characters. */
const TRAILING_PUNCTUATION = /(?<![\s.!?…,;:'")\]}])[\s.!?…,;:'")\]}]+$/;

export const isStopPhrase = (message: string): boolean =>
  STOP_PHRASE.test(message.toLowerCase().replace(TRAILING_PUNCTUATION, "").replace(/\s+/g, " "));

/** Such as "Note: stop". It is accepted like any message, and then stops the session's work. */
export const hidesStopPhrase = (message: string): boolean =>
  isStopPhrase(withoutEnvelope(message).replace(/^[\w ()-]+:\s*/, ""));

/** Acts on the commands in a message. Gives what is left for the model, or the Gateway's own answer. */
export function interpret(
  world: World,
  session: Session,
  message: string,
  sender: Connection,
): { readonly prompt: string } | { readonly answer: string } {
  if (hidesStopPhrase(message)) return { answer: "⚙️ Agent was aborted." };
  const leading = /^\/([\w-]+)(?![^\s:])/.exec(withoutEnvelope(message))?.[1]?.toLowerCase();
  if (leading === "new" || leading === "reset") {
    if (!sender.may("admin")) return { answer: `/${leading} needs operator.admin.` };
    session.rows = [];
    session.id = world.newId();
    return { answer: "New session started." };
  }
  const notices: Array<string> = [];
  const rest = message.replace(DIRECTIVE, (whole: string, _, setting?: string, value?: string) => {
    const name = setting?.toLowerCase();
    if (value && name === "model")
      session.model = value.includes("/") ? value : session.model.replace(/\/.*/, `/${value}`);
    if (value && (name === "think" || name === "thinking" || name === "t")) session.thinkingLevel = value;
    notices.push(`Applied ${whole}.`);
    return "";
  });
  if (notices.length > 0 && !rest.trim()) return { answer: notices.join(" ") };
  if (notices.length === 0 && leading && NAMES.has(leading)) return { answer: `Applied /${leading}.` };
  const skills = SKILLS.filter((skill) => new RegExp(`\\$${skill}\\b`).test(rest));
  return { prompt: [...skills.map((skill) => `Use the skill "${skill}".`), rest.trim()].join("\n") };
}

const entry = (source: string) => (names: ReadonlyArray<string>) => ({
  name: names[0],
  nativeName: names[0],
  textAliases: names.map((name) => `/${name}`),
  description: `The ${names[0]} command.`,
  source,
  scope: "both",
  acceptsArgs: true,
});

export const listCommands = (): object => ({
  commands: [...COMMANDS.map(entry("native")), ...SKILLS.map((skill) => entry("skill")([skill]))],
});
