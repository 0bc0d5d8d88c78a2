import { PassThrough } from "node:stream";
import { ApprovalHandler, type ApprovalPolicy, type ApprovalSummary } from "@openclaw/sdk";
import { Effect, Fiber, type Layer } from "effect";
import { describe, expect, it, vi } from "vitest";
import { approvalRequest } from "../../src/domain/Approval.js";
import { promptOn } from "../../src/node/terminalPrompt.js";

const request = (command: string | undefined, rest: Partial<ApprovalSummary> = {}) =>
  approvalRequest({
    id: "1",
    kind: "tool",
    toolName: "exec",
    summary: "",
    command,
    risk: "unknown",
    decisions: ["allow-once", "deny"],
    reusable: false,
    ...rest,
  });
const handlerOf = (layer: Layer.Layer<ApprovalHandler>) =>
  Effect.runSync(Effect.provide(ApprovalHandler, layer)).handle;
const decide = (rules: ApprovalPolicy, ...about: Parameters<typeof request>) =>
  Effect.runSync(handlerOf(ApprovalHandler.policy(rules))(request(...about))).decision;

describe("a policy", () => {
  const rules = { allowCommands: [" npm test\r\n", "echo 'a b'"] };
  it.each(["npm test", "  npm \t test\n", "echo 'a b'"])("allows %j", (command) =>
    expect(decide(rules, command)).toBe("allow-once"),
  );

  it.each([
    "npm test; ls",
    "npm test && ls",
    "npm test | sh",
    "npm test\nls",
    "npm\ntest",
    "A=1 npm test",
    "npm test --watch",
    "NPM TEST",
    "echo 'a  b'",
    undefined,
  ])("denies %j", (command) => expect(decide(rules, command)).toBe("deny"));

  it("lets a denial win, and leaves the rest to its fallback", () => {
    const mixed = {
      allowTools: ["EXEC"],
      denyCommands: ["rm -rf ."],
      denyTools: ["pay"],
      fallback: ApprovalHandler.askUser,
    };
    const plugin = (toolName: string) => decide(mixed, undefined, { kind: "plugin", toolName });
    expect([decide(mixed, "ls"), decide(mixed, "rm  -rf ."), plugin("pay"), plugin("mail")]).toEqual([
      "allow-once",
      "deny",
      "deny",
      "ask-user",
    ]);
    expect(decide({ allowKinds: ["plugin"] }, undefined, { kind: "plugin" })).toBe("allow-once");
    expect(() => decide({ allowCommand: ["ls"] } as any, "ls")).toThrow(
      /allowCommand: there is no such option/,
    );
  });
});

describe("the terminal prompt", () => {
  function terminal(isTTY = true) {
    const [input, output] = [Object.assign(new PassThrough(), { isTTY }), new PassThrough()];
    const screen = { text: "" };
    output.on("data", (text) => (screen.text += text));
    const handle = handlerOf(promptOn(input, output));
    return {
      input,
      screen,
      ask: (...about: Parameters<typeof request>) => Effect.runFork(handle(request(...about))),
    };
  }
  const decisionOf = async (fiber: Fiber.Fiber<{ decision: string }, unknown>) =>
    (await Effect.runPromise(Fiber.join(fiber))).decision;

  it("escapes control characters, and takes one request at a time", async () => {
    const { input, screen, ask } = terminal();
    const [first, second] = [ask("ls\u001b[2K\r\u202e\nrm"), ask("second", { reusable: true })];
    await vi.waitUntil(() => screen.text.includes("Allow it?"));
    expect(screen.text).toContain("ls\\u{1b}[2K\\u{d}\\u{202e}\\nrm");
    expect(screen.text).not.toContain("second");
    input.write("always\n");
    input.write(" YES \r\n");
    expect(await decisionOf(first)).toBe("allow-once");
    await vi.waitUntil(() => screen.text.includes("second"));
    input.write("a\n");
    expect(await decisionOf(second)).toBe("allow-always");
  });

  it("denies without a terminal or when it closes, and says when a request has ended", async () => {
    expect(await decisionOf(terminal(false).ask("ls"))).toBe("deny");
    const { input, screen, ask } = terminal();
    const [ended, open] = [ask("ended"), ask("open")];
    await vi.waitUntil(() => screen.text.includes("ended"));
    await Effect.runPromise(Fiber.interrupt(ended));
    await vi.waitUntil(() => /no longer open[\s\S]*open/.test(screen.text));
    input.end();
    expect(await decisionOf(open)).toBe("deny");
  });
});
