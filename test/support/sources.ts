import { readFileSync } from "node:fs";
import { FastCheck as fc } from "effect";

const files = [
  "@effect/platform/src/HttpApiBuilder.ts",
  "@effect/platform/src/HttpClientRequest.ts",
  "@effect/platform/src/Url.ts",
  "@effect/platform/src/internal/httpClientRequest.ts",
  "@effect/sql-pg/src/PgClient.ts",
  "ai/src/generate-text/tool-approval-signature.ts",
  "ai/src/realtime/realtime-session.ts",
  "pg/lib/defaults.js",
  "ws/lib/extension.js",
  "ws/lib/websocket.js",
];

/** Whole source files of our dependencies, each with code that the Gateway takes for the assignment of a secret. */
export const realSources = (): string[] =>
  files.map((path) => readFileSync(new URL(`../../node_modules/${path}`, import.meta.url), "utf8"));

const name = fc.constantFrom(
  "token",
  "code",
  "key",
  "sig",
  "password",
  "api_key",
  "X-Amz-Signature",
  "session",
  "q",
);
const value = fc.oneof(
  fc.constantFrom("abc123", "$x", "a%20b"),
  fc.hexaString({ minLength: 1, maxLength: 32 }),
);
const link = fc
  .array(fc.tuple(name, value), { minLength: 1, maxLength: 3 })
  .map((pairs) => `https://shop.example/t?${pairs.map((pair) => pair.join("=")).join("&")}`);
const code = fc
  .tuple(
    fc.constantFrom("", "const ", "--", "a."),
    name,
    fc.constantFrom("=", " = ", ": ", '":"', " ", "+="),
    value,
  )
  .map((parts) => parts.join(""));

/** Links, code and any Unicode, run together. */
export const awkwardText: fc.Arbitrary<string> = fc
  .array(
    fc.oneof(
      link,
      code,
      fc.fullUnicodeString({ maxLength: 8 }),
      fc.string({ maxLength: 8 }),
      fc.constantFrom(
        "\n",
        "\r\n",
        " ",
        '"',
        "\ufeff",
        "\u034f",
        "\u0000",
        "e\u0301",
        "left-side-menu-item",
        "https://me:pw@host",
      ),
    ),
    { maxLength: 5 },
  )
  .map((parts) => parts.join(""));
