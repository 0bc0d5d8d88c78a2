import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import { fetchSource } from "../../../src/node/runner/checkout.js";
import { applied, filesIn, git, newRepo } from "../../support/repo.js";
import { tempDir } from "../../support/tempDir.js";

it.live("makes the runner's patch without running git in a submodule's folder", () =>
  Effect.gen(function* () {
    const root = tempDir();
    const [repo, library] = [newRepo(root), newRepo(root, { "library.txt": "library\n" })];
    git(repo, "update-index", "--add", "--cacheinfo", `160000,${git(library, "rev-parse", "HEAD")},vendor`);
    git(repo, "commit", "--quiet", "--message", "Add a submodule");
    const source = yield* fetchSource(join(root, "source.git"), repo, "HEAD");
    const [folder, mark] = [join(root, "work"), join(root, "mark")];
    yield* source.checkOut(folder);
    git(folder, "clone", "--quiet", library, "vendor");
    git(join(folder, "vendor"), "config", "core.fsmonitor", `touch ${mark}`);
    writeFileSync(join(folder, "new.txt"), "new\n");

    const patch = yield* Effect.flatMap(source.snapshot(folder), source.patch);
    expect(existsSync(mark)).toBe(false);
    expect(filesIn(applied(repo, patch))).toEqual({ "README.md": "hello\n", "new.txt": "new\n" });
  }),
);
