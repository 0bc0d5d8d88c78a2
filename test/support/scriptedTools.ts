import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { addArtifact } from "../../src/testing/fake/artifacts.js";
import { callAppTool } from "../../src/testing/fake/companion.js";
import { spawn as spawnChild, yieldToChildren } from "../../src/testing/fake/delegation.js";
import { execTool, type Process } from "../../src/testing/fake/guardedTools.js";
import { askUserTool } from "../../src/testing/fake/questions.js";
import type { Attachment } from "../../src/testing/fake/state/records.js";
import type { Session } from "../../src/testing/fake/state/Session.js";
import {
  callHiddenTool,
  callTool,
  type Tool,
  toolError,
  toolResult,
} from "../../src/testing/fake/state/ToolCall.js";
import type { Step } from "../../src/testing/index.js";

/** The Gateway turns a command into a background task after this long. */
const YIELD_MS = 10_000;
const MAX_MEDIA_BYTES = 5 * 1024 * 1024;
const MEDIA_TYPES: Record<string, string> = {
  ".md": "text/markdown",
  ".txt": "text/plain",
  ".json": "application/json",
  ".png": "image/png",
};

/** A file as the Gateway would deliver it, if it would. */
export function mediaAt(path: string): Attachment | undefined {
  const mimeType = MEDIA_TYPES[extname(path)];
  const bytes = mimeType && existsSync(path) && readFileSync(path);
  return bytes && bytes.length <= MAX_MEDIA_BYTES
    ? { name: basename(path), mimeType, bytes, mode: "url" }
    : undefined;
}

const shell =
  (command: string, cwd: string): Process =>
  (report) =>
    Effect.async((resume) => {
      mkdirSync(cwd, { recursive: true });
      const child = spawn("sh", ["-c", command], { cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
      let output = "";
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (text) => {
          output += text;
          report(output);
        });
      }
      child.on("close", (code) => resume(Effect.succeed({ output, exitCode: code ?? 1 })));
      return Effect.ignore(Effect.try(() => process.kill(-child.pid!, "SIGKILL")));
    });

const write =
  (path: string, args: any): Tool =>
  () =>
    Effect.sync(() => {
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, args.content);
      return toolResult(`Successfully wrote ${Buffer.byteLength(args.content)} bytes to ${args.path}`);
    });

const read =
  (path: string): Tool =>
  ({ run }) =>
    Effect.sync(() => {
      if (!existsSync(path)) return toolError("read", `File not found: ${path}.`);
      const image = extname(path) === ".png" && mediaAt(path);
      if (!image) return toolResult(readFileSync(path, "utf8"));
      addArtifact(run, { ...image, name: "image 1", mode: "bytes" }, run.session.rows.length + 1);
      return toolResult(`Read image file [${image.mimeType}]`);
    });

function toolNamed(name: string, args: any, { cwd, permissionMode }: Session): Tool | undefined {
  if (name === "write" && permissionMode !== "read-only") return write(resolve(cwd, args.path), args);
  if (name === "read") return read(resolve(cwd, args.path));
  if (name !== "exec") return undefined;
  const yieldMs = args.background ? 0 : (args.yieldMs ?? YIELD_MS);
  const envKeys = args.env && Object.keys(args.env);
  return execTool({
    wake: args.background ? undefined : {},
    command: args.command,
    process: shell(args.command, cwd),
    envKeys,
    yieldMs,
  });
}

/** A tool call that really acts on the session's folder. */
export const toolStep = (name: string, args: any): Step => ({
  name,
  play: (run) => {
    const binding = run.world.companion?.bindingOf(run.session.key, run.id);
    const appTool = typeof binding === "object" && binding.tools?.find(({ shownAs }) => shownAs === name);
    if (appTool) return callAppTool(run, appTool.name, args);
    if (name === "sessions_yield") return yieldToChildren(run);
    if (args.id === "sessions_spawn") return spawnChild(run, args.args.task);
    if (name !== "tool_call" || args.id !== "ask_user") {
      return callTool(run, name, args, toolNamed(name, args, run.session));
    }
    const { questions, timeoutSeconds = 900 } = args.args;
    return callHiddenTool(run, "ask_user", args.args, askUserTool(questions, timeoutSeconds * 1000));
  },
});
