import { describe, expect, it } from "vitest";
import type { Capabilities } from "../../src/confinement/capabilities.js";
import { chooseConfinement, needsLeaf, type RunFacts } from "../../src/confinement/choose.js";
import { usesUnsafeCodeMode } from "../../src/confinement/codeMode.js";
import { Unsupported } from "../../src/domain/errors.js";

const quickjs = { tools: { codeMode: { enabled: "auto", executor: "quickjs" } } };
const gateways = {
  open: { config: {}, open: true, companion: false },
  narrowed: { config: {}, open: false, companion: false },
  companion: { config: quickjs, open: true, companion: true },
} satisfies Record<string, Capabilities>;

const plain = { model: "acme/one", runtime: "openclaw" };
const coder = { model: "anthropic/claude-opus-5", runtime: "openclaw" };
const codex = { model: "openai/gpt-6-astra", runtime: "codex" };
const claude = { model: "anthropic/claude-opus-5", runtime: "claude-cli" };
const copilot = { model: "github/one", runtime: "copilot" };
const endUser = `agent:main:user-${"0".repeat(32)}`;
const named = "agent:main:notes";

/** The session that a run gets and what holds it there, or the feature that is refused. */
function outcome(gateway: Capabilities, given: Partial<RunFacts>): string {
  const facts = {
    agentId: "main",
    mode: "guarded" as const,
    candidates: [plain],
    canApprove: true,
    ...given,
  };
  const own = `agent:main:${needsLeaf(gateway, facts) ? "subagent:" : ""}run-${"0".repeat(32)}`;
  const sessionKey = given.sessionKey ?? own;
  const chosen = chooseConfinement(gateway, { ...facts, sessionKey });
  if (chosen instanceof Unsupported) return `no ${chosen.feature}`;
  const { gate, confine } = chosen.binding ?? {};
  return [sessionKey.includes("subagent") ? "leaf" : "plain", gate && "gated", confine && "confined"]
    .filter(Boolean)
    .join(" ");
}

const held = "plain gated confined";

// biome-ignore format: A row is a line.
const table: Array<[string, Partial<RunFacts>, open: string, narrowed: string, companion: string]> = [
  ["the defaults", {}, "leaf", "plain", held],
  ["a named session", { sessionKey: named }, "no isolation", "plain", held],
  ["an end user's session", { sessionKey: endUser }, "no isolation", "no isolation", held],
  ["isolation none", { sessionKey: named, isolation: "none" }, "plain", "plain", "plain gated"],
  ["read-only", { mode: "read-only" }, "leaf", "plain", "plain confined"],
  ["workspace", { mode: "workspace" }, "leaf", "plain", "plain confined"],
  ["inherit", { mode: "inherit" }, "plain", "plain", "plain"],
  ["no scope to approve", { canApprove: false }, "leaf", "plain", "plain confined"],
  ["a node", { remote: true }, "leaf", "plain", "leaf confined"],
  ["app tools", { tools: [] }, "no tools", "no tools", held],
  ["app tools on a node", { tools: [], remote: true }, "no tools", "no tools", "no tools"],
  ["instructions", { instructions: "Be brief." }, "no instructions", "no instructions", held],
  ["a rule against exec", { deniedTools: ["exec"] }, "leaf", "plain", held],
  ["a rule against write", { deniedTools: ["write"] }, "no denyTools", "no denyTools", held],
  ["Code Mode", { candidates: [coder] }, "no isolation", "no isolation", held],
  ["Code Mode as a fallback", { candidates: [plain, coder] }, "no isolation", "no isolation", held],
  ["Code Mode with isolation none", { candidates: [coder], isolation: "none" }, "plain", "plain", "plain gated"],
  ["Codex", { candidates: [codex] }, "leaf", "leaf", "leaf gated confined"],
  ["Codex as a fallback", { candidates: [plain, codex] }, "leaf", "leaf", "leaf gated confined"],
  ["Codex with isolation none", { candidates: [codex], isolation: "none" }, "leaf", "leaf", "leaf gated"],
  ["Codex, named", { candidates: [codex], sessionKey: named }, "no runtime", "no runtime", "no runtime"],
  ["Codex, named, read-only", { candidates: [codex], sessionKey: named, mode: "read-only" }, "no runtime", "no runtime", "no runtime"],
  ["Codex, named, inherit", { candidates: [codex], sessionKey: named, mode: "inherit" }, "plain", "plain", "plain"],
  ["app tools with a Codex fallback", { candidates: [plain, codex], tools: [] }, "no tools", "no tools", "no tools"],
  ["Claude CLI", { candidates: [claude] }, "no runtime", "no runtime", held],
  ["Claude CLI, read-only", { candidates: [claude], mode: "read-only" }, "leaf", "plain", "plain confined"],
  ["app tools on Claude CLI", { candidates: [claude], tools: [] }, "no runtime", "no runtime", held],
  ["a list with exec on Claude CLI", { candidates: [claude], builtInTools: ["exec"] }, "no runtime", "no runtime", "no builtInTools"],
  ["an unknown runtime", { candidates: [copilot] }, "no runtime", "no runtime", "no runtime"],
  ["an unknown runtime, inherit", { candidates: [copilot], mode: "inherit" }, "plain", "plain", "plain"],
];

