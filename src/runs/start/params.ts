import type * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { type PreparedFiles, prepareFiles } from "../../attachments/prepare.js";
import type { Attachment } from "../../attachments/read.js";
import { mostInstructionChars } from "../../companion/protocol.js";
import { exactCopyNote } from "../../domain/additions.js";
import { sandboxFields } from "../../domain/commandPolicy.js";
import type { InvalidInput } from "../../domain/errors.js";
import { runIdFor } from "../../domain/ids.js";
import { choice, decodeInput, invalid, Millis, Name } from "../../domain/input.js";
import { type Isolation, PermissionMode, type Runtime } from "../../domain/Session.js";
import { AnySchema, type OutputSchema } from "../../domain/shape.js";
import { AppTools } from "../../handlers/AppTool.js";
import type { Params, Result } from "../../protocol/methods.js";
import { Budget, type Ledger } from "../limits/Budget.js";
import { outputInstructions } from "../output/repair.js";
import { exactCopies, promptDigest } from "./exactCopy.js";

/** Caps on a run. The SDK stops the run once it sees one passed, which can be one model call late. */
export interface RunLimits {
  readonly tokens?: number | undefined;
  readonly costUsd?: number | undefined;
  readonly toolCalls?: number | undefined;
}

/** When to keep the session and environment that a run made. What is not kept is archived. */
export type Retain = "always" | "on-failure" | "never";

export type { Attachment };

/** What to run, and how, wherever it runs. */
export interface RunSettings<A = undefined> {
  /** The prompt. It reaches the model as text even if it looks like a Gateway command. */
  readonly input: string;
  readonly agentId?: string | undefined;
  /** The session to run in, made if it does not exist. By default the run gets a new one. */
  readonly sessionKey?: string | undefined;
  /** As `provider/id`. It can be chosen only for a new session. */
  readonly model?: string | undefined;
  /** Pins a new session to a runtime. The default is the one that the Gateway gives the model. */
  readonly runtime?: Runtime | undefined;
  readonly thinking?:
    | "off"
    | "minimal"
    | "low"
    | "medium"
    | "high"
    | "xhigh"
    | "adaptive"
    | "max"
    | "ultra"
    | undefined;
  readonly attachments?: ReadonlyArray<Attachment> | undefined;
  /** The run's own limit, without its time in a queue. The default is one hour. */
  readonly timeout?: Duration.DurationInput | undefined;
  /** How long the run waits for a command that outlasts its call, from that command's start. The default is 5 minutes. */
  readonly waitForCommands?: Duration.DurationInput | undefined;
  /** Names one attempt: using it again, from any process, joins that run. */
  readonly idempotencyKey?: string | undefined;
  /**
   * With `retry`, the key names a job: if its last attempt has ended badly without side effects, a new one starts.
   * The default, `return`, gives that ending again.
   */
  readonly ifFailed?: "return" | "retry" | undefined;
  /** The default is `guarded`, which asks before commands but not before file writes. */
  readonly permissionMode?: PermissionMode | undefined;
  /**
   * Keeps the run's commands to its folder, and off the network. Needs the companion. The default is `true` for an end
   * user's commands, and `false` otherwise.
   */
  readonly sandbox?: boolean | undefined;
  /** The hosts that commands and web tools may reach. Anything but `open` needs the sandbox, where the default is `none`. */
  readonly network?: "open" | "none" | ReadonlyArray<string> | undefined;
  /** With `none`, the agent may reach the Gateway's other sessions. The default is the client's. */
  readonly isolation?: Isolation | undefined;
  /**
   * What to do when the session has another run. `queue` gives the run at once, and it waits in this process. `wait` gives
   * it only when the Gateway has it. The default is `wait` for `runs.start`, and otherwise `queue`.
   */
  readonly ifBusy?: "queue" | "wait" | "fail" | undefined;
  /** The default is `always`. */
  readonly retain?: Retain | undefined;
  /** Asks for JSON of this shape, and gives it decoded as `output.value`. */
  readonly output?: OutputSchema<A> | undefined;
  /** How often an answer that does not fit `output` is sent back. The default is 2. */
  readonly outputRetries?: number | undefined;
  readonly limits?: RunLimits | undefined;
  /** Added to the system prompt for this run alone, or put in its place. Needs the companion. */
  readonly instructions?: string | { readonly replace: string } | undefined;
  /** The Gateway's tools that the run may use. The default is all, or none if it has `tools`. Needs the companion. */
  readonly builtInTools?: ReadonlyArray<string> | undefined;
}

const cap = Schema.optional(Schema.NonNegative);

const Instructions = Schema.String.pipe(
  Schema.pattern(/\S/, { message: () => "they are empty" }),
  Schema.maxLength(mostInstructionChars, {
    message: () => `they are longer than ${mostInstructionChars} characters`,
  }),
);

