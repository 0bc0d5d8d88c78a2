import { readFileSync, realpathSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { evaluate, type MemberNode, type ObjectNode, type ValueNode } from "@humanwhocodes/momoa";
import { insert, type Json5Text, parseJson5, remove, replace, textOf } from "./json5Text.js";
import { replaceFile } from "./replaceFile.js";

export type ConfigPath = ReadonlyArray<string>;

/** One of the places that give a setting its value. With `$include` there can be several, and the last wins. */
interface Source {
  readonly file: string;
  readonly node: ValueNode;
}

const includeKey = "$include";
const nameOf = ({ name }: MemberNode): string => (name.type === "String" ? name.value : name.name);
const memberOf = (node: ValueNode, key: string): MemberNode | undefined =>
  node.type === "Object" ? node.members.findLast((member) => nameOf(member) === key) : undefined;
const isEmpty = (node: ValueNode): boolean =>
  node.type === "Object" ? node.members.length === 0 : node.type === "Array" && node.elements.length === 0;
const nest = (path: ConfigPath, value: unknown): unknown =>
  path.reduceRight((inner, key) => ({ [key]: inner }), value);

/**
 * A Gateway's config file and the files that it includes, edited in memory until `save`. The Gateway's own
 * `config.patch` would drop every comment, and refuses most layouts of `$include`.
 */
export class ConfigFiles {
  readonly #main: string;
  readonly #original = new Map<string, string>();
  readonly #current = new Map<string, Json5Text>();

  constructor(main: string) {
    this.#main = main;
  }

  /** The files that `save` would write. */
  get edited(): ReadonlyArray<string> {
    return [...this.#current.keys()].filter((file) => this.read(file).text !== this.#original.get(file));
  }

  /** A single value as it is written, or `undefined` if it is not set. */
  textAt(path: ConfigPath): string | undefined {
    const last = this.sourcesOf(path).at(-1);
    return last && textOf(this.read(last.file), last.node);
  }

  /** The items of a list, from all the files that add to it. */
  itemsAt(path: ConfigPath): ReadonlyArray<unknown> {
    return this.sourcesOf(path).flatMap(({ node }) =>
      node.type === "Array" ? node.elements.map(({ value }) => evaluate(value)) : [],
    );
  }

  /** Whether the files give exactly this value. */
  holds(path: ConfigPath, value: unknown): boolean {
    const last = this.sourcesOf(path).at(-1);
    return last !== undefined && isDeepStrictEqual(evaluate(last.node), value);
  }

  set(path: ConfigPath, value: unknown): void {
    if (this.textAt(path) !== undefined) {
      this.setText(path, JSON.stringify(value));
      return;
    }
    const depth = path.findLastIndex((_, at) => this.textAt(path.slice(0, at)) !== undefined);
    const parent = this.sourcesOf(path.slice(0, depth)).at(-1);
    if (parent?.node.type !== "Object")
      throw new Error(`Cannot set ${path.join(".")}: ${path.slice(0, depth).join(".")} is not an object.`);
    const { file, node } = parent;
    this.edit(file, (text) => insert(text, node, path[depth], nest(path.slice(depth + 1), value)));
  }

  /** Replaces a value that is set. */
  setText(path: ConfigPath, json5: string): void {
    const last = this.sourcesOf(path).at(-1);
    if (last) this.edit(last.file, (text) => replace(text, last.node, json5));
  }

  unset(path: ConfigPath): void {
    const key = path.at(-1) as string;
    for (const { file, node } of this.sourcesOf(path.slice(0, -1))) {
      const member = memberOf(node, key);
      if (!member) continue;
      this.edit(file, (text) => remove(text, member));
      // The edit has moved the other nodes of that file.
      this.unset(path);
      return;
    }
  }

  unsetIfEmpty(path: ConfigPath): void {
    if (this.sourcesOf(path).every(({ node }) => isEmpty(node))) this.unset(path);
  }

  addItem(path: ConfigPath, item: unknown): void {
    if (this.itemsAt(path).some((other) => isDeepStrictEqual(other, item))) return;
    const last = this.sourcesOf(path).at(-1);
    const list = last?.node;
    if (last && list?.type === "Array") this.edit(last.file, (text) => insert(text, list, undefined, item));
    else this.set(path, [item]);
  }

  removeItem(path: ConfigPath, item: unknown): void {
    for (const { file, node } of this.sourcesOf(path)) {
      const elements = node.type === "Array" ? node.elements : [];
      const element = elements.find(({ value }) => isDeepStrictEqual(evaluate(value), item));
      if (!element) continue;
      this.edit(file, (text) => remove(text, element));
      this.removeItem(path, item);
      return;
    }
  }

  /** Writes the edited files, all or none. It refuses if someone else has changed one since it was read. */
  save(): void {
    const stale = [...this.#original].find(([file, text]) => readFileSync(file, "utf8") !== text);
    if (stale) throw new Error(`Nothing was changed: ${stale[0]} was edited meanwhile. Run this again.`);
    try {
      for (const file of this.edited) replaceFile(file, this.read(file).text);
    } catch (error) {
      this.revert();
      throw error;
    }
  }

  /** Puts back the files that `save` wrote, unless they have changed again. */
  revert(): void {
    for (const file of this.edited)
      if (readFileSync(file, "utf8") === this.read(file).text)
        replaceFile(file, this.#original.get(file) as string);
  }

  /** Whether edits were made that no file on disk has, because `save` failed or was reverted. */
  get isUnsaved(): boolean {
    const { edited } = this;
    return (
      edited.length > 0 && edited.every((file) => readFileSync(file, "utf8") === this.#original.get(file))
    );
  }

  private edit(file: string, change: (text: Json5Text) => string): void {
    this.#current.set(file, parseJson5(change(this.read(file))));
  }

  private read(file: string): Json5Text {
    const known = this.#current.get(file);
    if (known) return known;
    try {
      // Bytes that are not UTF-8 would be written back as other bytes.
      const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
      const parsed = parseJson5(text);
      this.#original.set(file, text);
      this.#current.set(file, parsed);
      return parsed;
    } catch (error) {
      throw new Error(`Cannot read ${file} as JSON5 in UTF-8: ${(error as Error).message}`);
    }
  }

  private sourcesOf(path: ConfigPath): ReadonlyArray<Source> {
    return path.reduce(
      (parents, key) =>
        parents.flatMap(({ file, node }) => {
          const member = memberOf(node, key);
          return member ? this.withIncludes({ file, node: member.value }) : [];
        }),
      this.withIncludes({ file: this.#main, node: this.read(this.#main).root }),
    );
  }

  private withIncludes(source: Source): ReadonlyArray<Source> {
    const include = memberOf(source.node, includeKey);
    if (!include) return [source];
    const files = [evaluate(include.value)].flat().map((name) => resolve(dirname(source.file), String(name)));
    // Other Gateways may share a file outside the config's folder. Keys beside the `$include` override it.
    if (files.length === 0 || files.some((file) => this.isOutside(file))) return [source];
    const included = files.flatMap((file) => this.withIncludes({ file, node: this.read(file).root }));
    // A first key beside an `$include` would stop the Gateway from writing to that section itself.
    return (source.node as ObjectNode).members.length > 1 ? [...included, source] : included;
  }

  private isOutside(file: string): boolean {
    return relative(realpathSync(dirname(this.#main)), realpathSync(file)).split(sep)[0] === "..";
  }
}