it.each(table)("confines a run with %s", (_, facts, ...expected) => {
  expect(Object.values(gateways).map((gateway) => outcome(gateway, facts))).toEqual(expected);
});

it("counts a narrowed Gateway as open for an agent that may send to others", () => {
  const config = { agents: { entries: { main: { tools: { agentToAgent: { send: ["*"] } } } } } };
  const gateway = { ...gateways.narrowed, config };
  expect(outcome(gateway, {})).toBe("leaf");
  expect(outcome(gateway, { sessionKey: named })).toBe("no isolation");
  expect(outcome(gateway, { agentId: "other" })).toBe("plain");
});

it("gives an end user a session on a narrowed Gateway only while no job reads it", () => {
  const quiet = {
    plugins: { slots: { memory: "none" } },
    skills: { workshop: { autonomous: { mode: "off" } } },
  };
  const isPrivate = (change: object) =>
    outcome({ ...gateways.narrowed, config: { ...quiet, ...change } }, { sessionKey: endUser }) === "plain";
  const safe = [
    {},
    { plugins: { enabled: false } },
    { plugins: { entries: { "memory-core": { config: { dreaming: { enabled: false } } } } } },
    { session: { reset: { mode: "none" } } },
  ];
  const leaking = [
    { plugins: {} },
    { skills: {} },
    { session: { reset: { mode: "daily" } } },
    { session: { resetByType: { direct: { mode: "idle" } } } },
    { plugins: { ...quiet.plugins, entries: { "active-memory": { enabled: true } } } },
  ];
  expect(safe.filter((change) => !isPrivate(change))).toEqual([]);
  expect(leaking.filter(isPrivate)).toEqual([]);
});

it("refuses every mode that asks or confines when the companion is unusable", () => {
  const gateway = { ...gateways.narrowed, companionFault: "it is broken" };
  const modes = ["guarded", "read-only", "workspace", "inherit", "full"] as const;
  const refused = modes.filter((mode) => outcome(gateway, { mode, isolation: "none" }) === "no companion");
  expect(refused).toEqual(["guarded", "read-only", "workspace"]);
});

describe("Code Mode on the default executor", () => {
  const ofAgent = (main: object) => ({ agents: { entries: { main } } });
  const marked = (codeMode: string) => ({
    models: { providers: { acme: { models: [{ id: "a/b", compat: { codeMode } }] } } },
  });
  // biome-ignore format: A row is a line.
  it.each<[object, string, boolean]>([
    [{}, coder.model, true],
    [{}, "anthropic/claude-haiku-4-5", false],
    [{}, "minimax/MiniMax-M3", true],
    [marked("preferred"), "acme/a/b", true],
    [marked("capable"), "acme/a/b", false],
    [{ tools: { codeMode: true } }, plain.model, true],
    [{ tools: { codeMode: false } }, coder.model, false],
    [{ tools: { codeMode: { timeoutMs: 100 } } }, coder.model, false],
    [quickjs, coder.model, false],
    [{ ...quickjs, ...ofAgent({ tools: { codeMode: { executor: "node" } } }) }, coder.model, true],
    [ofAgent({ tools: { codeMode: false } }), coder.model, false],
    [ofAgent({ tools: { codeMode: false }, models: { [plain.model]: { codeMode: true } } }), plain.model, true],
    [{ agents: { defaults: { models: { [coder.model]: { codeMode: false } } } } }, coder.model, false],
  ])("with %j and %s is %s", (config, model, expected) => {
    expect(usesUnsafeCodeMode(config, "main", model)).toBe(expected);
  });
});
