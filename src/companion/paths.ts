// Which files a tool call names, and where they are on the Gateway's host.
import type { Host } from "./Host.js";

export type Args = Readonly<Record<string, unknown>>;

const fileTools = /^(read|ls|write|edit|view_image|pdf)$/;
/** The fields in which other tools name a file to send on. The Gateway also takes them in snake case. */
const mediaFields = /^(media|(media_?|file_?)?urls?|(file_?)?path|images?|videos?|audio_?refs?)$/i;

export const strings = (value: unknown): Array<string> =>
  [value].flat().filter((one): one is string => typeof one === "string");

/** Every path or web address among a call's arguments. */
export function namedPaths(tool: string, args: Args): Array<string> {
  const inFields = (names: RegExp, record: unknown = args): Array<string> =>
    Object.entries(record ?? {}).flatMap(([field, value]) => (names.test(field) ? strings(value) : []));
  if (fileTools.test(tool)) return inFields(/path|^(file|image|pdf)s?$/i);
  if (tool === "sessions_spawn") return strings(args.cwd);
  if (tool === "apply_patch")
    return inFields(/./).flatMap((patch) =>
      [...patch.matchAll(/\*\*\* (?:Add File|Update File|Delete File|Move to):([^\n]*)/g)].map((found) =>
        (found[1] as string).trim(),
      ),
    );
  if (!/^(message|\w+_generate)$/.test(tool)) return [];
  return [args, args.attachments ?? []].flat().flatMap((record) => inFields(mediaFields, record));
}

export const isWebAddress = (path: string): boolean => /^https?:\/\//i.test(path);

/** `media://` names an upload. The tools that only take files read any other address as a relative path. */
export const isFile = (tool: string, path: string): boolean =>
  !(isWebAddress(path) || /^(data:|media:\/\/)/i.test(path)) ||
  /^(read|ls|write|edit|apply_patch)$/.test(tool);

/** Where a session's tools start from. */
export interface PathBase {
  readonly cwd: string;
  /** Where its sandbox shows that folder, if it has one. */
  readonly mount: string | undefined;
}

/** Takes each `..` with the name before it, as Node does before it looks at the disk. */
function normalized(path: string): string {
  const names: Array<string> = [];
  for (const name of path.split("/"))
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  return `/${names.join("/")}`;
}

/**
 * Every file that a path may lead to, or nothing if that cannot be told. The Gateway's tools tidy a path in ways of
 * their own, so there can be several.
 */
export function realPaths(host: Host, { cwd, mount }: PathBase, path: string): Array<string> | undefined {
  const tidy = path.trim().replace(/^@/, "");
  // Some tools also drop a space after that `@`, or a leading `MEDIA:`, and then take the rest for a path or an address.
  if (/^(\s|~[^/]|file:|media\s*:(?!\/\/))/i.test(tidy) || isWebAddress(tidy) || path.includes("\0"))
    return undefined;
  const onHost = (reading: string): string => {
    if (mount !== undefined && `${reading}/`.startsWith(`${mount}/`))
      return cwd + reading.slice(mount.length);
    return reading.startsWith("/") ? reading : `${cwd}/${reading}`;
  };
  const readings = [path, tidy, tidy.replace(/\p{Zs}/gu, " "), tidy.replaceAll("\\", "/")]
    .flatMap((reading) => [reading, host.withHome(reading)])
    .map(onHost)
    .flatMap((reading) => [reading, normalized(reading)]);
  return [...new Set([...new Set(readings)].map((reading) => host.realPath("/", reading)))];
}
