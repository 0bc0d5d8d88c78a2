import { pluginId } from "../../companion/protocol.js";
import { isCompanionFolder } from "../../node/companionFiles.js";
import type { ConfigChange } from "../../node/gatewayConfig.js";
import type { Receipt } from "../receipt.js";
import type { ConfigFiles } from "./ConfigFiles.js";
import { createdBy, describeChange, makeChange, undoChange } from "./changes.js";

const paths = ["plugins", "load", "paths"];
const allow = ["plugins", "allow"];
const entry = ["plugins", "entries", pluginId];
const isUnder = (parent: ReadonlyArray<string>, { path }: ConfigChange): boolean =>
  parent.every((key, at) => path[at] === key);

/** `uninstall` finds these by the companion's name, so it also removes those that the owner wrote by hand. */
const namesCompanion = (change: ConfigChange): boolean =>
  isUnder(paths, change) || isUnder(entry, change) || isUnder(allow, change);

/** Makes the changes, and gives the receipt with which `uninstall` undoes them. */
export const install = (
  files: ConfigFiles,
  receipt: Receipt,
  wanted: ReadonlyArray<ConfigChange>,
): Receipt => {
  const [changes, created] = [[...receipt.changes], [...receipt.created]];
  for (const change of wanted) {
    created.push(...createdBy(files, change));
    const made = makeChange(files, change);
    if (!namesCompanion(change)) changes.push(made);
  }
  return { ...receipt, changes, created };
};

/** Takes the companion out of the config and undoes what the receipt lists. Gives a line for each step. */
export const uninstall = (files: ConfigFiles, { changes, created }: Receipt): ReadonlyArray<string> => {
  const allowed = files.itemsAt(allow);
  const denied = files.itemsAt(["plugins", "deny"]);
  const lines = [
    ...files
      .itemsAt(paths)
      .flatMap((add) => (isCompanionFolder(String(add)) ? [{ path: paths, add: String(add) }] : [])),
    { path: allow, add: pluginId },
  ].flatMap((change) => undoChange(files, change));
  if (files.textAt(entry) !== undefined) lines.push(`remove ${entry.join(".")}`);
  files.unset(entry);

  // If all plugins were off and the owner has allowed one since, switching them off again would stop it.
  const othersRun = allowed.some((id) => id !== pluginId && !denied.includes(id));
  const wereOff = changes.some((change) => isUnder(["plugins", "enabled"], change));
  const keepsOthersOff = (change: ConfigChange): boolean =>
    ["enabled", "slots", "deny"].some((key) => isUnder(["plugins", key], change));
  for (const change of changes.toReversed())
    if (!(wereOff && othersRun && keepsOthersOff(change))) lines.push(...undoChange(files, change));

  // An empty `allow` lets every plugin in.
  const off = { path: ["plugins", "enabled"], set: false };
  if (allowed.length > 0 && files.itemsAt(allow).length === 0 && !files.holds(off.path, false))
    lines.push(`${describeChange(makeChange(files, off))}, since no other plugin is allowed`);
  for (const path of created.toReversed()) files.unsetIfEmpty(path);
  return lines;
};
