// Collects the JSON of a chat's request as it arrives. `JSON.parse` needs many times a text's size in memory, so the
// limits are checked before it runs.

/** What one request may hold. `keptBytes` has room for the largest attachment, as base64. */
export const bodyLimits = {
  sentBytes: 256_000_000,
  keptBytes: 32_000_000,
  values: 250_000,
  depth: 100,
} as const;

export type BodyLimit = keyof typeof bodyLimits;

/** Where the AI SDK and AG-UI put the data of a file. An empty name stands for an element of an array. */
const filePaths: ReadonlyArray<ReadonlyArray<string>> = [
  ["messages", "", "parts", "", "url"],
  ["messages", "", "content", "", "source", "value"],
];
const longestName = "messages".length;

const [quote, backslash, comma, colon, openObject, closeObject, openArray, closeArray] =
  new TextEncoder().encode('"\\,:{}[]');
const decoder = new TextDecoder();

/**
 * Both clients send the whole chat with every message, its files included, and only the last message's files are used.
 * So the data of earlier files is replaced by an empty string as it passes, and takes no memory.
 */
export class BodyReader {
  #kept = new Uint8Array(4096);
  #length = 0;
  #values = 0;
  /** For each object or array that is open, the name of the field being read. */
  readonly #path: Array<string> = [];
  #within: "structure" | "string" | "file" = "structure";
  #isEscaped = false;
  #isAfterColon = false;
  #stringStart = 0;
  #stringEnd = 0;
  /** Where the current message's files lie in `#kept`. One that is still arriving has no end. */
  #files: Array<{ readonly start: number; end?: number }> = [];
  /** The current message's files did not fit, which is a fault only if it turns out to be the last message. */
  #lostFiles = false;

  /** Takes the next bytes. Gives the limit that they pass, if any. */
  write(chunk: Uint8Array): BodyLimit | undefined {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] as number;
      if (this.#length === this.#kept.length && !this.#makeRoom()) return "keptBytes";
      if (this.#within === "structure") {
        this.#readStructure(byte);
        if (this.#values > bodyLimits.values) return "values";
        if (this.#path.length > bodyLimits.depth) return "depth";
      } else if (byte === quote && !this.#isEscaped) {
        this.#endString();
      } else {
        this.#isEscaped = byte === backslash && !this.#isEscaped;
        if (this.#within === "file" && this.#lostFiles) continue;
      }
      this.#kept[this.#length++] = byte;
    }
    return undefined;
  }

  /** The JSON, or nothing if the last message's files are too large. */
  end(): string | undefined {
    return this.#lostFiles ? undefined : decoder.decode(this.#kept.subarray(0, this.#length));
  }

  #readStructure(byte: number): void {
    const path = this.#path;
    switch (byte) {
      case quote:
        this.#stringStart = this.#length + 1;
        this.#within = this.#isAfterColon && this.#isAtFile() ? "file" : "string";
        if (this.#within === "file") this.#files.push({ start: this.#stringStart });
        break;
      case colon: {
        const isShort = this.#stringEnd - this.#stringStart <= longestName;
        if (path.length > 0)
          path[path.length - 1] = isShort
            ? String.fromCharCode(...this.#kept.subarray(this.#stringStart, this.#stringEnd))
            : "?";
        break;
      }
      case openObject:
      case openArray:
        if (path.length === 2 && path[0] === "messages") {
          this.#dropFiles();
          this.#lostFiles = false;
        }
        path.push("");
        break;
      case closeObject:
      case closeArray:
        path.pop();
        break;
      case comma:
        break;
      default:
        return;
    }
    this.#isAfterColon = byte === colon;
    // Each comma or opening bracket begins a value. A file counts again, as its place has to be remembered.
    if (byte === comma || byte === openObject || byte === openArray || this.#within === "file")
      this.#values++;
  }

  #endString(): void {
    const file = this.#within === "file" ? this.#files.at(-1) : undefined;
    if (file) file.end = this.#length;
    this.#stringEnd = this.#length;
    this.#within = "structure";
  }

  #isAtFile(): boolean {
    return filePaths.some(
      (names) => names.length === this.#path.length && names.every((name, at) => name === this.#path[at]),
    );
  }

  #dropFiles(): void {
    const files = this.#files;
    let to = files[0]?.start ?? this.#length;
    for (const [at, { end = this.#length }] of files.entries()) {
      const next = files[at + 1]?.start ?? this.#length;
      this.#kept.copyWithin(to, end, next);
      to += next - end;
    }
    // A field's name may have just been read, and has moved with the rest.
    this.#stringStart -= this.#length - to;
    this.#stringEnd -= this.#length - to;
    this.#length = to;
    this.#files = [];
  }

  #makeRoom(): boolean {
    if (this.#length < bodyLimits.keptBytes) {
      const larger = new Uint8Array(Math.min(this.#length * 2, bodyLimits.keptBytes));
      larger.set(this.#kept);
      this.#kept = larger;
      return true;
    }
    this.#dropFiles();
    this.#lostFiles = true;
    return this.#length < bodyLimits.keptBytes;
  }
}
