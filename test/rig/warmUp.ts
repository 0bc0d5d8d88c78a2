import { openWire } from "./wire.js";

/**
 * Makes a Gateway's first run, which takes seconds. On a busy machine it can fail with
 * `StateDatabaseCoordinatorContentionError`, so it gets three tries.
 */
export async function warmUp({ url, token }: { url: string; token: string }): Promise<void> {
  const wire = await openWire({ url, token });
  let outcome: { status?: string } = {};
  for (let tries = 0; tries < 3 && outcome.status !== "ok"; tries++) {
    const runId = crypto.randomUUID();
    await wire.ok("chat.send", {
      sessionKey: `agent:main:${runId}`,
      idempotencyKey: runId,
      message: "hello",
    });
    outcome = await wire.ok("agent.wait", { runId, timeoutMs: 110_000 });
  }
  wire.close();
  if (outcome.status !== "ok") throw new Error(`The Gateway's first runs failed: ${JSON.stringify(outcome)}`);
}
