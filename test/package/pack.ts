import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    tarball: string;
  }
}

/** Builds and packs once, for all the files that install the package. */
export default function setup(project: TestProject) {
  const folder = mkdtempSync(join(tmpdir(), "openclaw-sdk-pack-"));
  execFileSync("npm", ["pack", "--pack-destination", folder], { stdio: "pipe" });
  project.provide("tarball", join(folder, readdirSync(folder)[0]!));
  return () => rmSync(folder, { recursive: true });
}
