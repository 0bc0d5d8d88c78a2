// Stands in for the `docker` command where there is no engine. A container is a list of bind mounts, which each
// `exec` makes in a mount namespace of its own. It isolates nothing, and the mounts' targets must be creatable.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [command, ...args] = process.argv.slice(2);
const idOf = (name) => (/^[0-9a-f]{64}$/.test(name) ? name : createHash("sha256").update(name).digest("hex"));
const fileOf = (name) => join(process.env.MOCK_DOCKER_STATE, `${idOf(name)}.json`);
const valuesOf = (flag, list) => list.filter((_, at) => list[at - 1] === flag);
const bind = (Source, Destination, options = "") => ({
  Type: "bind",
  Source,
  Destination,
  RW: !options.includes("ro"),
});
/** A Gateway that is itself in a container asks for that one, to learn where its files are on the engine's host. */
const ownContainer = { Id: "a".repeat(64), Mounts: [bind("/", "/")], Tmpfs: null };

if (command === "create") {
  const Mounts = valuesOf("-v", args).map((volume) => bind(...volume.split(":")));
  writeFileSync(fileOf(valuesOf("--name", args)[0]), JSON.stringify({ Mounts, Tmpfs: null }));
} else if (command === "inspect") {
  if (args.includes("--type")) console.log(JSON.stringify(ownContainer));
  else if (!existsSync(fileOf(args.at(-1)))) {
    console.error("Error: No such object");
    process.exitCode = 1;
  } else if (args[1].includes("Mounts")) console.log(readFileSync(fileOf(args.at(-1)), "utf8"));
  else if (args[1].includes("Running")) console.log("true");
  else if (args[1] === "{{.Id}}") console.log(idOf(args.at(-1)));
} else if (command === "exec") {
  const at = args.findIndex((arg) => arg === ownContainer.Id || existsSync(fileOf(arg)));
  const [name, ...program] = args.slice(at);
  const [workdir = "/"] = valuesOf("-w", args.slice(0, at));
  const mounts = name === ownContainer.Id ? [] : JSON.parse(readFileSync(fileOf(name), "utf8")).Mounts;
  const script = mounts.map(
    ({ Source, Destination }) => `mkdir -p '${Destination}'; mount --bind '${Source}' '${Destination}'; `,
  );
  const inside = ["unshare", "-rm", "sh", "-ec", `${script.join("")}cd "$0"; exec "$@"`, workdir, ...program];
  const [file, ...rest] = name === ownContainer.Id ? program : inside;
  process.exitCode = spawnSync(file, rest, { stdio: "inherit" }).status ?? 1;
}
