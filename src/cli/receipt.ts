import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pluginId } from "../companion/protocol.js";
import type { PluginSettings } from "../node/companionFiles.js";
import type { ConfigPath } from "./config/ConfigFiles.js";
import type { MadeChange } from "./config/changes.js";

/** What `setup` keeps for its next run and for `--remove`. */
export interface Receipt {
  readonly version: 2;
  readonly tools: ReadonlyArray<string>;
  /** Its changes to the owner's settings, oldest first. */
  readonly changes: ReadonlyArray<MadeChange>;
  /** The objects and lists that it added to hold them, outermost first. */
  readonly created: ReadonlyArray<ConfigPath>;
}

interface ReceiptV1 {
  readonly version: 1;
  readonly tools: ReadonlyArray<string>;
  /** The settings from before, if all plugins were off. */
  readonly whenOff?: PluginSettings | undefined;
}

const fromV1 = ({ tools, whenOff }: ReceiptV1): Receipt => {
  const memory = whenOff?.slots?.memory;
  return {
    version: 2,
    tools,
    changes: whenOff
      ? [
          { path: ["plugins", "enabled"], set: true, before: "false" },
          {
            path: ["plugins", "slots", "memory"],
            set: "none",
            before: memory ? JSON.stringify(memory) : undefined,
          },
          ...(whenOff.allow ?? []).map((drop) => ({ path: ["plugins", "allow"], drop })),
        ]
      : [],
    created: ["", ".load", ".load.paths", ".entries", ".slots", ".allow"].map((rest) =>
      `plugins${rest}`.split("."),
    ),
  };
};

export const receiptFile = (folder: string): string => join(folder, "setup.json");

export const readReceipt = (folder: string): Receipt => {
  const file = receiptFile(folder);
  if (!existsSync(file)) return { version: 2, tools: [], changes: [], created: [] };
  try {
    const receipt: Receipt | ReceiptV1 = JSON.parse(readFileSync(file, "utf8"));
    if (receipt.version === 1) return fromV1(receipt);
    if (receipt.version === 2) return receipt;
  } catch (error) {
    throw new Error(`Cannot read ${file}, where setup lists its changes: ${(error as Error).message}`);
  }
  throw new Error(`${file} was written by a newer ${pluginId}. Upgrade this package, and run this again.`);
};

export const writeReceipt = (folder: string, receipt: Receipt): void => {
  const file = receiptFile(folder);
  writeFileSync(`${file}.new`, JSON.stringify(receipt), { flush: true });
  renameSync(`${file}.new`, file);
};
