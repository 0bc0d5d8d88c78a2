import { lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";

const mostLinks = 40;

/**
 * The file that the host reaches by `path` from the folder `from`, whether or not it exists yet. Like the kernel, it
 * follows each link before it takes a `..` that comes after it. Names that exist are spelt as the disk has them.
 */
export function realPath(from: string, path: string): string {
  const ahead = (isAbsolute(path) ? path : `${from}/${path}`).split("/");
  let [reached, links] = ["/", 0];
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    const next = name === ".." ? dirname(reached) : join(reached, name);
    const stats = lstatSync(next, { throwIfNoEntry: false });
    if (!stats?.isSymbolicLink()) {
      // Only the native call corrects the case of a name, on a disk that ignores case.
      reached = stats ? realpathSync.native(next) : next;
      continue;
    }
    if (++links > mostLinks) throw new Error(`${path} has too many links`);
    const target = readlinkSync(next);
    if (isAbsolute(target)) reached = "/";
    ahead.unshift(...target.split("/"));
  }
  return reached;
}
