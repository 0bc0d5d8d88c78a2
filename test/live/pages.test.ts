// The programs of the README and the task pages, as printed, on each kind of Gateway that their page claims.
// firstProgram.test.ts and test/package run the README's other two, and test/docs that of the page on testing.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { fetchCalls, hexScript, teach } from "../rig/scriptedModel.js";
import { blocksOf, projectWith } from "../support/docPages.js";
import { unique } from "../support/namespaces.js";
import { applied, newRepo } from "../support/repo.js";
import { exec } from "../support/runs.js";
import { sharedGateway } from "../support/target.js";

it("knows every program of those pages", () => {
  const pages = ["README.md", "docs/pipelines.md", "docs/coding-jobs.md", "docs/chat.md"];
  expect(pages.map((page) => blocksOf(page).length)).toEqual([3, 2, 1, 2]);
});

it("gives the agent the README's tool with the companion, and is refused without it", async () => {
  const { run } = projectWith({
    "page.mts": blocksOf("README.md")[1]!,
    "main.mts": `
      import { ApprovalHandler } from "@openclaw/sdk";
      import { NodeOpenClaw } from "@openclaw/sdk/node";
      import { Effect } from "effect";
      import { answer } from "./page.mjs";
      const asked = answer(process.argv[2], process.argv[3]).pipe(
        Effect.match({ onSuccess: ({ output }) => output.text, onFailure: (error) => String(error) }),
        Effect.provide([ApprovalHandler.denyAll, NodeOpenClaw.layerConfig]),
      );
      console.log(await Effect.runPromise(asked));`,
  });
  const gateway = await sharedGateway("companion");
  const [user, mark] = [unique("user"), unique("order")];
  await run(gateway, user, mark);
  // The model knows the tool by the name that it is offered under.
  const [{ tools }] = (await fetchCalls(gateway.modelBaseUrl, mark)) as [any];
  const { name } = tools.find(({ description }: any) => description.includes("Finds an order by its number"));
  const input = hexScript({ tool: name, args: { id: 7 } }, { echoTool: true });
  expect(JSON.parse((await run(gateway, user, input)).stdout)).toEqual({ id: 7, status: "shipped" });
  expect((await run(await sharedGateway("open"), user, input)).stdout).toMatch(
    /^Unsupported.*openclaw-sdk setup/,
  );
});

it("keeps a command in the README's sandbox", async () => {
  const { cwd, run } = projectWith({
    "page.mts": blocksOf("README.md")[2]!,
    "main.mts": `
      import { NodeOpenClaw } from "@openclaw/sdk/node";
      import { Effect } from "effect";
      import { tryOut } from "./page.mjs";
      const { output } = await Effect.runPromise(Effect.provide(tryOut(process.argv[2]), NodeOpenClaw.layerConfig));
      console.log(output.text);`,
  });
  const command = `echo inside >note; cat note ${cwd}/page.mts; touch ${cwd}/escaped`;
  const input = hexScript({ tool: "exec", args: { command, yieldMs: 60_000 } }, { echoTool: true });
  const { stdout } = await run(await sharedGateway("companion"), input);
  expect(stdout).toMatch(/^inside$/m);
  expect(stdout).not.toContain("allowSandboxed");
  expect(existsSync(join(cwd, "escaped"))).toBe(false);
});

it.each([
  ["Classify", "companion", 0],
  ["Triage", "open", 1],
  ["Triage", "companion", 1],
] as const)("runs the pipeline, and then resumes it for free: %s, %s", async (verb, kind, block) => {
  const gateway = await sharedGateway(kind);
  const { modelBaseUrl } = gateway;
  await teach(modelBaseUrl, "ticket: Saving loses my data", { text: '{"kind":"bug"}' });
  await teach(
    modelBaseUrl,
    "ticket: Please add a dark theme",
    { text: "A wish." },
    { text: '{"kind":"feature"}' },
  );
  const { run } = projectWith({ "main.mts": blocksOf("docs/pipelines.md")[block]! });
  for (const _ of ["first", "again"]) {
    const { code, stdout } = await run(gateway);
    expect([code, stdout.trim().split("\n").sort()]).toEqual([
      0,
      ["Please add a dark theme: feature", "Saving loses my data: bug"],
    ]);
    expect(await fetchCalls(modelBaseUrl, `${verb} this ticket`)).toHaveLength(3);
  }
});

