import { execFileSync } from "node:child_process";
import type { Run } from "@openclaw/sdk";
import { Effect } from "effect";
import { type ModelStep, script } from "../rig/scriptedModel.js";
import { exec } from "./runs.js";

export const write = (path: string, content: string): ModelStep => ({
  tool: "write",
  args: { path, content },
});

export const scriptedPrompts = {
  write: (name: string) => script(write(name, "hello\n"), { text: "done" }),
  exec: (command: string) => script(exec(command), { text: "done" }),
  stall: script({ hangMs: 120_000, text: "late" }),
};

export const artifactOf = (run: Run<unknown>, type: string) =>
  Effect.map(run.artifacts.list(), (all) => all.find((artifact) => artifact.type === type)!);

export const bytesOf = (run: Run<unknown>, type: string) =>
  Effect.map(
    Effect.flatMap(artifactOf(run, type), (artifact) => artifact.download()),
    ({ bytes }) => Buffer.from(bytes),
  );

/** The command lines of the processes that mention `text`. */
export const processesWith = (text: string): string[] =>
  execFileSync(
    "sh",
    ["-c", 'for p in /proc/[0-9]*; do tr "\\0\\n" "  " <$p/cmdline; echo; done 2>/dev/null'],
    { encoding: "utf8" },
  )
    .split("\n")
    .filter((line) => line.includes(text));
