import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { type ApprovalRequest, ApprovalSummary } from "../domain/Approval.js";
import { choice, decodeInput, Name } from "../domain/input.js";
import type { Prefix } from "./deniedCommands.js";
import { readShell } from "./shell.js";
import { allowedParts, deniedPart, mayWrite, type RuleVerdict } from "./shellRules.js";

/** Rules for approvals. A rule that denies wins over one that allows. */
export interface ApprovalRules {
  /** Whole commands. `npm test` allows neither `npm test; ls` nor `npm test --watch`, nor itself with a variable set. */
  readonly allowCommands?: ReadonlyArray<string> | undefined;
  readonly denyCommands?: ReadonlyArray<string> | undefined;
  /** The first words of a simple command. A command line is allowed only if every command in it is. */
  readonly allowCommandPrefixes?: ReadonlyArray<string> | undefined;
  readonly denyCommandPrefixes?: ReadonlyArray<string> | undefined;
  /** Allows every command that will run in a sandbox, whatever it says. It allows no other command, and no other tool. */
  readonly allowSandboxed?: boolean | undefined;
  /** Tool names. `exec` stands for every shell command. */
  readonly allowTools?: ReadonlyArray<string> | undefined;
  readonly denyTools?: ReadonlyArray<string> | undefined;
  readonly allowKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
  readonly denyKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
}

const names = Schema.optional(Schema.Array(Name));
const prefixes = Schema.optional(
  Schema.Array(
    Name.pipe(
      Schema.pattern(/^[^"'`$;&|<>*()\\]+$/, { message: () => 'expected plain words, such as "git commit"' }),
    ),
  ),
);
const kinds = Schema.optional(Schema.Array(choice(...ApprovalSummary.fields.kind.literals)));

const decodeRules = decodeInput(
  Schema.Struct({
    allowCommands: names,
    denyCommands: names,
    allowCommandPrefixes: prefixes,
    denyCommandPrefixes: prefixes,
    allowSandboxed: Schema.optional(Schema.Boolean),
    allowTools: names,
    denyTools: names,
    allowKinds: kinds,
    denyKinds: kinds,
    fallback: Schema.optional(
      Schema.Union(Schema.instanceOf(Function), Schema.declare(Layer.isLayer, { identifier: "Layer" })),
    ),
  }),
  "policy",
);

/** Evens out the spaces that a shell ignores. Where quoting could make one matter, it touches none. */
const evenSpaces = (command: string): string =>
  /["'\\`$<]/.test(command) ? command : command.replace(/[ \t]+/g, " ").replace(/^[ \n]+|[ \n]+$/g, "");

const fileWriters: ReadonlySet<string | undefined> = new Set(["write", "edit", "apply_patch"]);
const wordsOf = (prefixes: ReadonlyArray<string> = []): ReadonlyArray<Prefix> =>
  prefixes.map((prefix) => prefix.split(/\s+/));

/** Variables, another host or more privilege change what a command does, so no command rule vouches for it. */
const isAltered = ({ envKeys, args }: ApprovalRequest): boolean =>
  envKeys !== undefined ||
  !!args?.elevated ||
  !!args?.node ||
  !["gateway", "auto", undefined].includes(args?.host as string);

const isOnWindows = ({ cwd = "" }: ApprovalRequest): boolean => /^([a-z]:|\\\\)/i.test(cwd);

/** Gives the rules' verdict on a request. Misspelt rules are a fault in the program, and so a defect. */
export const compileRules = (
  policy: ApprovalRules,
): Effect.Effect<(request: ApprovalRequest) => Effect.Effect<RuleVerdict>> =>
  Effect.map(Effect.orDie(decodeRules(policy)), (rules) => {
    const [allowed, denied] = [wordsOf(rules.allowCommandPrefixes), wordsOf(rules.denyCommandPrefixes)];
    const names = (verb: "allow" | "deny", tool: string | undefined): boolean | undefined =>
      rules[`${verb}Tools`]?.some((rule) => rule.toLowerCase() === tool?.toLowerCase());
    const covers = (
      verb: "allow" | "deny",
      { toolName, kind }: ApprovalRequest,
      command: string | undefined,
    ): boolean | undefined =>
      rules[`${verb}Commands`]?.some(
        (rule) => command !== undefined && evenSpaces(rule) === evenSpaces(command),
      ) ||
      names(verb, toolName) ||
      rules[`${verb}Kinds`]?.includes(kind);

    return Effect.fnUntraced(function* (request): Effect.fn.Return<RuleVerdict> {
      const { command, toolName, paths, summary } = request;
      if (covers("deny", request, command)) return { _tag: "deny", part: summary };
      const reading =
        command !== undefined && allowed.length + denied.length > 0
          ? readShell(yield* Effect.promise(() => import("unbash")), command, isOnWindows(request))
          : undefined;
      const doubt = reading && deniedPart(reading, denied);
      if (doubt?._tag === "deny") return doubt;
      const altered = isAltered(request);
      if (!altered && rules.allowCommands?.some((rule) => evenSpaces(rule) === evenSpaces(command ?? "")))
        return { _tag: "allow" };
      if (doubt) return doubt;
      if (rules.allowSandboxed && request.sandboxed) return { _tag: "allow" };
      if (covers("allow", request, undefined)) return { _tag: "allow" };
      if (reading && allowed.length > 0 && !altered)
        return allowedParts(reading, allowed, request, !names("deny", "write"));
      return fileWriters.has(toolName) && paths?.every((path) => mayWrite(request, path))
        ? { _tag: "allow" }
        : { _tag: "open", part: summary };
    });
  });

/** The tools that must reach the handler for the rules to hold. */
export const toolsDeniedBy = ({
  denyTools = [],
  denyCommands = [],
  denyCommandPrefixes = [],
}: ApprovalRules): ReadonlyArray<string> => [
  ...denyTools.map((name) => name.trim().toLowerCase()),
  ...(denyCommands.length + denyCommandPrefixes.length > 0 ? ["exec"] : []),
];