it("runs the coding job with the companion, and saves a patch that mends the repository", async () => {
  const gateway = await sharedGateway("companion");
  const fixed = "exports.sum = (a, b) => a + b;\n";
  const repo = newRepo(gateway.workspace, {
    "package.json": '{"scripts":{"test":"node test.js"}}',
    "sum.js": "exports.sum = (a, b) => a - b;\n",
    "test.js": 'console.log("1 + 2 is", require("./sum").sum(1, 2));',
  });
  const check = { tool: "exec", args: { command: "npm test 2>&1 | tail", yieldMs: 60_000 } };
  const outside = join(gateway.workspace, unique("forbidden"));
  const prompt = "Make `npm test` pass";
  const write = { tool: "write", args: { path: "sum.js", content: fixed } };
  await teach(
    gateway.modelBaseUrl,
    prompt,
    check,
    exec(`touch ${outside}; git ls-remote http://unlisted.test/`),
    write,
    check,
    {
      text: "Mended.",
    },
  );
  const { cwd, run } = projectWith({ "main.mts": blocksOf("docs/coding-jobs.md")[0]! });

  expect(await run(gateway, repo)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Mended\.[\s\S]*touch /),
  });
  const { results } = (await fetchCalls(gateway.modelBaseUrl, prompt)).at(-1)!;
  expect([results[0], results[3]]).toEqual([
    expect.stringContaining("1 + 2 is -1"),
    expect.stringContaining("1 + 2 is 3"),
  ]);
  const mended = applied(repo, readFileSync(join(cwd, "out/changes.patch")));
  expect([readFileSync(join(mended, "sum.js"), "utf8"), existsSync(outside)]).toEqual([fixed, false]);
});

// The page's second block is a part of a web page, which assistant.test.ts runs in a browser.
it("serves the chat with the companion, and keeps two users apart", async () => {
  const gateway = await sharedGateway("companion");
  const { run } = projectWith({
    "page.mts": blocksOf("docs/chat.md")[0]!,
    "main.mts": `
      import { oc, respond, messages as stored } from "./page.mjs";
      const [ann, bob, ...texts] = process.argv.slice(2);
      const streams = [];
      for (const [at, user] of [ann, ann, bob].entries()) {
        const messages = [{ id: String(at), role: "user", parts: [{ type: "text", text: texts[at] }] }];
        const init = { method: "POST", headers: { "content-type": "application/json" } };
        const request = new Request("http://app.test/api/chat", { ...init, body: JSON.stringify({ messages }) });
        streams.push(await (await respond(request, user)).text());
      }
      const said = (await (await stored(ann)).json()).flatMap(({ parts }) => parts.flatMap(({ text }) => text ?? []));
      console.log(JSON.stringify({ streams, said }));
      await oc.close();`,
  });
  const [first, second, other] = [unique("first"), unique("second"), unique("other")];
  await teach(gateway.modelBaseUrl, second, { text: "Hello again." });
  const { stdout, stderr } = await run(gateway, unique("ann"), unique("bob"), first, second, other);

  expect(stderr).toBe("");
  const { streams, said } = JSON.parse(stdout);
  expect(streams[1]).toMatch(/"type":"text-delta".*"delta":"Hello/);
  expect(said).toEqual([first, "ok", second, "Hello again."]);
  const promptWith = async (mark: string) => (await fetchCalls(gateway.modelBaseUrl, mark))[0]!.prompt;
  expect(await promptWith(second)).toContain(first);
  expect(await promptWith(other)).not.toContain(first);
});
