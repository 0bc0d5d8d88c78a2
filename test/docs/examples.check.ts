import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { freePort } from "../rig/gateway.js";
import { launch, outputOf, root } from "../support/program.js";
import { eventsOf } from "../support/sse.js";

const printedBy: Record<string, RegExp> = {
  "approval-policy": /may not push\.\ngit push: The policy refused it: a rule denies/,
  artifacts: /haiku\.md \(text\/markdown\): 18 bytes/,
  "ci-job": /^diff --git a\/sum\.js[\s\S]*a \+ b;\n$/,
  delegation: /subagent: completed[\s\S]*exec: completed\nThe build passed/,
  steering: /^Nile, Congo, Niger/,
  errors: /Out of time after: In the beginning/,
  "first-run": /All 12 tests pass/,
  "low-level": /default agent is main/,
  nightly: /^([AB], \d{4}-\d\d-\d\d: Report 1: .*\n){2}$/,
  orders: /Order 1, the kettle, is shipped\. Order 2/,
  pipeline: /^(\[\d\/4\] .*urgency \d\n){4}Total cost: \$0\.000[1-9]/,
  promise: /There is one file\.\nThe run is completed/,
  questions: /Where to\? Staging\nStaging it is/,
  resume: /Resumed to: One, two, three, four, five\.\n/,
  sessions: /Remember the number 7[\s\S]*assistant: It was 7/,
  start: /\[approval\] granted[\s\S]*small Node project[\s\S]*The run completed/,
  streaming: /towards it\.\n\d+ tokens/,
  tasks: /: cancelled/,
  workflow: /Title: Life Between the Tides/,
};
const command = (name: string) => ["node", "--import", "tsx", `examples/${name}.ts`];

it("knows every example", () => {
  // The runner starts a real Gateway, so the live tests run that one.
  const elsewhere = ["backend", "ci-runner", "typed-errors.test"];
  const names = readdirSync(join(root, "examples")).flatMap((file) => /(.*)\.ts$/.exec(file)?.[1] ?? []);
  expect(names.sort()).toEqual([...Object.keys(printedBy), ...elsewhere].sort());
});

it.each(Object.entries(printedBy))("runs %s on the fake", async (name, printed) =>
  expect(await outputOf(command(name))).toMatch(printed),
);

it("runs backend on the fake", async () => {
  const PORT = String(await freePort());
  expect(await launch(command("backend"), { env: { PORT } }).prints(/Listening/)).toBe(true);
  const runs = `http://127.0.0.1:${PORT}/runs`;
  const get = (runId: string, user = "ann") =>
    fetch(`${runs}/${runId}/events`, { headers: { "x-user": user } });
  const post = (path: string, body: object) =>
    fetch(runs + path, {
      method: "POST",
      headers: { "content-type": "application/json", "x-user": "ann" },
      body: JSON.stringify(body),
    });
  expect([(await post("", { input: " " })).status, (await get("run-nobody")).status]).toEqual([400, 404]);

  const { runId } = await (await post("", { input: "List the files" })).json();
  expect((await get(runId, "Ann")).status).toBe(404);
  let last: unknown;
  for await (const { type, data } of eventsOf(await get(runId))) {
    if (type === "approval.requested")
      await post(`/${runId}/approvals/${data.id}`, { decision: "allow-once" });
    last = data;
  }
  expect(last).toMatchObject({ status: "completed", denials: [] });
});
