import { readFileSync } from "node:fs";

/** Accepted params, results and event payloads, trimmed from traffic with Gateway 2026.9.6. */
export const samples: ReadonlyArray<{ kind: "params" | "result" | "event"; name: string; value: any }> =
  readFileSync(new URL("frames.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
