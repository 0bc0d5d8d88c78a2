import { describe, expect, it } from "vitest";
import { answer, decide } from "./decide.js";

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
  "cd sub && echo a && cd ..",
  "cd sub; echo a; cd ..",
  "cd a && npm test && cd ../b && npm test > log",
  "(cd sub && npm test); echo a > x",
  "echo a > src/dev/x.ts",
  "> src/dev/x.ts",
  "npm test \\\n  -- --run",
  "git log @{u}..HEAD --format='%h (%an)' src/{a,b}.ts",
  'git grep "end$" -- "$\u{7b}DIR:-src}"',
  "git commit -m \"$(cat <<'END'\nDon't push (yet)\nEND\n)\"",
  "git commit -m push",
  'git -C sub commit -m "$(cat note)"',
  "git rm x",
  "echo rm x",
  "cat > a.js <<END\nlog($HOME) # it's\nEND",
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
  "cd sub; cd ..; cat x",
  "cd sub || cd .. && cat x",
  "cd sub && echo &> x && cd .. && cat x",
  "echo <<E`; touch x",
  "echo $x['$(touch m)']",
  "echo $\u{7b}x:-*(e:touch m:)}",
  "for x in '*(e:touch m:)'; do echo $~x; done",
  "echo $xé['$(touch m)']",
  "echo $é['$(touch m)']",
  "echo a >! m",
  "{ echo } always { touch m; }",
  "10>x echo",
  "<1-9>x echo",
  'echo "$(cat <<\'END\'\n)"; touch m\nEND\n)"',
  "git -C dir push",
  "git --no-pager -c a=b push",
  "git -c alias.p=push p",
  "git submodule foreach 'git push'",
  "git rebase --exec='rm x' main",
])("leaves %j to the fallback", async (command) => expect(await decide(rules, command)).toBe("ask-user"));

it("vouches for no command with variables, another host or a denied write", async () => {
  expect(await decide(rules, "npm test", "/work", { envKeys: ["NODE_OPTIONS"] })).toBe("ask-user");
  expect(await decide(rules, "npm test", "/work", { args: { host: "node" } })).toBe("ask-user");
  expect(await decide({ ...rules, denyTools: ["write"] }, "echo a > b")).toBe("ask-user");
  expect(await decide({ allowTools: ["exec"], denyCommandPrefixes: ["rm"] }, "$X -rf")).toBe("ask-user");
});

describe("with every other command allowed", () => {
  const rules = { allowTools: ["exec"], denyCommandPrefixes: ["git push --force", "rm", "chmod -Rf"] };

  it.each([
    "timeout 5 rm x",
    "sudo -u ann /bin/rm x",
    "env A=1 nice git -C dir push --force",
    "git push origin main --force",
    "chmod -f -R 600 x",
    "RM x",
    "ls | xargs rm",
    "ls | xargs git",
    "ls | xargs env",
    "ls | xargs -I% % x",
    "find . -name '*.o' -exec rm {} +",
    "bash -lc 'ls; r\\m x'",
    'sh -c "$X"',
    "echo rm x | sh",
    "eval 'rm x'",
    "env -S 'rm x'",
    "uv run rm x",
    "docker exec box sh -c 'rm x'",
    "printf -v 'a[$(rm x)]' 1",
    "[ -v 'a[$(rm x)]' ]",
    "[ -f $x ]",
  ])("leaves %j to the fallback", async (command) => expect(await decide(rules, command)).toBe("ask-user"));

  it.each([
    "timeout 5 npm test",
    "git push origin main",
    "grep -rn rm .",
    "find . -name '*.js' | xargs grep -l one",
    "find . -name rm",
    "find . -name '*.js' -exec wc -l {} +",
    "bash build.sh",
    "bash -c 'npm test'",
    'node --check "$f"',
    'if [ -f "$f" ]; then printf "%s\\n" "$f"; fi',
  ])("allows %j", async (command) => expect(await decide(rules, command)).toBe("allow-once"));
});

it("denies `cd` if a rule does", async () =>
  expect(await decide({ ...rules, denyCommandPrefixes: ["cd"] }, "cd sub && cat x")).toBe("deny"));

it("has the companion check where `..` leads after a link", async () =>
  expect((await answer(rules, "cd link/../b && echo > x")).inside).toEqual(
    expect.arrayContaining(["/work/b/x", "/work/link/../b/x"]),
  ));

it("reads only plain words for a Gateway on Windows", async () => {
  const onWindows = (command: string) => decide(rules, command, "C:\\work", { folder: undefined });
  expect([await onWindows("npm test"), await onWindows("echo a\\; touch m")]).toEqual([
    "allow-once",
    "ask-user",
  ]);
});
