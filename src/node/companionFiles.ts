import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { pluginId } from "../companion/protocol.js";
import { copySandboxLibrary, sandboxLibraryVersion } from "./sandboxLibrary.js";

const manifestName = "openclaw.plugin.json";

/** Where the companion lies in this package. A Gateway loads its TypeScript as it is. */
export const companionSource = (): string =>
  join(dirname(createRequire(import.meta.url).resolve("@openclaw/sdk/package.json")), "src", "companion");

export interface CompanionFiles {
  /** Differs if the code or the tools' names do. */
  readonly digest: string;
  readonly writeTo: (folder: string) => void;
}

/** The companion, with these tools' own names in its manifest. */
export function companionFiles(tools: ReadonlyArray<string>): CompanionFiles {
  const source = companionSource();
  const files = new Map(
    readdirSync(source)
      .sort()
      .map((name) => [name, readFileSync(join(source, name), "utf8")]),
  );
  const digest = createHash("sha256")
    .update(JSON.stringify([[...files], tools, sandboxLibraryVersion()]))
    .digest("hex")
    .slice(0, 12);
  const manifest = JSON.parse(files.get(manifestName) as string);
  files.set(
    manifestName,
    JSON.stringify(
      {
        ...manifest,
        version: `${manifest.version}+${digest}`,
        contracts: { ...manifest.contracts, tools: [...tools, ...manifest.contracts.tools] },
        // This keeps a tool under every `tools.profile`, as the slots are kept.
        toolMetadata: {
          ...Object.fromEntries(tools.map((name) => [name, manifest.toolMetadata.app_1])),
          ...manifest.toolMetadata,
        },
      },
      null,
      2,
    ),
  );
  return {
    digest,
    writeTo: (folder) => {
      mkdirSync(folder, { recursive: true, mode: 0o755 });
      for (const [name, text] of files) writeFileSync(join(folder, name), text, { mode: 0o644 });
      copySandboxLibrary(folder);
    },
  };
}

/** The `plugins` section of a Gateway's configuration. */
export interface PluginSettings {
  readonly enabled?: boolean | null | undefined;
  readonly allow?: ReadonlyArray<string> | null | undefined;
  readonly deny?: ReadonlyArray<string> | null | undefined;
  readonly slots?: { readonly memory?: string | null | undefined } | undefined;
  readonly load?: { readonly paths?: ReadonlyArray<string> | null | undefined } | undefined;
  readonly entries?: Readonly<Record<string, unknown>> | undefined;
}

export const companionEntry = {
  enabled: true,
  hooks: { allowConversationAccess: true, allowPromptInjection: true },
  // `models.generate` names its agent and model. The companion keeps it to the models that the owner allows.
  llm: { allowModelOverride: true, allowAgentIdOverride: true },
};

export const isCompanionFolder = (path: string): boolean =>
  /[\\/]openclaw-sdk[\\/]companion-[0-9a-f]+$|[\\/]sdk[\\/]src[\\/]companion$/.test(path) ||
  path === companionSource();

/** The settings that load the companion from `folder`, and turn no other plugin on or off. */
export const withCompanion = (plugins: PluginSettings, folder: string): PluginSettings => {
  const wereOff = plugins.enabled === false;
  // Switching plugins on would start those in `allow`. Denying them keeps the owner's list as it is.
  const deny = [...(plugins.deny ?? []), ...((wereOff && plugins.allow) || [])].filter(
    (id) => id !== pluginId,
  );
  return {
    ...plugins,
    ...((wereOff || plugins.allow?.length) && { allow: [...new Set([...(plugins.allow ?? []), pluginId])] }),
    ...((plugins.deny || deny.length > 0) && { deny: [...new Set(deny)] }),
    ...(wereOff && { enabled: true, slots: { ...plugins.slots, memory: "none" } }),
    load: {
      ...plugins.load,
      paths: [...(plugins.load?.paths ?? []).filter((path) => !isCompanionFolder(path)), folder],
    },
    entries: { ...plugins.entries, [pluginId]: companionEntry },
  };
};
