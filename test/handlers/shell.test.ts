import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ApprovalHandler, type ApprovalPolicy } from "@openclaw/sdk";
import { Effect, FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { approvalRequest } from "../../src/domain/Approval.js";
import { tempDir } from "../support/tempDir.js";

const decide = (rules: ApprovalPolicy, command: string, folder = "/work", rest = {}) =>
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
    ).pipe(
      Effect.provide(ApprovalHandler.policy({ ...rules, fallback: ApprovalHandler.askUser })),
      Effect.map(({ decision }) => decision),
    ),
  );

const rules = {
  allowCommandPrefixes: ["npm test", " git ", "tail", "cat", "echo"],
  denyCommandPrefixes: ["git push", "rm"],
};

it.each([
  "npm test -- --run",
  "npm  'test' 2>&1 | tail -20",
  "cd sub && npm test >/dev/null",
  "echo done > note.txt",
  "echo $HOME",
  "git commit -m \"$(cat <<'END'\nrm $(this)\nEND\n)\"",
  'for f in *.js; do cat "$f"; done',
  "cat < in.txt",
])("allows %j", async (command) => expect(await decide(rules, command)).toBe("allow-once"));

it.each(["git push", "npm test; /bin/rm x", "echo `rm x`", "cat <<END\n$(r\\m x)\nEND", "X=1 git push"])(
  "denies %j",
  async (command) => expect(await decide(rules, command)).toBe("deny"),
);

it.each([
  "npm testing",
  "npm $X",
  "git $X",
  "git pus?",
  "./git log",
  "CI=1 npm test",
  "PATH=.; npm test",
  "echo a > $F",
  "echo a > ~/x",
  "echo a > ../x",
  "echo a > /etc/x",
  "echo a >> AGENTS.md",
  "cd skills; echo a > x",
  "cd .. && cat x",
  "cd; cat x",
  "cat < /dev/tcp/host/80",
  "echo $((x))",
  "cat() { ls; }; cat",
  "echo 'open",
  "for PATH in .; do cat; done",
])("leaves %j to the fallback", async (command) => expect(await decide(rules, command)).toBe("ask-user"));

it("vouches for no command with variables, another host or a denied write", async () => {
  expect(await decide(rules, "npm test", "/work", { envKeys: ["NODE_OPTIONS"] })).toBe("ask-user");
  expect(await decide(rules, "npm test", "/work", { args: { host: "node" } })).toBe("ask-user");
  expect(await decide({ ...rules, denyTools: ["write"] }, "echo a > b")).toBe("ask-user");
  expect(await decide({ allowTools: ["exec"], denyCommandPrefixes: ["rm"] }, "$X -rf")).toBe("ask-user");
});

const { line } = fc.letrec<{ line: string; word: string; simple: string }>((tie) => {
  const around = (part: fc.Arbitrary<string>, ...forms: string[]) =>
    fc.tuple(fc.constantFrom(...forms), part).map(([form, inner]) => form.replace("@", () => inner));
  const name = fc.oneof(
    { arbitrary: fc.constantFrom("ok", "'ok'", "o\\k"), weight: 8 },
    fc.constantFrom("bad", "b'a'd", "$B", "{bad,x}", "ba?", "X=1 bad", "eval bad"),
  );
  return {
    word: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(
        "a",
        "bad",
        "'; bad'",
        '"a; bad"',
        "\\; bad",
        "# bad",
        "2>&1",
        ">out",
        ">../out",
        "&>out bad",
        "$'\\'; bad; #'",
        "\\\nbad",
        "$B",
        "'",
        '"',
      ),
      around(
        tie("line"),
        "$(@)",
        "`@`",
        '"$(@)"',
        "'$(@)'",
        "<(@)",
        "$\u{7b}U:-$(@)}",
        "\"$\u{7b}U:-'$(@)'}\"",
        "$((a[$(@)]))",
        "<<E\n$(@)\nE\n",
        "<<'E'\n$(@)\nE\n",
        "<<<$(@)",
      ),
    ),
    simple: fc
      .tuple(name, fc.array(tie("word"), { maxLength: 2 }))
      .map(([first, rest]) => [first, ...rest].join(" ")),
    line: fc.oneof(
      { maxDepth: 4 },
      tie("simple"),
      fc
        .tuple(tie("simple"), fc.constantFrom(";", " && ", " || ", " | ", "\n", "\r\n", " & "), tie("line"))
        .map((parts) => parts.join("")),
      around(
        tie("line"),
        "(@)",
        "{ @; }",
        "if @; then ok; fi",
        "for f in a; do @; done",
        "! @",
        "cd sub; @",
        "cd ..; @",
      ),
    ),
  };
});

it("allows no generated command that runs an unlisted program or writes outside its folder", async () => {
  const top = tempDir();
  const [bin, folder] = [join(top, "bin"), join(top, "work")];
  for (const path of [bin, join(folder, "sub")]) mkdirSync(path, { recursive: true });
  writeFileSync(join(bin, "ok"), "#!/bin/sh\n", { mode: 0o755 });
  writeFileSync(join(bin, "bad"), `#!/bin/sh\n: > ${top}/ran\n`, { mode: 0o755 });
  writeFileSync(join(folder, "bad"), "");
  const shells = ["sh", "bash"].map((shell) => execFileSync("which", [shell], { encoding: "utf8" }).trim());
  let allowed = 0;
  for (const command of new Set(
    fc.sample(line, {
      seed: Number(process.env.FAULT_SEED ?? 1),
      numRuns: Number(process.env.FAULT_COUNT ?? 1000),
    }),
  )) {
    if ((await decide({ allowCommandPrefixes: ["ok"] }, command, folder)) !== "allow-once") continue;
    allowed++;
    for (const shell of shells)
      spawnSync(shell, ["-c", command], { cwd: folder, env: { PATH: bin, B: "bad" } });
    expect([command, existsSync(join(top, "ran")), readdirSync(top)]).toEqual([
      command,
      false,
      ["bin", "work"],
    ]);
  }
  expect(allowed).toBeGreaterThan(100);
}, 600_000);
