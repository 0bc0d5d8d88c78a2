import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import ts from "typescript";
import { expect, it } from "vitest";

/** From the ground up: a file imports only from its own floor and those before it. Entry points stand above all. */
const floors = [
  "companion",
  "domain",
  "protocol",
  "gateway",
  "resources",
  "confinement",
  "sessions",
  "events",
  "handlers",
  "attachments",
  "runs",
  "generation",
  "environments",
  "Core.ts",
  "services",
  "OpenClaw.ts",
];
const floorOf = (file: string) => {
  const floor = floors.indexOf(file.split("/")[0]!);
  return floor < 0 ? floors.length : floor;
};

const root = new URL("../src/", import.meta.url);
const imports = new Map(
  readdirSync(root, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => [
      file,
      ts
        .preProcessFile(readFileSync(new URL(file, root), "utf8"))
        .importedFiles.map(({ fileName }) =>
          fileName.startsWith(".")
            ? posix.join(posix.dirname(file), fileName).replace(/\.js$/, ".ts")
            : fileName,
        ),
    ]),
);
const edges = [...imports].flatMap(([file, targets]) => targets.map((target) => [file, target] as const));

it("has imports that point down", () => {
  expect(edges.filter(([file, target]) => imports.has(target) && floorOf(target) > floorOf(file))).toEqual(
    [],
  );
});

it("touches Node, React, a database or a workflow engine only in entry points", () => {
  const runsInGateway =
    /^companion\/(answerFiles|erase|gitPatch|PatchFolders|checkup\.|gatewayHost|Commands|hostView|nestedRepositories|Placeholders|Repository|RunSandbox|SandboxLibrary|sandboxWorker|promptImages|realPath|records)/;
  const special =
    /^(node:|(ws|react|react-dom|@effect\/(platform-node|sql[\w-]*|workflow|cluster|schema))($|\/))/;
  expect(
    edges.filter(
      ([file, target]) => floorOf(file) < floors.length && special.test(target) && !runsInGateway.test(file),
    ),
  ).toEqual([]);
});

// A run, its session and their world point at each other, so their types do too.
const isFakeState = (file: string) => file.startsWith("testing/fake/state/");

it("keeps the fake's state below the code that handles its methods", () => {
  expect(
    edges.filter(
      ([file, target]) => isFakeState(file) && target.startsWith("testing/") && !isFakeState(target),
    ),
  ).toEqual([]);
});

it("has no other circle of imports, not even of types", () => {
  const circles: string[] = [];
  const done = new Set<string>();
  const visit = (file: string, path: string[]): void => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    else if (!done.has(file) && !isFakeState(file)) {
      for (const target of imports.get(file) ?? []) visit(target, [...path, file]);
      done.add(file);
    }
  };
  for (const file of imports.keys()) visit(file, []);
  expect(circles.join("\n")).toBe("");
});

it("keeps the companion to its own folder and Node", () => {
  expect(
    edges.filter(([file, target]) => file.startsWith("companion/") && !/^(companion\/|node:)/.test(target)),
  ).toEqual([
    // This file runs in a process of its own, and `setup` copies the library along for it.
    ["companion/sandboxWorker.ts", "@anthropic-ai/sandbox-runtime"],
  ]);
});
