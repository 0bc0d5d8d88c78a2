import { mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FastCheck as fc } from "effect";
import { describe, expect, it } from "vitest";
import type { Host } from "../../src/companion/Host.js";
import { platformProblem } from "../../src/companion/platforms.js";
import { realPath } from "../../src/companion/realPath.js";
import { allowedArgs, mayDeliver, rule } from "../../src/companion/rules.js";
import { tempDir } from "../support/tempDir.js";
import { memoryHost } from "./memoryHost.js";

const sessionKey = "agent:main:app";
const guarded = {
  sessionKey,
  folder: "/workspace",
  workspace: "/workspace",
  gate: true,
  confine: true,
  endUser: false,
  askAbout: [],
};
const verdict = (tool: string, args: Record<string, unknown>, rules = {}, host: Partial<Host> = {}) => {
  const ruling = rule(
    { ...memoryHost().host, ...host },
    { ...guarded, ...rules },
    (key) => key === sessionKey,
    tool,
    args,
  );
  return "block" in ruling ? "block" : ruling.ask ? "ask" : "pass";
};

describe.each([true, false])("a confined run, with gate: %s", (gate) => {
  it.each([
    ["sessions_create", {}],
    ["sessions_not_yet_invented", { sessionKey }],
    ["conversations_list", {}],
    ["sessions_history", {}],
    ["sessions_history", { sessionKey: "agent:main:main" }],
    ["session_status", { session_key: "agent:main:main" }],
    ["sessions_send", { label: "current", session_key: "agent:main:main" }],
    ["sessions_send", { label: sessionKey }],
    ["sessions_history", { sessionKey, session_id: "another" }],
    ["sessions_spawn", { task: "Help", agent_id: "other" }],
    ["memory_search", { corpus: "sessions" }],
    ["memory_get", { path: "memory/.dreams/session-corpus/today.txt" }],
    ["read", { path: "memory/.dreams/session-corpus/today.txt" }],
    ["read", { path: "/workspace/a/../DREAMS.md" }],
    ["automations", { action: "add" }],
  ])("may not call %s with %j", (tool, args) => {
    expect(verdict(tool, args, { gate })).toBe("block");
    expect(verdict(tool, args, { gate, confine: false })).not.toBe("block");
  });

  it.each([
    ["sessions_history", { sessionKey }],
    ["session_status", {}],
    ["sessions_spawn", { task: "Help" }],
    ["memory_get", { path: "memory/today.md" }],
    ["read", { path: "MEMORY.md" }],
  ])("may call %s with %j", (tool, args) => expect(verdict(tool, args, { gate })).toBe("pass"));

  it.each(["memory_get", "memory_recall", "wiki_search", "intent", "skill_workshop"])(
    "keeps an end user from %s",
    (tool) => expect(verdict(tool, {}, { gate, endUser: true })).toBe("block"),
  );
});

it("supports hosts with POSIX paths, and names any other", () => {
  expect(["linux", "darwin", "win32"].map(platformProblem)).toEqual([
    undefined,
    undefined,
    expect.stringMatching(/win32.*WSL/),
  ]);
});

it("asks about a tool that it does not know", () => expect(verdict("crm__delete", {})).toBe("ask"));

it("keeps a confined run's searches of the memory out of transcripts", () => {
  expect(allowedArgs(guarded, "memory_search", { query: "a", corpus: "all" })).toEqual({
    query: "a",
    corpus: "memory",
  });
});

it.each([
  ["read", "~/skills/pdf/SKILL.md", "pass"],
  ["read", "/home/owner/skills/pdf/forms/a.md", "pass"],
  ["read", "/home/owner/skills/pdf/../../.ssh/id", "block"],
  ["read", "/home/owner/skills/pdf-other/SKILL.md", "block"],
  ["write", "/home/owner/skills/pdf/SKILL.md", "block"],
])("with a listed skill, %s %s: %s", (tool, path, expected) => {
  expect(verdict(tool, { path }, {}, { skillFoldersOf: () => ["/home/owner/skills/pdf"] })).toBe(expected);
});

it.each([
  ["/box/a.txt", "ask"],
  ["/box/../etc/passwd", "block"],
  ["/boxes/a.txt", "block"],
])("in a sandbox at /box, write %s: %s", (path, expected) => {
  expect(verdict("write", { path }, {}, { mountOf: () => "/box" })).toBe(expected);
});

