import type { Companion } from "../../../companion/Companion.js";
import { markContent, strangerNotice } from "../../../companion/markMessage.js";
import { withTextMarks } from "../../../companion/textMarks.js";
import type { Message } from "./rows.js";

/** A message as it is after the companion's hook on the writing of messages. */
export function asCompanionStores(
  companion: Companion | undefined,
  sessionKey: string,
  message: Message,
): Message {
  const { role, content, idempotencyKey, provenance, preamble } = message;
  if (companion === undefined || (role !== "user" && role !== "assistant")) return message;
  const id = role === "user" && !provenance ? idempotencyKey?.replace(/:user$/, "") : undefined;
  if (id !== undefined && companion.isStranger(sessionKey, id))
    return { ...message, content: strangerNotice, prompt: "" };
  if (!companion.keepsText(sessionKey, idempotencyKey)) return message;
  return {
    ...message,
    content: markContent(content, "wrote") as Message["content"],
    ...(preamble && { preamble: { ...preamble, text: withTextMarks(preamble.text, "wrote") } }),
  };
}
