import * as Effect from "effect/Effect";
import type { GatewayError } from "../../domain/errors.js";
import { mark } from "../../domain/marks.js";
import type { ConnectionService } from "../../gateway/Connection.js";

/** What the Gateway acts on wherever it stands in a message. Its other commands count only at the start. */
const anywhere = new Set(
  `t think thinking v verbose trace fast reason reasoning elev elevated exec model queue
   status help commands whoami id skill`.split(/\s+/),
);

/** Commands that `commands.list` leaves out while they are switched off, and that still get a refusal. */
const unlisted = new Set(["bash", "config", "debug", "mcp", "plugin", "plugins", "abort"]);

const stopPhrases = new Set(
  `stop|esc|abort|exit|interrupt|halt|please stop|stop please|stop openclaw|openclaw stop|stop action|stop run
|stop agent|stop the agent|stop current action|stop current run|stop doing anything|stop don't do anything
|stop dont do anything|stop do not do anything|do not do that|detente|deten|detén|pare|arrete|arrête|stopp
|anhalten|aufhören|hoer auf|стоп|остановись|останови|остановить|прекрати|停止|停下来|暂停|やめて|止めて|रुको|توقف`.split(
    /\n?\|/,
  ),
);

/** The Gateway looks for a command past leading `[tags]`, a `Sender: ` label and mentions. */
const lead = /^\s*(?:\[[^\]\n]+\]\s*)*(?:[^\n:]{1,120}:\s+)?(?:@\S+\s+)*$/;
const longestLead = 2000;
const slashWord = /(?<![^\s\]])\/([\p{L}\d][\p{L}\d_-]*)/gu;
const dollarWord = /\$(?=[\w:-]*[a-z])([\w:-]+)/g;

const nameOf = (word: string): string => word.toLowerCase().replace(/:+$/, "").replaceAll("-", "_");
const leads = (text: string, at: number): boolean => at < longestLead && lead.test(text.slice(0, at));

const isStopPhrase = (text: string): boolean =>
  text.length < longestLead &&
  stopPhrases.has(
    text
      .replace(/^\s*(?:\[[^\]\n]+\]\s*)*/, "")
      .replace(/^[^\n:]{1,120}:\s+(?=\S)|@\S+/gm, "")
      .replace(/\\n|\s+/g, " ")
      .replace(/[\p{P}\s]+$/u, "")
      .replace(/[’`]/g, "'")
      .trim()
      .toLowerCase(),
  );

/** The commands and skills of one agent, by `nameOf`. */
export interface Vocabulary {
  readonly commands: ReadonlySet<string>;
  readonly skills: ReadonlySet<string>;
  /** Of models, in lower case. Each is a directive wherever it stands. */
  readonly aliases: ReadonlyArray<string>;
}

/** The Gateway drops these and composes accents before it looks for commands, so they could hide one. */
export const asGatewayReads = (text: string): string =>
  text.normalize("NFC").replace(/(?![\t\n\r\x80-\x9f])\p{Cc}/gu, "");

/** Marks the places where the Gateway would act on the text instead of passing it to the model. */
export const markPrompt = (prompt: string, { commands, skills, aliases }: Vocabulary): string => {
  const text = asGatewayReads(prompt);
  const marked = text
    .replace(slashWord, (match, word: string, at: number) => {
      const name = nameOf(word);
      const endsAt = (length: number): boolean =>
        /^(?:$|[\s:]|\\n)/.test(text.slice(at + length, at + length + 2));
      const alone = endsAt(match.length) && text[at - 1] !== "]";
      const isAlias = aliases.some(
        (alias) =>
          text.slice(at + 1, at + 1 + alias.length).toLowerCase() === alias && endsAt(alias.length + 1),
      );
      const acts = leads(text, at)
        ? anywhere.has(name) || commands.has(name) || unlisted.has(name)
        : alone && (anywhere.has(name) || skills.has(name));
      return acts || isAlias ? mark + match : match;
    })
    .replace(dollarWord, (match, word: string) => (skills.has(nameOf(word)) ? `$${mark}${word}` : match));
  const bang = marked.indexOf("!");
  const safe = bang >= 0 && leads(marked, bang) ? marked.slice(0, bang) + mark + marked.slice(bang) : marked;
  return isStopPhrase(text) ? `${safe}\n${mark}` : safe;
};

/** Asks the Gateway for its commands only when the prompt has a word that could be one. */
export const encodePrompt = (
  connection: ConnectionService,
  agentId: string | undefined,
  prompt: string,
): Effect.Effect<string, GatewayError> =>
  Effect.gen(function* () {
    const text = asGatewayReads(prompt);
    const hasSlash = text.search(slashWord) >= 0;
    const asRunner = { scope: "agent.run" } as const;
    const [{ commands }, { models }] = yield* Effect.all(
      [
        hasSlash || text.search(dollarWord) >= 0
          ? connection.call("commands.list", { agentId, includeArgs: false }, asRunner)
          : Effect.succeed({ commands: [] }),
        hasSlash ? connection.call("models.list", { agentId }, asRunner) : Effect.succeed({ models: [] }),
      ],
      { concurrency: 2 },
    );
    const aliases = models.flatMap(({ alias }) => alias?.trim().toLowerCase() ?? []);
    const namesOf = (entries: typeof commands): ReadonlySet<string> =>
      new Set(
        entries
          .flatMap(({ name, textAliases = [], skillDisplayName = name }) => [
            name,
            skillDisplayName,
            ...textAliases,
          ])
          .map((name) => nameOf(name.replace("/", ""))),
      );
    const skills = commands.filter(({ source }) => source === "skill");
    return markPrompt(prompt, { commands: namesOf(commands), skills: namesOf(skills), aliases });
  });
