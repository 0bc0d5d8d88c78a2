import type { Client, Run } from "@openclaw/sdk/promise";

/** A session's label must be unique, so the title is only its first part. */
export const titleOf = (label: string | undefined, key: string) =>
  label?.replace(/ · [^·]*$/, "") ?? key.split(":").at(-1);

/**
 * Names a conversation after its first message. The Gateway masks secrets in a message but not in a label, so the title
 * is taken from the stored message, as soon as there is one, and never from what was typed.
 */
export async function nameConversation(client: Client, run: Run) {
  const key = run.sessionKey;
  for await (const _ of run.events()) {
    const [first] = await client.sessions.messages(key);
    if (first === undefined) continue;
    const title = [...first.text.replace(/\s+/g, " ").trim()].slice(0, 80).join("");
    // The SDK may have noted a worktree's base at the label's end.
    const { label = run.id.slice(-8) } = await client.sessions.resolve(key);
    await client.gateway.call("sessions.patch", { key, label: `${title} · ${label}` });
    return;
  }
}
