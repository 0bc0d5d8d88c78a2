// The tools of an MCP server as tools of the app's. The client is described by its shape, so no MCP package is imported.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import * as Schema from "effect/Schema";
import type { InvalidInput } from "../domain/errors.js";
import { decodeInput, invalid } from "../domain/input.js";
import { AppTool, ToolFailure, ToolImage } from "../handlers/AppTool.js";

/** A connected `Client` of `@modelcontextprotocol/client` or of `@modelcontextprotocol/sdk`. */
export interface McpClient {
  listTools(params?: { cursor?: string }): Promise<unknown>;
  callTool(params: { name: string; arguments?: Record<string, unknown> }): Promise<unknown>;
}

/** Which of an MCP server's tools to offer, and how. */
export interface McpToolOptions {
  /** The server's names of the tools to offer. The default is all of them. */
  readonly only?: ReadonlyArray<string> | undefined;
  /** Goes in front of each name, which keeps the tools of two servers apart. */
  readonly prefix?: string | undefined;
  /** Which calls go through the approval handler. By default, all but those of tools that the server marks read-only. */
  readonly needsApproval?:
    | boolean
    | ((name: string, args: Readonly<Record<string, unknown>>) => boolean)
    | undefined;
}

/** An MCP server did not list its tools. */
export class McpFailed extends Schema.TaggedError<McpFailed>()("McpFailed", { message: Schema.String }) {}

type Args = Record<string, unknown>;

const decodeOptions = decodeInput(
  Schema.Struct({
    only: Schema.optional(Schema.Array(Schema.String)),
    prefix: Schema.optional(Schema.String),
    needsApproval: Schema.optional(Schema.Union(Schema.Boolean, Schema.instanceOf(Function))),
  }),
  "options",
);

const text = Schema.optional(Schema.String);
const flag = Schema.optional(Schema.Boolean);
const ListedTool = Schema.Struct({
  name: Schema.String,
  title: text,
  description: text,
  inputSchema: Schema.Record({ key: Schema.String, value: Schema.Unknown }),
  annotations: Schema.optional(Schema.Struct({ readOnlyHint: flag, idempotentHint: flag })),
});
type ListedTool = typeof ListedTool.Type;
const decodePage = Schema.decodeUnknown(Schema.Struct({ tools: Schema.Array(ListedTool), nextCursor: text }));

/** The official clients have checked a result against the protocol already. */
interface CallResult {
  readonly content?: ReadonlyArray<Block>;
  readonly structuredContent?: unknown;
  readonly isError?: boolean;
}
type Block =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "image" | "audio"; readonly data: string; readonly mimeType: string }
  | { readonly type: "resource_link" }
  | {
      readonly type: "resource";
      readonly resource: { readonly text?: string; readonly blob?: string; readonly mimeType?: string };
    };

/** The clients give up after a minute by default, and a run waits this long for any of the app's tools. */
const callTimeoutMs = 14 * 60_000;

const listTools = Effect.fnUntraced(
  function* (client: McpClient) {
    const tools: Array<ListedTool> = [];
    const seen = new Set<string | undefined>();
    // The last page has no cursor, and so leads back to the first.
    for (let cursor: string | undefined; !seen.has(cursor); ) {
      seen.add(cursor);
      const params = cursor === undefined ? undefined : { cursor };
      const reply = yield* Effect.tryPromise({
        try: () => client.listTools(params),
        catch: (error) => error,
      });
      const page = yield* decodePage(reply);
      tools.push(...page.tools);
      cursor = page.nextCursor;
    }
    return tools;
  },
  Effect.mapError(
    (error) =>
      new McpFailed({
        message: `The MCP server did not list its tools. Check that the client is connected. ${String(error)}`,
      }),
  ),
);

/** The server checks the arguments itself, and its complaint goes back to the model. */
const parametersOf = ({ inputSchema }: ListedTool): StandardSchemaV1<Args> & StandardJSONSchemaV1<Args> => ({
  "~standard": {
    version: 1,
    vendor: "mcp",
    validate: (value) => ({ value: value as Args }),
    jsonSchema: { input: () => inputSchema, output: () => inputSchema },
  },
});

