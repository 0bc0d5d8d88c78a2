// Which files a tool call names, and where they are on the Gateway's host.
import type { Host } from "./Host.js";

export type Args = Readonly<Record<string, unknown>>;

const fileTools = /^(read|ls|write|edit|view_image|pdf)$/;
/** The fields in which other tools name a file to send on. */
const mediaFields = /^(media|(media|file)?urls?|(file)?path|images?|videos?|audiorefs?)$/;
/** After the check, some tools drop a space behind a leading `@`, or a `MEDIA:`, and read the rest as a path or an address. */
const unclearStart = /^(\s|~[^/]|file:|https?:\/\/|media\s*:(?!\/\/))/i;
/** They also repair two slips that some models make: a stray closing tag, and a garbled Office extension. */
const unclearEnd = /(<\/arg_value>+|\.(doc|ppt|xls)\w*odex)$/i;

export const strings = (value: unknown): Array<string> =>
  [value].flat().filter((one): one is string => typeof one === "string");

/** The texts in the fields with these names. The Gateway also takes `session_key` for `sessionKey`, so this does too. */
export const inFields = (record: unknown, names: RegExp): Array<string> =>
  Object.entries(record ?? {}).flatMap(([field, value]) =>
    names.test(field.replaceAll("_", "").toLowerCase()) ? strings(value) : [],
  );

/** Every path or web address among a call's arguments. */
export function namedPaths(tool: string, args: Args): Array<string> {
  if (fileTools.test(tool)) return inFields(args, /path|^(file|image|pdf)s?$/);
  if (tool === "sessions_spawn") return strings(args.cwd);
  if (tool === "apply_patch")
    return inFields(args, /./).flatMap((patch) =>
      [...patch.matchAll(/\*\*\* (?:Add File|Update File|Delete File|Move to): ?([^\n]*)/g)].map((found) =>
        (found[1] as string).trimEnd(),
      ),
    );
  if (!/^(message|\w+_generate)$/.test(tool)) return [];
  return [args, args.attachments ?? []].flat().flatMap((record) => inFields(record, mediaFields));
}

export const isWebAddress = (path: string): boolean => /^https?:\/\//i.test(path);

export const isDataUrl = (path: string): boolean => /^data:/i.test(path);

/** `media://` names an upload. The tools that only take files read any other address as a relative path. */
export const isFile = (tool: string, path: string): boolean =>
  !(isWebAddress(path) || isDataUrl(path) || /^media:\/\//i.test(path)) ||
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
  if (unclearStart.test(tidy) || unclearEnd.test(tidy) || path.includes("\0")) return undefined;
  const onHost = (reading: string): string => {
    if (mount !== undefined && `${reading}/`.startsWith(`${mount}/`))
      return cwd + reading.slice(mount.length);
    return reading.startsWith("/") ? reading : `${cwd}/${reading}`;
  };
  // Each tool takes some of these steps and not others.
  const steps: ReadonlyArray<(reading: string) => string> = [
    (reading) => reading.trim(),
    (reading) => reading.replace(/^@/, ""),
    (reading) => reading.replace(/\p{Zs}/gu, " "),
    (reading) => reading.replaceAll("\\", "/"),
    host.withHome,
  ];
  const spellings = new Set([path]);
  for (const step of steps) for (const reading of [...spellings]) spellings.add(step(reading));
  const readings = [...spellings].map(onHost).flatMap((reading) => [reading, normalized(reading)]);
  return [...new Set([...new Set(readings)].map((reading) => host.realPath("/", reading)))];
}
