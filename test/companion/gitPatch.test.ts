import { execFileSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { findCheckout, writePatch } from "../../src/companion/gitPatch.js";
import { PatchFolders } from "../../src/companion/PatchFolders.js";
import { listChanges } from "../../src/environments/fullPatch.js";
import { maskedEdits } from "../../src/environments/maskedEdits.js";
import { applied, asTester, filesIn, git, newRepo } from "../support/repo.js";
import { tempDir } from "../support/tempDir.js";

const asAgent = `git ${asTester.map((word) => `'${word}'`).join(" ")}`;

async function patchAfter(files: Record<string, string>, commands: string) {
  const repo = newRepo(tempDir(), files);
  const folder = join(tempDir(), "work");
  git(repo, "worktree", "add", "--quiet", "-b", "work", folder);
  const checkout = await findCheckout(folder);
  execFileSync("sh", ["-ec", commands], { cwd: folder, stdio: "pipe" });
  const output = join(tempDir(), "patch");
  return { repo, folder, ...(await writePatch(checkout, tempDir(), output)), patch: readFileSync(output) };
}

it("gives a patch that reproduces every kind of change, committed or not", async () => {
  const { repo, folder, patch, ...summary } = await patchAfter(
    {
      ".gitignore": "*.tmp\n",
      "old.bin": "a\0b".repeat(99),
      "dir/a": "in a folder\n",
      kind: "k\n",
      same: "s\n",
    },
    `echo kept > forced.tmp; git add -f forced.tmp; ${asAgent} commit -qm Work; echo no > ignored.tmp
     mv old.bin new.bin; seq 60000 > large; printf 'caf\\351\\n' > 'é "q".txt'
     rm -r dir; ln -s same dir; rm kind; ln -s same kind; chmod +x same; git init -q nested`,
  );
  const copy = applied(repo, patch);
  const { "ignored.tmp": _, ...expected } = filesIn(folder, "latin1");
  const kept = Object.entries(expected).filter(([name]) => !name.startsWith("nested/"));
  expect(filesIn(copy, "latin1")).toEqual(Object.fromEntries(kept));
  expect([readlinkSync(join(copy, "dir")), readlinkSync(join(copy, "kind"))]).toEqual(["same", "same"]);
  expect(lstatSync(join(copy, "same")).mode & 0o100).toBe(0o100);
  expect(summary).toMatchObject({ branch: "work", omittedFiles: ["nested/"] });

  const listed = listChanges(summary as never, String(patch));
  expect(listed.find(({ path }) => path === "new.bin")).toMatchObject({
    status: "renamed",
    oldPath: "old.bin",
  });
  expect(listed.find(({ path }) => path === "large")).toMatchObject({ additions: 60000, truncated: true });
  expect(listed.find(({ path }) => path === "same")!.patch).toMatch(/^diff --git a\/same b\/same\nold mode/);
  expect(listed.at(-1)!.path).toBe('é "q".txt');
});

it("runs no program that the repository, or one inside it, names in its settings", async () => {
  const mark = join(tempDir(), "ran");
  const configure = `git config core.fsmonitor 'touch ${mark}; false'; git config filter.f.clean 'touch ${mark}; cat'
    git config diff.f.textconv 'touch ${mark}; cat'; echo '* filter=f diff=f' > .gitattributes; echo two > a`;
  const { folder, files } = await patchAfter(
    { a: "one\n" },
    `git init -q sub; (cd sub; echo one > a; git add a; ${asAgent} commit -qm One); git add sub
     (cd sub; ${configure}); ${configure}`,
  );
  expect(files.map(({ path }) => path)).toEqual([".gitattributes", "a", "sub"]);
  expect(existsSync(mark)).toBe(false);
  git(folder, "status");
  expect(existsSync(mark)).toBe(true);
});

it.each([
  // biome-ignore lint/suspicious/noTemplateCurlyInString: It is source code.
  ["get(`/t?token=${token}&x=1`);", "get(`/t?token=***", true],
  ['key: "sk-aaaabbbbccccddddeeeeffff",', 'key: "sk-aaa…ffff",', true],
  ["Some bold words.", "***Some bold*** words, and more.", false],
  ["password = ***", "password = *** # hidden", false],
  ["one", "password = ***", false],
])("tells whether changing %s to %s hides text behind a mask", (before, after, hides) => {
  const repo = newRepo(tempDir(), { "a b.ts": `${before}\n` });
  writeFileSync(join(repo, "a b.ts"), `${after}\n`);
  expect(maskedEdits(`${git(repo, "diff")}\n`)).toEqual(hides ? ["a b.ts"] : []);
});

it("finds a run's patch that version 1 stored, by its session and its id", async () => {
  const patches = new PatchFolders(
    fileURLToPath(new URL("../fixtures/patches-v1", import.meta.url)),
    () => "",
  );
  const sessionKey = "agent:main:job";
  const { patch } = await patches.patch({ sessionKey, runId: "run-1" });
  expect(patch).toMatchObject({
    files: [{ path: "a.txt", status: "modified" }],
    branch: "work",
    final: true,
  });
  expect(atob((await patches.readPatch({ sessionKey, digest: patch!.digest, offset: 0 })).data)).toMatch(
    /-one\n\+two\n$/,
  );
});
