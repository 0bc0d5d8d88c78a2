import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type ApprovalAnswer, type ApprovalRequest, ApprovalSummary } from "../domain/Approval.js";
import { decodeInput, Name } from "../domain/input.js";

/** Rules for approvals. A rule that denies wins over one that allows. */
export interface ApprovalPolicy<E = never, R = never> {
  /** Whole commands. `npm test` allows neither `npm test; ls` nor `CI=1 npm test` nor `npm test --watch`. */
  readonly allowCommands?: ReadonlyArray<string> | undefined;
  readonly denyCommands?: ReadonlyArray<string> | undefined;
  /** Tool names. `exec` stands for every shell command. */
  readonly allowTools?: ReadonlyArray<string> | undefined;
  readonly denyTools?: ReadonlyArray<string> | undefined;
  readonly allowKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
  readonly denyKinds?: ReadonlyArray<ApprovalRequest["kind"]> | undefined;
  /** Decides what no rule covers. The default denies it. */
  readonly fallback?: ((request: ApprovalRequest) => Effect.Effect<ApprovalAnswer, E, R>) | undefined;
}

const names = Schema.optional(Schema.Array(Name));
const kinds = Schema.optional(Schema.Array(ApprovalSummary.fields.kind));

const decodeRules = decodeInput(
  Schema.Struct({
    allowCommands: names,
    denyCommands: names,
    allowTools: names,
    denyTools: names,
    allowKinds: kinds,
    denyKinds: kinds,
    fallback: Schema.optional(Schema.instanceOf(Function)),
  }),
  "policy",
);

/** Evens out the spaces that a shell ignores. Where quoting could make one matter, it touches none. */
const evenSpaces = (command: string): string =>
  /["'\\`$<]/.test(command) ? command : command.replace(/[ \t]+/g, " ").replace(/^[ \n]+|[ \n]+$/g, "");

/** Misspelt rules are a fault in the program, and are thrown at once instead of being ignored. */
export const decideByPolicy = <E, R>(
  policy: ApprovalPolicy<E, R>,
): ((request: ApprovalRequest) => Effect.Effect<ApprovalAnswer, E, R>) => {
  const rules = Effect.runSync(Effect.either(decodeRules(policy)));
  if (rules._tag === "Left") throw rules.left;
  const covers = (
    verb: "allow" | "deny",
    { command, toolName, kind }: ApprovalRequest,
  ): boolean | undefined =>
    rules.right[`${verb}Commands`]?.some(
      (rule) => command !== undefined && evenSpaces(rule) === evenSpaces(command),
    ) ||
    rules.right[`${verb}Tools`]?.some((rule) => rule.toLowerCase() === toolName?.toLowerCase()) ||
    rules.right[`${verb}Kinds`]?.includes(kind);
  return (request) => {
    if (covers("deny", request)) return Effect.succeed(request.deny({ reason: "A rule denies it." }));
    if (covers("allow", request)) return Effect.succeed(request.approveOnce({ reason: "A rule allows it." }));
    return policy.fallback?.(request) ?? Effect.succeed(request.deny({ reason: "No rule allows it." }));
  };
};
