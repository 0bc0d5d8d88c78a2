import type { Interface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { ApprovalAnswer, ApprovalRequest, Decision } from "../domain/Approval.js";
import { ApprovalHandler } from "../handlers/handlers.js";

type Keyboard = Readable & { readonly isTTY?: boolean };

/** A command must not be able to move the cursor, hide a part of itself or turn its text around. */
const visible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );

const describe = ({ command, summary, toolName, cwd, envKeys, args, risk }: ApprovalRequest): string =>
  [
    `\nThe agent wants to ${command === undefined ? `use ${visible(toolName ?? "a plugin")}` : "run"}:`,
    `  ${visible(command ?? summary)}`,
    ...(command === undefined && args ? [`  ${visible(JSON.stringify(args))}`] : []),
    ...(cwd === undefined ? [] : [`in ${visible(cwd)}`]),
    ...(envKeys === undefined ? [] : [`with its own values for ${visible(envKeys.join(", "))}`]),
    ...(risk === "unknown" ? [] : [`Risk: ${risk}`]),
    "",
  ].join("\n");

const decisions = new Map<string, Decision>([
  ["y", "allow-once"],
  ["yes", "allow-once"],
  ["a", "allow-always"],
  ["always", "allow-always"],
  ["n", "deny"],
  ["no", "deny"],
  ["", "deny"],
]);

const ask = (request: ApprovalRequest, lines: Interface, output: Writable): Effect.Effect<ApprovalAnswer> =>
  Effect.async((resume) => {
    const always = request.reusable ? ", [a]lways (for this agent, in every session)" : "";
    lines.setPrompt(`Allow it? [y]es${always}, [N]o: `);
    const finish = (answer?: ApprovalAnswer): void => {
      lines.removeAllListeners("line").off("close", onEnd).close();
      if (answer) resume(Effect.succeed(answer));
    };
    const onEnd = (): void => finish(request.deny({ reason: "The terminal was closed." }));
    lines.on("close", onEnd);
    // Readline takes Ctrl-C for itself.
    lines.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
    lines.on("line", (line) => {
      const decision = decisions.get(line.trim().toLowerCase());
      if (decision === undefined || (decision === "allow-always" && !request.reusable)) lines.prompt();
      else finish({ decision, reason: "Answered at the terminal." });
    });
    output.write(describe(request));
    lines.prompt();
    return Effect.sync(() => {
      finish();
      output.write("\nThis request is no longer open.\n");
    });
  });

export const promptOn = (input: Keyboard, output: Writable): Layer.Layer<ApprovalHandler> =>
  Layer.effect(
    ApprovalHandler,
    Effect.map(Effect.makeSemaphore(1), (turn) => ({
      handle: (request) =>
        Effect.promise(() => import("node:readline")).pipe(
          Effect.flatMap(({ createInterface }) =>
            input.isTTY && !input.readableEnded
              ? ask(request, createInterface({ input, output }), output)
              : Effect.succeed(request.deny({ reason: "There is no terminal to ask at." })),
          ),
          turn.withPermits(1),
        ),
    })),
  );

/** Asks at the terminal, one request at a time. Without a terminal, it denies. */
export const terminalPrompt: Layer.Layer<ApprovalHandler> = Layer.suspend(() =>
  promptOn(process.stdin, process.stderr),
);
