// The Gateway takes a picture out of the conversation three turns after it was attached. It does load any picture whose
// path a prompt names, so this names them again.

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Plugin } from "./Plugin.js";
import type { PluginApi, RunEvent } from "./pluginApi.js";

const turnsWithPictures = 3;
/** Each costs tokens in every model call, and providers limit how many one call may have. */
const mostPictures = 20;

/** The stored names of the pictures that the Gateway no longer shows, oldest first. */
function droppedPictures(messages: NonNullable<RunEvent["messages"]>): ReadonlyArray<string> {
  const answered = messages.flatMap((message, at) =>
    message?.role === "user" && messages[at + 1]?.role === "assistant" ? [at] : [],
  );
  return messages
    .slice(0, answered.length > turnsWithPictures ? answered.at(-turnsWithPictures) : 0)
    .flatMap((message) => message?.__openclaw?.media ?? [])
    .flatMap(({ kind, url }) => (kind === "image" && url ? basename(decodeURIComponent(url)) : []));
}

/** A session that has a mode loads only from its own folder, where the Gateway has put a copy of each upload. */
function copyIn(folder: string, name: string): string | undefined {
  const inbound = join(folder, "media", "inbound");
  return (existsSync(inbound) ? readdirSync(inbound) : [])
    .map((staged) => `./media/inbound/${staged}/input-${name}`)
    .find((path) => /^[\w./-]+$/.test(path) && existsSync(join(folder, path)));
}

export function registerEarlierPictures(api: PluginApi, plugin: Plugin): void {
  api.on("before_prompt_build", ({ messages = [] }, { sessionKey }) => {
    const binding = plugin.bindingOfSession(sessionKey);
    if (binding === undefined || binding.sessionKey !== sessionKey) return undefined;
    const names = droppedPictures(messages).slice(-mostPictures);
    if (names.length === 0) return undefined;
    const stored = join(api.runtime.state.resolveStateDir(process.env), "media", "inbound");
    const hasMode = !plugin.host.isCleared(binding.sessionKey);
    const paths = names.map(
      (name) => (hasMode && copyIn(binding.folder, name)) || pathToFileURL(join(stored, name)).href,
    );
    return {
      appendContext: `(Pictures from earlier messages, shown again, oldest first: ${paths.join(" ")} )`,
    };
  });
}