const Settings = Schema.Struct({
  input: Schema.String.pipe(
    Schema.pattern(/[^\s\p{Cc}]/u, { message: () => "the prompt is empty" }),
    Schema.filter((text) => !text.includes("\0"), { message: () => "the Gateway takes no NUL character" }),
  ),
  agentId: Schema.optional(Name),
  sessionKey: Schema.optional(Name),
  model: Schema.optional(Name),
  runtime: Schema.optional(Name),
  // The Gateway ignores a level that it does not know.
  thinking: Schema.optional(
    choice("off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max", "ultra"),
  ),
  attachments: Schema.optional(
    Schema.Array(
      Schema.Struct({
        fileName: Name,
        mimeType: Name,
        content: Schema.Union(Schema.String, Schema.Uint8ArrayFromSelf),
      }),
    ),
  ),
  timeout: Schema.optional(Millis.pipe(Schema.positive({ message: () => "must be longer than 0" }))),
  idempotencyKey: Schema.optional(
    Schema.String.pipe(Schema.minLength(1, { message: () => "must not be empty" })),
  ),
  permissionMode: Schema.optional(choice(...PermissionMode.literals)),
  ifFailed: Schema.optional(choice("return", "retry")),
  isolation: Schema.optional(choice("confined", "none")),
  ...sandboxFields,
  instructions: Schema.optional(Schema.Union(Instructions, Schema.Struct({ replace: Instructions }))),
  builtInTools: Schema.optional(Schema.Array(Name.pipe(Schema.compose(Schema.Lowercase)))),
  tools: Schema.optional(AppTools),
  waitForCommands: Schema.optional(Millis),
  ifBusy: Schema.optional(choice("queue", "wait", "fail")),
  retain: Schema.optional(choice("always", "on-failure", "never")),
  output: Schema.optional(AnySchema),
  outputRetries: Schema.optional(Schema.NonNegativeInt),
  limits: Schema.optional(Schema.Struct({ tokens: cap, costUsd: cap, toolCalls: cap })),
  // Checked by the layer that prepares it.
  environment: Schema.optional(Schema.Unknown),
});
const decodeSettings = decodeInput(Settings, "params");

/** Checked settings, ready to send. */
export interface Plan extends Omit<typeof Settings.Type, "attachments" | "timeout"> {
  readonly runId: string;
  /** The budget that the caller provided. */
  readonly ledger: Ledger | undefined;
  /** The `input`, with what the SDK adds to it. */
  readonly prompt: string;
  /** What the caller's files ask of the model, and how much of the prompt is theirs. */
  readonly files: Pick<PreparedFiles, "needsSight" | "warnings"> & { readonly chars: number };
  readonly attachments: Params<"chat.send">["attachments"];
  /** Those attachments that carry the prompt's exact text. The model sees an attachment for one turn only. */
  readonly copies: Params<"chat.send">["attachments"];
  readonly timeoutMs: number;
}

const oneHourMs = 3_600_000;
/** Room for the rest of the request. */
const envelopeBytes = 4096;
const utf8 = new TextEncoder();

/** In slices: Effect's encoder builds a string of one node per character, some 30 times the file's size. */
const toBase64 = (bytes: Uint8Array): string =>
  Array.from({ length: Math.ceil(bytes.length / 6144) }, (_, at) =>
    btoa(String.fromCharCode(...bytes.subarray(at * 6144, (at + 1) * 6144))),
  ).join("");

const tooLarge = (field: string, bytes: number, most: number): InvalidInput =>
  invalid(field, `${bytes} bytes is more than the ${most} that the Gateway takes`);

export const planRun = (
  params: unknown,
  policy: Result<"connect">["policy"],
): Effect.Effect<Plan, InvalidInput> =>
  Effect.gen(function* () {
    const {
      input,
      attachments = [],
      timeout,
      ...settings
    } = yield* decodeSettings(Predicate.isString(params) ? { input: params } : params);
    if (settings.ifFailed === "retry" && settings.idempotencyKey === undefined)
      return yield* invalid("ifFailed", "it needs an idempotencyKey, which names the job");
    if (input.length > policy.maxPayload) return yield* tooLarge("input", input.length, policy.maxPayload);
    const hasShell = settings.builtInTools?.includes("exec") ?? settings.tools === undefined;
    const { text, uploads, ...fileNeeds } = yield* prepareFiles(attachments, hasShell);
    const request = input + text + (settings.output ? yield* outputInstructions(settings.output) : "");
    const digest = promptDigest(input);
    const copies = exactCopies(request, digest);
    const prompt = copies.length > 0 ? request + exactCopyNote(digest) : request;
    let frameBytes = envelopeBytes + utf8.encode(JSON.stringify(prompt)).length;
    if (frameBytes > policy.maxPayload) return yield* tooLarge("input", frameBytes, policy.maxPayload);

    const files = [];
    const copied = copies.map(({ content, ...copy }) => ({
      ...copy,
      bytes: utf8.encode(content),
      field: "input",
    }));
    for (const { fileName, mimeType, bytes, field } of [...uploads, ...copied]) {
      const type = mimeType.startsWith("image/") ? "image" : "file";
      const most = policy.attachments?.[type === "image" ? "maxImageBytes" : "maxBytes"] ?? policy.maxPayload;
      if (bytes.length > most) return yield* tooLarge(field, bytes.length, most);
      frameBytes += Math.ceil(bytes.length / 3) * 4 + utf8.encode(fileName + mimeType).length + 64;
      if (frameBytes > policy.maxPayload)
        return yield* tooLarge(field === "input" ? field : "attachments", frameBytes, policy.maxPayload);
      files.push({ type, fileName, mimeType, content: toBase64(bytes) });
    }
    return {
      ...settings,
      runId: runIdFor(settings.idempotencyKey),
      ledger: Option.getOrUndefined(yield* Effect.serviceOption(Budget))?.ledger,
      input,
      prompt,
      files: { ...fileNeeds, chars: text.length },
      copies: copies.length > 0 ? files.slice(uploads.length) : undefined,
      attachments: files.length > 0 ? files : undefined,
      timeoutMs: timeout ?? oneHourMs,
    };
  });
