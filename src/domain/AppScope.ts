import * as Schema from "effect/Schema";

/** What a client may do. The SDK checks these itself: a guard rail, not a security boundary. */
export const AppScope = Schema.Literal(
  "agent.read",
  "agent.run",
  "session.read",
  "session.write",
  "task.read",
  "task.write",
  "approval.respond",
  "tools.invoke",
  "artifacts.read",
  "environment.write",
  "admin",
);
export type AppScope = typeof AppScope.Type;
