#!/usr/bin/env node
import { parseArgs } from "node:util";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import { doctor } from "./doctor.js";
import { printPatch, remove, setup } from "./setup.js";

const help = `Usage: openclaw-sdk <command>

  setup              Install or upgrade the companion plugin on a Gateway on this machine
    --tool NAME      Let the model see an app's tool under its own name. Repeat it for more
    --remove         Take the companion away again, and put back the settings that setup changed
    --yes            Agree in advance, also to the settings that affect the whole Gateway
    --keep-settings  Decline those settings, and only install the companion
    --print          Only print a config patch with those settings, which loads the plugin from this package
  doctor             Check the connection, pairing, versions, isolation, runtime and companion

It reads OPENCLAW_GATEWAY_URL, OPENCLAW_GATEWAY_TOKEN, OPENCLAW_GATEWAY_PASSWORD,
OPENCLAW_DEVICE_IDENTITY and OPENCLAW_GATEWAY_TLS_FINGERPRINT.`;

const flag = { type: "boolean", default: false } as const;
const misuse = (problem: string): Effect.Effect<number> =>
  Effect.as(Console.error(`${problem}\n\n${help}`), 2);

const command = Effect.gen(function* () {
  const options = {
    help: { ...flag, short: "h" },
    yes: { ...flag, short: "y" },
    remove: flag,
    print: flag,
    "keep-settings": flag,
    tool: { type: "string", multiple: true },
  } as const;
  const parsed = yield* Effect.either(
    Effect.try({
      try: () => parseArgs({ options, allowPositionals: true }),
      catch: (error) => error as Error,
    }),
  );
  if (parsed._tag === "Left") return yield* misuse(parsed.left.message);
  const { values, positionals } = parsed.right;
  const name = positionals.join(" ").trim().toLowerCase();
  const tools = (values.tool ?? []).flatMap((list) => list.split(",")).map((tool) => tool.trim());
  if (values.help || name === "help") return yield* Effect.as(Console.log(help), 0);
  if (name === "doctor") return yield* doctor;
  if (name !== "setup") return yield* misuse(name ? `There is no command "${name}".` : "Name a command.");
  if ([values.print, values.remove, tools.length > 0].filter(Boolean).length > 1)
    return yield* misuse("Give only one of --print, --remove and --tool.");
  const { yes, "keep-settings": keepSettings } = values;
  if (values.print) return yield* printPatch(keepSettings);
  if (values.remove && keepSettings) return yield* misuse("--keep-settings does not go with --remove.");
  return yield* values.remove ? remove(yes) : setup({ tools, yes, keepSettings });
});

process.exitCode = await Effect.runPromise(
  Effect.catchAll(command, ({ message }) => Effect.as(Console.error(message), 1)),
);
