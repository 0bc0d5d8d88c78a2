import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { type ApprovalAnswer, type ApprovalRequest, ApprovalSummary } from "../domain/Approval.js";
import { choice, decodeInput, Name } from "../domain/input.js";

/** Rules for approvals. A rule that denies wins over one that allows. */
export interface ApprovalRules {
  /** Whole commands. `npm test` allows neither `npm test; ls` nor `npm test --watch`, nor itself with a variable set. */
  readonly allowCommands?: ReadonlyArray<string> | undefined;
  readonly denyCommands?: ReadonlyArray<string> | undefined;
  /** Tool names. `exec` stands for every shell command. */
  readonly allowTools?: ReadonlyArray<string> | undefined;
  readonly denyTools?: ReadonlyArray<string> | undefined;
  readonly allowKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
  readonly denyKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
}

const names = Schema.optional(Schema.Array(Name));
const kinds = Schema.optional(Schema.Array(choice(...ApprovalSummary.fields.kind.literals)));

const decodeRules = decodeInput(
  Schema.Struct({
    allowCommands: names,
    denyCommands: names,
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

/** Gives a rule's answer, if one covers the request. Misspelt rules are a fault in the program, and so a defect. */
export const compileRules = (
  policy: ApprovalRules,
): Effect.Effect<(request: ApprovalRequest) => ApprovalAnswer | undefined> =>
  Effect.map(Effect.orDie(decodeRules(policy)), (rules) => {
    const covers = (
      verb: "allow" | "deny",
      { command, toolName, kind }: ApprovalRequest,
    ): boolean | undefined =>
      rules[`${verb}Commands`]?.some(
        (rule) => command !== undefined && evenSpaces(rule) === evenSpaces(command),
      ) ||
      rules[`${verb}Tools`]?.some((rule) => rule.toLowerCase() === toolName?.toLowerCase()) ||
      rules[`${verb}Kinds`]?.includes(kind);
    return (request) => {
      if (covers("deny", request)) return request.deny({ reason: "A rule denies it." });
      // A variable can change what a command does, so no command rule vouches for a request that sets one.
      const asWritten = request.envKeys ? { ...request, command: undefined } : request;
      return covers("allow", asWritten) ? request.approveOnce({ reason: "A rule allows it." }) : undefined;
    };
  });

/** The tools that must reach the handler for the rules to hold. */
export const toolsDeniedBy = ({
  denyTools = [],
  denyCommands = [],
}: ApprovalRules): ReadonlyArray<string> => [
  ...denyTools.map((name) => name.trim().toLowerCase()),
  ...(denyCommands.length > 0 ? ["exec"] : []),
];
