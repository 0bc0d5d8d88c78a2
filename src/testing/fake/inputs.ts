import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import type { Params } from "../../protocol/methods.js";
import type { Input } from "./state/records.js";
import type { World } from "./state/World.js";

/** The pictures of a user's row, which a rewind gives back. */
export const picturesOf = new WeakMap<object, ReadonlyArray<object>>();

/** Writes an input's user row, unless an earlier send of its key did. */
export function storeInput({ session, id, message, prompt, provenance, hidden, attachments }: Input): void {
  session.wakes = hidden === "heartbeat";
  if (hidden) return;
  const idempotencyKey = `${id}:user`;
  if (session.rows.some((row) => row.idempotencyKey === idempotencyKey)) return;
  const row = session.append({ role: "user", content: message, prompt, idempotencyKey, provenance });
  const files = attachments as NonNullable<Params<"chat.send">["attachments"]>;
  picturesOf.set(
    row,
    files.flatMap(({ mimeType = "", content }) =>
      mimeType.startsWith("image/") ? [{ mimeType, data: content }] : [],
    ),
  );
  if (files.length > 0)
    Object.assign(row.__openclaw, {
      media: files.map(({ fileName, mimeType }) => ({ fileName, contentType: mimeType })),
    });
}

/** Fixes what `agent.wait` says of an id, and answers those who wait. */
export function settle(world: World, runId: string, fields: object): void {
  const outcome = { runId, endedAt: world.now(), ...fields };
  world.outcomes.set(runId, outcome);
  for (const waiter of world.waiters.get(runId) ?? []) waiter(outcome);
}

const ATTACHED_CHARS = 60_000;

/** What the model gets of a message's text files, which the Gateway does not mask. */
export const attachedText = (attachments: NonNullable<Params<"chat.send">["attachments"]>): string =>
  attachments
    .filter(({ mimeType }) => mimeType?.startsWith("text/"))
    .map(({ fileName, content }) => {
      const text = Either.getOrElse(Encoding.decodeBase64String(String(content)), () => "");
      return `\n\n<file name="${fileName}">\n${text.trim().slice(0, ATTACHED_CHARS)}\n</file>`;
    })
    .join("");
