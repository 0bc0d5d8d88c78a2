import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import ts from "typescript";
import { describe, expect, inject, it } from "vitest";
import { launch, outputOf, root } from "../support/program.js";
import { git } from "../support/repo.js";
import { startScriptedFake } from "../support/scriptedFake.js";
import { tempDir } from "../support/tempDir.js";
import { firstProgramIn, install, manifest, newApp, pinned } from "./apps.js";

/** Each entry point, and the peers that it needs besides `effect`. */
const entryPoints: Record<string, string[]> = {
  "": [],
  node: [],
  promise: [],
  testing: [],
  http: ["@effect/platform"],
  react: ["react"],
  sql: ["@effect/sql"],
  workflow: ["@effect/workflow", "@effect/cluster"],
  "schema-compat": ["@effect/schema"],
  "effect-ai": ["@effect/ai"],
  "ai-sdk": [],
  "ag-ui": [],
};

const tarball = inject("tarball");

/** The tracked files as they stand, in a repository of their own. */
function gitUrl(): string {
  const repo = tempDir();
  for (const file of git(root, "ls-files", "-z").split("\0"))
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repo, file));
  git(repo, "init", "--quiet");
  git(repo, "add", "--all");
  git(repo, "commit", "--quiet", "--message", "Copy");
  return `git+file://${repo}`;
}

it.each([
  ["the tarball", () => tarball],
  ["a git URL", gitUrl],
])(
  "runs and type-checks the README's program, installed from %s",
  async (_, source) => {
    const cwd = newApp();
    await install(
      cwd,
      source(),
      ...pinned("effect", "@effect/platform", "@effect/platform-node", "tsx", "typescript", "@types/node"),
    );
    const program = firstProgramIn("README.md");
    writeFileSync(join(cwd, "first.mts"), program);
    writeFileSync(join(cwd, "no-handler.mts"), program.replace(/.*ApprovalHandler\.policy.*\n/, ""));

    const { url, token } = await startScriptedFake();
    expect(
      await outputOf(["npx", "tsx", "first.mts"], {
        cwd,
        env: { OPENCLAW_GATEWAY_URL: url, OPENCLAW_GATEWAY_TOKEN: token },
      }),
    ).toBe("ok\n");
    const check = [
      "npx",
      "tsc",
      "--noEmit",
      "--strict",
      "--skipLibCheck",
      "--module",
      "nodenext",
      "first.mts",
      "no-handler.mts",
    ];
    const { stdout } = await launch(check, { cwd }).ended;
    expect(stdout.match(/^\S+(?=\()/gm)).toEqual(["no-handler.mts"]);
    expect(stdout).toContain("ApprovalHandler");
  },
  900_000,
);

it("loads each entry point with only its own peers", async () => {
  expect(
    Object.keys(manifest.exports)
      .filter((path) => !path.endsWith(".json"))
      .sort(),
  ).toEqual(
    Object.keys(entryPoints)
      .map((name) => (name ? `./${name}` : "."))
      .sort(),
  );
  const cwd = newApp();
  await install(cwd, tarball, ...pinned("effect"));
  const load = (name: string, from = cwd) =>
    outputOf(["node", "--input-type=module", "-e", `await import("${join("@openclaw/sdk", name)}")`], {
      cwd: from,
    });
  for (const [name, peers] of Object.entries(entryPoints)) {
    if (peers.length === 0) await load(name);
    else {
      await expect(load(name)).rejects.toThrow(/Cannot find package/);
      const own = newApp();
      await install(own, tarball, ...pinned("effect", ...peers));
      await load(name, own);
    }
  }
});

it("renders the hooks on React 18 too", async () => {
  const cwd = newApp();
  await install(cwd, tarball, ...pinned("effect", "happy-dom"), "react@18", "react-dom@18");
  cpSync(join(root, "test/package/react18.mjs"), join(cwd, "app.mjs"));
  expect(await outputOf(["node", "app.mjs"], { cwd })).toMatch(/^18\.\S+ completed ok 1\n$/);
});

it("passes publint and attw", async () => {
  await outputOf(["npx", "publint", "run", tarball, "--strict"]);
  await outputOf(["npx", "attw", tarball]);
});

const exportedSomewhere = () => {
  const files = Object.keys(entryPoints).map((name) => join(root, "dist", name, "index.d.ts"));
  const program = ts.createProgram(files, { module: ts.ModuleKind.NodeNext, skipLibCheck: true });
  const checker = program.getTypeChecker();
  const exportsOf = (file: string) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);
  return new Set(files.flatMap(exportsOf).map(({ name }) => name));
};