const binaryPart = (base64: string, mimeType: string): string | ToolImage => {
  const bytes = Encoding.decodeBase64(base64);
  return mimeType.startsWith("image/") && Either.isRight(bytes)
    ? new ToolImage({ bytes: bytes.right, mimeType })
    : `[The tool also gave data of the type ${mimeType}, which cannot be shown.]`;
};

const partOf = (block: Block): string | ToolImage => {
  if (block.type === "text") return block.text;
  if (block.type === "image" || block.type === "audio") return binaryPart(block.data, block.mimeType);
  if (block.type !== "resource") return JSON.stringify(block);
  const { blob, mimeType = "application/octet-stream" } = block.resource;
  return blob === undefined ? JSON.stringify(block.resource) : binaryPart(blob, mimeType);
};

const resultOf = ({
  content = [],
  structuredContent,
  isError,
}: CallResult): Effect.Effect<unknown, ToolFailure> => {
  const parts = content.map(partOf);
  const words = parts.filter((part) => typeof part === "string");
  if (isError) return new ToolFailure({ message: words.join("\n") || "The tool failed." });
  if (parts.length === 0) return Effect.succeed(structuredContent);
  return Effect.succeed(words.length === parts.length ? words.join("\n") : parts);
};

const callTool = (client: McpClient, name: string, args: Args): Effect.Effect<unknown, unknown> =>
  Effect.tryPromise({
    try: (signal): Promise<CallResult> => {
      const options = { signal, timeout: callTimeoutMs };
      // Version 2 of the client declares (params, options). Version 1 has an optional schema between the two.
      const rest = client.callTool.length === 2 ? [options] : [undefined, options];
      return Reflect.apply(client.callTool, client, [{ name, arguments: args }, ...rest]);
    },
    // Some servers refuse arguments with JSON-RPC's "invalid params", which the model has to read to correct them.
    catch: (error) =>
      error instanceof Error && "code" in error && error.code === -32602
        ? new ToolFailure({ message: error.message })
        : error,
  }).pipe(Effect.flatMap(resultOf));

const appToolOf = (
  client: McpClient,
  tool: ListedTool,
  { prefix = "", needsApproval }: McpToolOptions,
): Effect.Effect<AppTool, InvalidInput> => {
  const { readOnlyHint: readOnly = false, idempotentHint: idempotent } = tool.annotations ?? {};
  return Effect.try({
    try: () =>
      AppTool.make<Args>({
        // MCP allows longer names, and more characters in them.
        name: (prefix + tool.name).replace(/[^\w.-]/g, "_").slice(0, 64),
        description: tool.description ?? tool.title ?? tool.name,
        parameters: parametersOf(tool),
        readOnly,
        idempotent,
        needsApproval:
          typeof needsApproval === "function"
            ? (args) => needsApproval(tool.name, args)
            : (needsApproval ?? !readOnly),
        execute: (args) => callTool(client, tool.name, args),
      }),
    catch: (error) =>
      invalid("only", `leave out the MCP tool ${tool.name}, which cannot be offered (${error})`),
  });
};

export const fromMcp = Effect.fnUntraced(function* (
  client: McpClient,
  options: McpToolOptions = {},
): Effect.fn.Return<ReadonlyArray<AppTool>, McpFailed | InvalidInput> {
  const { only } = yield* decodeOptions(options);
  const listed = yield* listTools(client);
  const names = listed.map(({ name }) => name);
  const missing = only?.find((name) => !names.includes(name));
  if (missing !== undefined)
    return yield* invalid("only", `the MCP server has no tool ${missing}; it has ${names.join(", ")}`);
  const wanted = listed.filter(({ name }) => only?.includes(name) ?? true);
  return yield* Effect.forEach(wanted, (tool) => appToolOf(client, tool, options));
});
