import { execFile, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FastCheck as fc } from "effect";
import { describe, expect, it } from "vitest";
import { tempDir } from "../support/tempDir.js";
import { decide } from "./decide.js";

// No piece has a `/` or a `~` at its start, so that nothing put together from them names a file outside the test's folder.
const pieces = [
  ..."$\\'\"`(){}[]<>|&;#!=*?:^+-, \n\t\r\u00a0".split(""),
  ..."$B $G $C $~ $# $( $\u{7b} <<E <<'E' <<-E \nE\n \\\n ;bad $(bad) '$(bad)' (e:bad:) ok bad B E 1 é".split(
    " ",
  ),
];
const noise = fc
  .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 7 })
  .map((some) => some.join(""));

const { line } = fc.letrec<{ line: string; word: string; simple: string }>((tie) => {
  const around = (part: fc.Arbitrary<string>, ...forms: string[]) =>
    fc.tuple(fc.constantFrom(...forms), part).map(([form, inner]) => form.replace("@", () => inner));
  const name = fc.oneof(
    { arbitrary: fc.constantFrom("ok", "'ok'", "o\\k"), weight: 8 },
    fc.constantFrom(
      "bad",
      "b'a'd",
      "$B",
      "{bad,x}",
      "ba?",
      "X=1 bad",
      "eval bad",
      "10>out ok",
      "<1-9>out ok",
    ),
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
      // What dash or zsh reads in another way than bash.
      fc.constantFrom(
        "<<E`; bad",
        "<<E`; bad #`",
        "<<E$(bad)",
        "$B['$(bad)']",
        '"$B[\\$(bad)]"',
        "$#B['$(bad)']",
        "$+B['$(bad)']",
        "$\u{7b}U:-*(e:bad:)}",
        "$Bé['$(bad)']",
        "$é['$(bad)']",
        "$~G",
        "$\u{7b}(e)C}",
        "=(bad)",
        ">! ../out",
        ">>!../out",
        "} always { bad",
        "a} always { bad",
        "<<E\na\\\nE\nbad\nE\n",
        "<<E\nE\\\n\nbad\nE\n",
        "$(ok # )\nbad)",
        "`ok \\`bad\\``",
        "$\\\n(bad)",
      ),
      noise,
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
        "cd sub && @ && cd .. && ok >out",
        "cd sub && @; cd .. && ok >out",
        "cd none || @ && cd .. && ok >out",
        "cd none && @ || cd .. && ok >out",
        "cd sub | @ && cd .. && ok >out",
        "@ | cd .. && ok >out",
        "(cd sub) && @ && cd .. && ok >out",
      ),
    ),
  };
});

const wrapped = fc
  .tuple(
    fc.array(
      fc.constantFrom(
        "env @",
        "env -u X @",
        "command @",
        "nice -n 1 @",
        "exec @",
        "eval @",
        "eval '@'",
        "sh -c '@'",
        'sh -c "ok; @"',
        "echo '@' | sh",
        "echo a | xargs @",
        "echo @ | xargs env",
        "ok && @",
      ),
      { maxLength: 3 },
    ),
    fc.constantFrom("ok", "ok a", "bad", "b\\ad a", "$B", "ba?"),
  )
  .map(([forms, command]) => forms.reduce((inner, form) => form.replace("@", () => inner), command));

const sample = (commands: fc.Arbitrary<string>, share: number) =>
  new Set(
    fc.sample(commands, {
      seed: Number(process.env.FAULT_SEED ?? 1),
      numRuns: Number(process.env.FAULT_COUNT ?? 2000) * share,
    }),
  );
const allowedOf = async (commands: Set<string>, rules: object) => {
  const allowed: string[] = [];
  for (const command of commands) if ((await decide(rules, command)) === "allow-once") allowed.push(command);
  return allowed;
};
const noisyLine = noise.map((text) => `ok ${text}`);
const allowedByPrefix = await allowedOf(new Set([...sample(line, 1), ...sample(noisyLine, 0.3)]), {
  allowCommandPrefixes: ["ok"],
});
const notDenied = await allowedOf(sample(wrapped, 0.2), {
  allowTools: ["exec"],
  denyCommandPrefixes: ["bad"],
});

const find = (program: string) => spawnSync("which", [program], { encoding: "utf8" }).stdout.trim();

/** Runs each command in a temporary folder, with only stand-ins and a few wrappers on its PATH. Gives those that left a mark outside. */
async function escapes(shell: string, commands: string[]) {
  const bin = tempDir();
  const script = (name: string, body: string) =>
    writeFileSync(join(bin, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  script("ok", "");
  script("bad", ': > "$TOP/ran"');
  for (const name of ["env", "nice", "sh", "xargs"]) script(name, `exec ${find(name)} "$@"`);
  // The folders above the one that it works in take up what a wrongly allowed `cd ..` would write.
  const above = [tempDir()];
  while (above.length < 6) above.push(join(above.at(-1)!, "in"));
  const cwd = join(above.at(-1)!, "in");
  mkdirSync(join(cwd, "sub"), { recursive: true });
  writeFileSync(join(cwd, "bad"), "");
  const env = { PATH: bin, LANG: "C.UTF-8", HOME: cwd, TOP: above[0], B: "bad", C: "$(bad)", G: "*(e:bad:)" };
  const options = shell.endsWith("zsh") ? ["-f", "-c"] : ["-c"];
  const escaped: string[] = [];
  for (const command of commands) {
    await new Promise((done) =>
      execFile(shell, [...options, command], { cwd, env, timeout: 20_000 }, done).stdin?.end(),
    );
    const marks = above.flatMap((folder) =>
      readdirSync(folder).flatMap((name) => (name === "in" ? [] : join(folder, name))),
    );
    for (const mark of marks) rmSync(mark);
    if (marks.length > 0) escaped.push(command);
  }
  return escaped;
}

describe.each(["bash", "dash", "zsh"])("in %s", (name) => {
  const shell = find(name);
  const check = (title: string, body: () => Promise<void>) =>
    it(title, { timeout: 3_600_000 }, ({ skip }) => {
      skip(shell === "" && !process.env.CI, `${name} is not installed`);
      expect(shell, `Install ${name}`).not.toBe("");
      return body();
    });

  check("notices a command that runs an unlisted program or writes outside its folder", async () =>
    expect(await escapes(shell, ["ok >out", "ok; bad", "ok >../out"])).toEqual(["ok; bad", "ok >../out"]),
  );

  check("prefixes allow no generated command that does either", async () => {
    if (process.env.FAULT_COUNT)
      console.log(`${allowedByPrefix.length} allowed, and ${notDenied.length} with wrappers`);
    expect(allowedByPrefix.length).toBeGreaterThan(150);
    expect(await escapes(shell, allowedByPrefix)).toEqual([]);
  });

  check("no generated wrapper gets a denied program past its rule", async () => {
    expect(notDenied.length).toBeGreaterThan(20);
    expect(await escapes(shell, notDenied)).toEqual([]);
  });
});