/** What public types are computed from. No signature asks a caller for one. */
const helpers = [
  "dataByType",
  "envelope",
  "statuses",
  "Promised",
  "Settled",
  "Covered",
  "GenericCalls",
  "Namespaces",
  "StartRun",
  "RunToEnd",
  "DurableJournalService",
  "Narrate",
  "MethodTypes",
];

/** The options of single calls. A user writes them in place, and never receives one, so they are not exported. */
const callOptions = [
  "AgentSettings",
  "AnswerOptions",
  "AppToolOptions",
  "ArtifactQuery",
  "AttachOptions",
  "BudgetLimits",
  "CancelTaskOptions",
  "CompactOptions",
  "CursorOptions",
  "DeleteEnvironmentOptions",
  "DirectoryOptions",
  "DownloadOptions",
  "EnvironmentParams",
  "EventsOptions",
  "ForkOptions",
  "GatewayCallOptions",
  "HistoryOptions",
  "InvokeOptions",
  "ListedStatus",
  "ModelQuery",
  "NodeOptions",
  "ReconnectSchedule",
  "RequestFilter",
  "Retain",
  "Retention",
  "RunFilter",
  "RunToolOptions",
  "SessionFilter",
  "SessionQuery",
  "TaskFilter",
  "ToolQuery",
  "WaitOptions",
  "WorktreeOptions",
];

/** Without the generated types, and without what another entry point's report has. */
const ownPart = (report: string, entry: string) =>
  report
    .split(/^(?=\/\/ @public|```$)/m)
    .filter((block, at) => {
      const hidden = at > 0 && /^(?:const|type|interface|class|function) (\w+)/m.exec(block)?.[1];
      if (!hidden || /^export /m.test(block)) return true;
      if (hidden.endsWith("_base")) return report.includes(`export class ${hidden.slice(0, -5)} `);
      if (callOptions.includes(hidden)) return entry === "";
      return hidden !== "MethodTypes" && helpers.includes(hidden) && ["", "promise", "sql"].includes(entry);
    })
    .join("");

// After a change that is meant, `npm run api:update` rewrites the reports.
describe("the API report", () => {
  it.each(Object.keys(entryPoints))("of /%s is as it was reviewed, with no `any`", async (name) => {
    const [reportFolder, file] = [tempDir(), name || "index"];
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: join(root, "package.json"),
      configObject: {
        projectFolder: root,
        mainEntryPointFilePath: join(root, "dist", name, "index.d.ts"),
        newlineKind: "lf",
        compiler: {
          overrideTsconfig: {
            compilerOptions: {
              module: "nodenext",
              strict: true,
              skipLibCheck: true,
              lib: ["esnext", "dom"],
              types: ["node"],
            },
            files: [join(root, "dist", name, "index.d.ts")],
          },
        },
        apiReport: {
          enabled: true,
          reportFolder,
          reportTempFolder: reportFolder,
          reportFileName: file,
          includeForgottenExports: true,
        },
        messages: {
          extractorMessageReporting: {
            "ae-forgotten-export": { logLevel: "warning" as never, addToApiReportFile: false },
          },
        },
      },
    });
    const forgotten: string[] = [];
    const { errorCount } = Extractor.invoke(config, {
      localBuild: true,
      messageCallback: (message) => {
        message.handled = true;
        const symbol = message.messageId === "ae-forgotten-export" && /"(\w+)"/.exec(message.text)?.[1];
        if (symbol && !/_base(_\d+)?$/.test(symbol) && !message.sourceFilePath?.includes("generated"))
          forgotten.push(symbol);
      },
    });
    const report = readFileSync(join(reportFolder, `${file}.api.md`), "utf8");
    expect([errorCount, report.match(/.*\bany\b.*/g)]).toEqual([0, null]);
    // Another entry point may be the one that exports it.
    const known = new Set([...exportedSomewhere(), ...helpers, ...callOptions]);
    expect(forgotten.filter((symbol) => !known.has(symbol.replace(/_\d+$/, "")))).toEqual([]);
    await expect(ownPart(report, name)).toMatchFileSnapshot(join(root, "test/package/api", `${file}.api.md`));
  });
});
