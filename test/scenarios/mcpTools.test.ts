import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, it } from "@effect/vitest";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ApprovalHandler, AppTool } from "@openclaw/sdk";
import { Effect } from "effect";
import { script } from "../rig/scriptedModel.js";
import { onTarget } from "../support/namespaces.js";
import { dataOf, play } from "../support/runs.js";
import { projectKind } from "../support/target.js";
import { tempDir } from "../support/tempDir.js";

const server = createRequire(import.meta.url).resolve(
  "@modelcontextprotocol/server-filesystem/dist/index.js",
);

it.scopedLive.skipIf(projectKind() !== "companion")(
  "serves the tools of a real MCP server, and asks before those that write",
  onTarget((oc) =>
    Effect.gen(function* () {
      const folder = tempDir();
      const [notes, kept, refused] = ["notes", "kept", "refused"].map((name) => join(folder, `${name}.txt`));
      writeFileSync(notes!, "Grüße\nsecond line");
      const client = new Client({ name: "test", version: "1" });
      const transport = new StdioClientTransport({
        command: process.execPath,
        args: [server, folder],
        stderr: "ignore",
      });
      yield* Effect.acquireRelease(
        Effect.promise(() => client.connect(transport)),
        () => Effect.promise(() => client.close()),
      );

      const tools = yield* AppTool.fromMcp(client);
      const call = (name: string, args: Record<string, unknown>) => ({
        tool: `app_${tools.findIndex((tool) => tool.name === name) + 1}`,
        args,
      });
      const input = script(
        call("read_text_file", { path: notes, head: 1 }),
        call("read_text_file", { path: kept }),
        call("write_file", { path: refused, content: "No" }),
        call("write_file", { path: kept, content: "Yes" }),
      );
      const asked: unknown[] = [];
      const handler = ApprovalHandler.layer((request) =>
        Effect.sync(() => (asked.push(request.toolName) === 1 ? request.deny() : request.approveOnce())),
      );
      const { events } = yield* play(oc, { input, tools }, handler);
      expect(dataOf(events, "tool.call.completed")[0]).toMatchObject({
        toolName: "read_text_file",
        output: "Grüße",
      });
      expect(dataOf(events, "tool.call.failed")[0].error).toContain("ENOENT");
      expect(asked).toEqual(["write_file", "write_file"]);
      expect([existsSync(refused!), readFileSync(kept!, "utf8")]).toEqual([false, "Yes"]);
    }),
  ),
);
