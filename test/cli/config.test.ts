import { chmodSync, lstatSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { evaluate } from "@humanwhocodes/momoa";
import { describe, expect, it } from "vitest";
import { ConfigFiles } from "../../src/cli/config/ConfigFiles.js";
import { changesBetween } from "../../src/cli/config/changes.js";
import { install, uninstall } from "../../src/cli/config/install.js";
import { parseJson5 } from "../../src/cli/config/json5Text.js";
import { readReceipt, receiptFile } from "../../src/cli/receipt.js";
import { companionEntry, withCompanion } from "../../src/node/companionFiles.js";
import type { ConfigChange } from "../../src/node/gatewayConfig.js";
import { tempDir } from "../support/tempDir.js";

const copy = "/home/ann/.openclaw/openclaw-sdk/companion-abc";
const companion = (plugins = {}) => changesBetween(plugins, withCompanion(plugins, copy), ["plugins"]);

function owner(main: string | Buffer, others: Record<string, string> = {}) {
  const folder = join(tempDir(), "config");
  const written = { "openclaw.json": main, ...others };
  const path = (name = "openclaw.json") => join(folder, name);
  for (const [name, text] of Object.entries(written)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  }
  const text = (name?: string) => readFileSync(path(name), "utf8");
  const edit = <A>(change: (files: ConfigFiles) => A) => {
    const files = new ConfigFiles(path());
    const result = change(files);
    files.save();
    return result;
  };
  let receipt = readReceipt(folder);
  return {
    folder,
    written,
    path,
    text,
    edit,
    value: (name?: string): any => evaluate(parseJson5(text(name)).root),
    all: () => Object.fromEntries(Object.keys(written).map((name) => [name, text(name)])),
    setup: (changes: ConfigChange[]) => {
      receipt = edit((files) => install(files, receipt, changes));
    },
    remove: () => edit((files) => uninstall(files, receipt)),
  };
}

it.each([
  "{}",
  "{ }",
  '{\n  "a": 1\n}\n',
  '{"plugins":{"load":{"paths":["/mine"]},"entries":{}}}',
  "\ufeff// Größe\r\n{ // Top.\r\n\tplugins: {\r\n\t\t// None yet.\r\n\t},\r\n}",
  "{\r  plugins: { load: { paths: [ /* none */ ] } } // Old Mac.\r}",
  "{ /* a\n b */ a: 0xF, 'plugins': { load: { paths: [\n    '/mine' // Mine.\n  ] } }, b: 'x\\\ny' }",
  "{ plugins: { enabled: true }, plugins: { load: { paths: ['/mine',], }, }, }",
])("adds to %j, and gives the same bytes back", (text) => {
  const config = owner(text);
  const before = config.value();
  config.setup(companion(before.plugins));
  expect(config.value()).toMatchObject({
    ...before,
    plugins: {
      load: { paths: [copy, ...(before.plugins?.load?.paths ?? [])] },
      entries: { "openclaw-sdk": companionEntry },
    },
  });
  if (text.includes('"')) expect(JSON.parse(config.text())).toEqual(config.value());
  config.remove();
  expect(config.text()).toBe(text);
});

describe("with $include", () => {
  const mine = "{ load: { paths: ['/mine'] } } // Mine.";
  it.each([
    ["a section", "{ plugins: { $include: './p' } }", { p: mine }, "p"],
    ["the root", "{ $include: 'sub/all' }", { "sub/all": "{ plugins: { $include: '../p' } }", p: mine }, "p"],
    ["several files", "{ plugins: { $include: ['p', 'q'] } }", { p: mine, q: "{}" }, "p"],
    ["a list", "{ plugins: { load: { paths: { $include: 'p' } } } }", { p: "['/mine']" }, "p"],
    ["keys beside it", "{ plugins: { $include: 'p', enabled: true } }", { p: mine }, "p"],
    ["a file outside the folder", "{ plugins: { $include: '../p' } }", { "../p": mine }, "openclaw.json"],
  ])("of %s, edits the right file and gives all back", (_, main, others, holder) => {
    const config = owner(main, others);
    config.setup(companion({ load: { paths: ["/mine"] } }));
    expect(Object.entries(config.all()).flatMap(([name, text]) => (text.includes(copy) ? name : []))).toEqual(
      [holder],
    );
    expect(Object.values(config.all()).join()).toContain("'/mine'");
    config.remove();
    expect(config.all()).toEqual(config.written);
  });
});

describe("--remove", () => {
  const settings = [
    { path: ["tools", "codeMode"], set: { enabled: true, executor: "quickjs" } },
    { path: ["tools", "alsoAllow"], add: "ours" },
    { path: ["limit"], set: 200 },
  ];

  it("puts values back as they were written", () => {
    const config = owner("{ tools: { codeMode: true /* on */ }, limit: 0x10 }");
    config.setup(settings);
    expect(config.value()).toEqual({
      tools: { codeMode: settings[0]!.set, alsoAllow: ["ours"] },
      limit: 200,
    });
    config.remove();
    expect(config.all()).toEqual(config.written);
  });

  it("keeps what the owner has changed or added since, comments too", () => {
    const config = owner("{\n  limit: 8\n}");
    config.setup([...companion(), ...settings]);
    writeFileSync(
      config.path(),
      config
        .text()
        .replace("200", "50")
        .replace('"ours"', '"theirs", "ours"')
        .replace('"hooks"', '// Why?\n"hooks"'),
    );
    expect(config.remove()).toContain("leave limit as it is, since it was changed after setup");
    expect(config.value()).toEqual({ limit: 50, tools: { alsoAllow: ["theirs"] } });
    expect(config.text()).toContain("// Why?");
  });

  it("leaves strict JSON after the Gateway has rewritten the file", () => {
    const config = owner('{"a":1}');
    config.setup(companion());
    writeFileSync(config.path(), JSON.stringify({ a: 1, plugins: config.value().plugins }, null, 2));
    config.remove();
    expect(config.text()).toBe('{\n  "a": 1\n}');
  });

  it("lets no plugin in by emptying the allow list", () => {
    const config = owner("{ plugins: { allow: ['openclaw-sdk'] } }");
    config.remove();
    expect(config.value().plugins).toEqual({ enabled: false, allow: [] });
  });

  it("keeps plugins on if the owner has allowed one since they were all off", () => {
    const config = owner("{ plugins: { enabled: false, allow: ['old'] } }");
    config.setup(companion(config.value().plugins));
    config.edit((files) => files.addItem(["plugins", "allow"], "new"));
    config.remove();
    expect(config.value().plugins).toMatchObject({ enabled: true, allow: ["new", "old"], deny: ["old"] });
  });

  it("undoes the setup of an earlier release", () => {
    const plugins = {
      enabled: true,
      allow: ["openclaw-sdk"],
      slots: { memory: "none" },
      load: { paths: [copy] },
      entries: { "openclaw-sdk": companionEntry },
    };
    const config = owner(JSON.stringify({ plugins }));
    writeFileSync(
      receiptFile(config.folder),
      '{"version":1,"tools":["a"],"whenOff":{"enabled":false,"allow":["old"],"slots":{"memory":null}}}',
    );
    config.edit((files) => uninstall(files, readReceipt(config.folder)));
    expect(config.value()).toEqual({ plugins: { enabled: false, allow: ["old"] } });
  });
});

describe("saving", () => {
  it("writes through a link", () => {
    const config = owner("{ plugins: { $include: 'link' } }", { real: "{}" });
    symlinkSync("real", config.path("link"));
    config.setup(companion());
    expect([lstatSync(config.path("link")).isSymbolicLink(), config.value("real").load]).toEqual([
      true,
      { paths: [copy] },
    ]);
  });

  it("changes no file if one is read-only", () => {
    const config = owner("{ plugins: { $include: 'p' } }", { p: "{}" });
    chmodSync(config.path("p"), 0o444);
    expect(() => config.setup([{ path: ["a"], set: 1 }, ...companion()])).toThrow(/p is read-only/);
    expect(config.all()).toEqual(config.written);
  });

  it("does not overwrite an edit made meanwhile", () => {
    const config = owner("{}");
    const both = (files: ConfigFiles) => [files.set(["a"], 1), writeFileSync(config.path(), "{ b: 2 }")];
    expect(() => config.edit(both)).toThrow(/edited meanwhile/);
    expect(config.text()).toBe("{ b: 2 }");
  });

  it("refuses a file that is not UTF-8", () =>
    expect(() => owner(Buffer.from("{} // Größe", "latin1")).setup(companion())).toThrow(/UTF-8/));
});
