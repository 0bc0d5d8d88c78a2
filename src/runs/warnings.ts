import { countMasks } from "../domain/masks.js";
import { blocksOf, textOf } from "../resources/rows.js";
import type { Plan } from "./start/params.js";
import type { Story } from "./story/Story.js";
import type { Outcome } from "./turn/followTurns.js";

/** What the Gateway changed or left out without failing the run. `plan` is that of a run which this client sent. */
export const warningsOf = (
  { ending, rows, prompt, rewritten }: Outcome,
  plan: Plan | undefined,
  story: Story,
): ReadonlyArray<string> => {
  const warnings = rows
    .flatMap(blocksOf)
    .filter(({ type }) => type === "attachment_error")
    .map(({ attachment }) => `The file ${attachment?.label} could not be delivered (${attachment?.code}).`);
  if (plan && prompt && !plan.copies && countMasks(textOf(prompt)) > countMasks(plan.prompt))
    warnings.push(
      "The Gateway masked part of the prompt before the model saw it. Send that text as an attachment.",
    );
  if ([...story.messages.values()].some(({ masked }) => masked))
    warnings.push(
      "Some text comes from the Gateway's stored copy, and may be masked. Such messages have `masked`.",
    );
  if (rewritten && ending.status === "completed")
    warnings.push(
      "The Gateway stored the answer in other words, or not at all, so a later reading can differ and `usage` can be short.",
    );
  return warnings;
};
