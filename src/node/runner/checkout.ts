import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { exec } from "../exec.js";

/** A bare copy of one commit. Git runs here and never in a checkout, whose configuration the agent can write. */
export interface Source {
  readonly checkOut: (folder: string) => Effect.Effect<void, Error>;
  /** Records a checkout's files as they are, but for ignored ones, and gives the id of that tree. */
  readonly snapshot: (folder: string) => Effect.Effect<string, Error>;
  /** From the commit to a tree, binary files included. */
  readonly patch: (tree: string) => Effect.Effect<Uint8Array, Error>;
  readonly archive: (tree: string) => Effect.Effect<Uint8Array, Error>;
}

/** Fetches with the caller's own git credentials. The copy keeps neither them nor the address. */
export const fetchSource = (bare: string, repo: string, ref: string): Effect.Effect<Source, Error> =>
  Effect.gen(function* () {
    // A hook that started this process would otherwise point git at the hook's own repository.
    const { GIT_DIR: _dir, GIT_WORK_TREE: _tree, GIT_INDEX_FILE: _index, ...inherited } = process.env;
    const git = (args: ReadonlyArray<string>, variables = {}): Effect.Effect<Buffer, Error> =>
      exec(["git", ...args], { env: { ...inherited, GIT_TERMINAL_PROMPT: "0", ...variables } });
    const inBare = (args: ReadonlyArray<string>, variables = {}): Effect.Effect<Buffer, Error> =>
      git(args, { GIT_DIR: bare, ...variables });

    yield* git(["init", "--quiet", "--bare", "--initial-branch=main", bare]);
    const from = existsSync(repo) ? resolve(repo) : repo;
    yield* inBare([
      "fetch",
      "--quiet",
      "--update-shallow",
      "--no-write-fetch-head",
      "--",
      from,
      `${ref}:refs/base`,
    ]);
    yield* inBare(["update-ref", "refs/heads/main", "refs/base^{commit}"]);

    // To add a submodule's folder, git would run there, under a configuration that the agent wrote.
    const withoutSubmodules = (yield* inBare(["ls-tree", "-r", "-z", "refs/base"]))
      .toString()
      .split("\0")
      .filter((entry) => entry.startsWith("160000 "))
      .map((entry) => `:(exclude,literal)${entry.slice(entry.indexOf("\t") + 1)}`);

    return {
      checkOut: (folder) =>
        Effect.andThen(
          git(["clone", "--quiet", "--no-hardlinks", bare, folder]),
          // On a branch other than the main one, the Gateway's diff covers commits too.
          Effect.asVoid(git(["-C", folder, "checkout", "--quiet", "-b", "openclaw/run"])),
        ),
      snapshot: (folder) =>
        Effect.gen(function* () {
          const variables = { GIT_WORK_TREE: folder, GIT_INDEX_FILE: join(bare, `index-${randomUUID()}`) };
          yield* inBare(["read-tree", "refs/base"], variables);
          yield* inBare(["-C", folder, "add", "--all", "--", ".", ...withoutSubmodules], variables);
          return (yield* inBare(["write-tree"], variables)).toString().trim();
        }),
      patch: (tree) => inBare(["diff-tree", "--patch", "--binary", "--find-renames", "refs/base", tree]),
      archive: (tree) => inBare(["archive", "--format=tar.gz", tree]),
    };
  });
