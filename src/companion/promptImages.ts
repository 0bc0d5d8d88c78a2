// The Gateway shows the model any image on its disk whose path stands in a prompt. That is no tool call, so the rules
// for tools never see it, and it reaches the owner's workspace while a run has its session's mode cleared.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Binding } from "./Bindings.js";
import type { Host } from "./Host.js";
import { realPaths } from "./paths.js";
import { isWithin } from "./protocol.js";

const extension = String.raw`\.(?:png|jpe?g|gif|webp|bmp|tiff?|hei[cf])`;
const imagePath = new RegExp(String.raw`(?<![^\s"'\x60()[\]])[~./][^\s"'\x60()[\]]*${extension}`, "gi");
const imageUrl = new RegExp(String.raw`file://[^\s<>"'\x60\]]+${extension}`, "gi");

/** The Gateway takes `~/` for its own home, which `OPENCLAW_HOME` can move, and `~x` for a name in its working folder. */
function pathOf(host: Host, name: string): string {
  if (/^file:/i.test(name)) return fileURLToPath(name);
  if (!name.startsWith("~")) return name;
  return resolve(host.withHome(name.replace(/^~(?=\/)/, () => process.env.OPENCLAW_HOME || "~")));
}

/**
 * The first image that a prompt names, that the Gateway would load, and that lies outside the run's folder. Uploads are
 * left alone: the Gateway names a run's own in its prompt, and nobody can guess the name of another's.
 */
export function foreignImageIn(
  host: Host,
  { folder, workspace }: Binding,
  stateDir: string,
  prompt: string,
): string | undefined {
  const [state = "", ...others] = [stateDir, workspace, join(tmpdir(), "openclaw")].map((root) =>
    host.realPath("/", root),
  );
  const isForeign = (file: string): boolean =>
    [state, ...others].some((root) => isWithin(root, file)) &&
    !isWithin(folder, file) &&
    !isWithin(join(state, "media", "inbound"), file) &&
    existsSync(file);
  return [...new Set([imagePath, imageUrl].flatMap((pattern) => prompt.match(pattern) ?? []))].find(
    (name) => {
      try {
        return realPaths(host, { cwd: folder, mount: undefined }, pathOf(host, name))?.some(isForeign);
      } catch {
        // The Gateway cannot load such an address either.
        return false;
      }
    },
  );
}
