import { exactCopyDigest, withoutAdditions, withoutShellHint } from "../../domain/additions.js";
import { stripMarks } from "../../domain/marks.js";
import { unmask } from "../../domain/masks.js";
import { promptDigest } from "./exactCopy.js";
import { asGatewayReads } from "./prompt.js";

/** The Gateway hides what looks like a chat channel's envelope: a leading tag with a date, its sender, lines of ids. */
const withoutEnvelope = (text: string): ReadonlyArray<string> => {
  const idless = text.replace(/^[ \t]*\[message_id:[^\]\n]*\][ \t\r]*$/gim, "");
  const untagged = idless.replace(/^\s*(?:\[[^\]\n]+\]\s*)/, "");
  return [idless, ...(untagged === idless ? [] : [untagged, untagged.replace(/^[^\n:]{1,120}:\s/, "")])];
};

/** Whether a stored prompt is the one that a caller gives as `input`. */
export const isSamePrompt = (stored: string, input: string): boolean => {
  const digest = exactCopyDigest(stored);
  if (digest === promptDigest(input)) return true;
  const whole = asGatewayReads(stripMarks(withoutShellHint(stored)));
  const wanted = asGatewayReads(stripMarks(input));
  // Under another digest, the note can only be the caller's own words.
  const forms = digest ? [whole] : [whole, withoutAdditions(whole)];
  return forms.some((form) =>
    [wanted, ...withoutEnvelope(wanted)].some((text) => unmask(form, text) !== undefined),
  );
};
