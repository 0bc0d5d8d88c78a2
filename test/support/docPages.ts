import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launch, root } from "./program.js";
import { tempDir } from "./tempDir.js";

/** The TypeScript blocks of a page, as printed. */
export const blocksOf = (page: string): string[] =>
  [...readFileSync(join(root, page), "utf8").matchAll(/^```ts\n([\s\S]*?)^```$/gm)].map(([, code]) => code!);

/** A reader's project with these files, in which `@openclaw/sdk` is this repository's source. */
export function projectWith(files: Record<string, string>) {
  const cwd = tempDir();
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const XDG_STATE_HOME = tempDir();
  /** Runs `main.mts` to its end. */
  const run = ({ url, token }: { url: string; token: string }, ...args: string[]) =>
    launch(["node", "--import", "tsx", "main.mts", ...args], {
      cwd,
      env: {
        OPENCLAW_GATEWAY_URL: url,
        OPENCLAW_GATEWAY_TOKEN: token,
        TSX_TSCONFIG_PATH: join(root, "tsconfig.json"),
        XDG_STATE_HOME,
      },
    }).ended;
  return { cwd, run };
}