it.each([
  ["view_image", { path: "MEDIA:/state/a.png" }],
  ["view_image", { paths: ["a.png", "@ /state/a.png"] }],
  ["view_image", { path: " @https://example.com/a.png" }],
  ["ls", { path: "..</arg_value>>>" }],
  ["exec", { command: "ls", workdir: "..</arg_value>>" }],
  ["pdf", { pdf: "media : /state/a.pdf" }],
  ["video_generate", { videos: ["/state/a.mp4"] }],
  ["video_generate", { audio_ref: "/state/a.mp3" }],
  ["message", { file_path: "/state/a.txt" }],
  ["message", { media: "http:/../../state/a.txt" }],
  ["message", { attachments: [null, { fileUrl: "/state/a.txt" }] }],
])("blocks %s of a place outside the folder, given as %j", (tool, args) => {
  expect(verdict(tool, args)).toBe("block");
});

it.each([
  ["@types/a.png", "pass"],
  ["media/a.png", "pass"],
  ["media://inbound/a.png", "pass"],
  ["HTTPS://example.com/a.png", "ask"],
])("lets view_image have %s: %s", (path, expected) => {
  expect(verdict("view_image", { path })).toBe(expected);
});

it("attaches a web address to a reply only where the run may reach any host", () => {
  const sandboxes = [
    undefined,
    { required: false, network: "none" },
    { required: true, network: "open" },
    { required: true, network: "none" },
    { required: true, network: ["example.com"] },
  ] as const;
  expect(
    sandboxes.map((sandbox) =>
      mayDeliver(memoryHost().host, { ...guarded, sandbox }, sessionKey, "https://example.com/a.png"),
    ),
  ).toEqual([true, true, true, false, false]);
});

it.each([
  ["write", { path: "@link " }, "link "],
  ["write", { path: "@a\u00a0b\\c" }, "a b/c"],
  ["apply_patch", { input: "*** Begin Patch\n*** Add File:  link\n+a\n*** End Patch" }, " link"],
])("blocks %s with %j where %j is a link that leads outside", (tool, args, link) => {
  const realPath = (_: string, path: string) => (path === `/workspace/${link}` ? "/outside" : path);
  expect([verdict(tool, args), verdict(tool, args, {}, { realPath })]).toEqual(["ask", "block"]);
});

it("blocks a path that stays inside only if `..` is taken before a link, or only if after it", () => {
  const root = tempDir();
  const folder = join(root, "folder");
  for (const path of ["folder/a/b", "outside/deep"]) mkdirSync(join(root, path), { recursive: true });
  symlinkSync("../outside/deep", join(folder, "far"));
  symlinkSync("a/b", join(folder, "near"));
  const paths = ["far/../x", "near/../../x", "near/x"];
  expect(paths.map((path) => verdict("write", { path }, { folder }, { realPath }))).toEqual([
    "block",
    "block",
    "ask",
  ]);
});

it("finds the file that the kernel creates, through any links", () => {
  const root = tempDir();
  // No chain of `..` that is generated here is long enough to leave `root`.
  const base = join(root, ..."x".repeat(8));
  const path = fc.array(fc.constantFrom("a", "b", "..", ".", "one", "two"), { minLength: 1, maxLength: 3 });
  for (const folder of ["a/b", "b/a"]) mkdirSync(join(base, folder), { recursive: true });
  let created = 0;
  const property = fc.property(path, path, path, (one, two, asked) => {
    for (const link of ["one", "two"]) rmSync(join(base, link), { force: true });
    symlinkSync(one.join("/"), join(base, "one"));
    symlinkSync(`${base}/${two.join("/")}`, join(base, "two"));
    const file = `${asked.join("/")}/new`;
    try {
      writeFileSync(`${base}/${file}`, "");
    } catch {
      return;
    }
    const real = realpathSync.native(`${base}/${file}`);
    rmSync(real);
    created++;
    expect(realPath(base, file)).toBe(real);
  });
  fc.assert(property, {
    seed: 26,
    numRuns: 300,
    examples: [[["a", "b"], ["one", ".."], ["two"]]],
  });
  expect(created).toBeGreaterThan(100);
});

it.each(["ask", "block"])(
  "can %s where a session's mode does not govern a tool that may act",
  (otherTools) => {
    const rules = { gate: false, confine: false, otherTools };
    const others = ["notes__erase", "some_plugin_tool", "message", "browser"];
    expect(others.map((tool) => verdict(tool, {}, rules))).toEqual(others.map(() => otherTools));
    const governedOrHarmless = ["exec", "write", "read", "web_fetch", "tool_search", "tool_call"];
    expect(governedOrHarmless.filter((tool) => verdict(tool, {}, rules) !== "pass")).toEqual([]);
  },
);
