import { TestData } from "@openclaw/sdk/testing";
import { expect, it } from "vitest";
import { forBrowser } from "../../src/domain/forBrowser.js";

it("shows a browser nothing of the host, and what a person must approve", () => {
  const call = { toolCallId: "c", toolName: "exec" };
  const host = "/home/host";
  const approval = {
    id: "a",
    approvalId: "a",
    kind: "tool",
    summary: "ls",
    command: "ls",
    cwd: host,
    risk: "unknown",
    decisions: [],
    reusable: false,
  } as const;
  const events = [
    { ...TestData.event("run.started", {}), raw: host },
    TestData.event("thinking.delta", { messageId: "m", delta: host }),
    TestData.event("tool.call.started", { ...call, args: host }),
    TestData.event("tool.call.delta", { ...call, delta: host }),
    TestData.event("tool.call.completed", { ...call, output: host }),
    TestData.event("tool.call.failed", { ...call, error: host }),
    TestData.event("task.updated", { id: "t", status: "failed", title: host, error: host }),
    TestData.event("approval.requested", approval),
    TestData.event(
      "run.failed",
      TestData.result({
        warnings: [host],
        error: { code: "model_error", message: host, retryable: false },
        denials: [{ cause: "refused", message: host, command: host }],
        environment: { provider: "worktree", retained: true, path: host },
      }),
    ),
  ];
  const shown = JSON.stringify(events.map(forBrowser));
  expect(shown).not.toContain(host);
  expect(shown).toContain('"command":"ls"');
});
