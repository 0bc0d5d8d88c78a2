import { ApprovalHandler, type ApprovalPolicy } from "@openclaw/sdk";
import { Effect } from "effect";
import { approvalRequest } from "../../src/domain/Approval.js";

/** A policy's answer to a shell command. `ask-user` stands for its fallback. */
export const answer = (rules: ApprovalPolicy, command: string, folder = "/work", rest = {}) =>
  Effect.runPromise(
    Effect.flatMap(ApprovalHandler, ({ handle }) =>
      handle(
        approvalRequest({
          id: "a",
          kind: "tool",
          toolName: "exec",
          summary: command,
          command,
          cwd: folder,
          folder,
          workspace: folder,
          risk: "unknown",
          decisions: [],
          reusable: false,
          ...rest,
        }),
      ),
    ).pipe(Effect.provide(ApprovalHandler.policy({ ...rules, fallback: ApprovalHandler.askUser }))),
  );

export const decide = async (...args: Parameters<typeof answer>) => (await answer(...args)).decision;
