import { expect, it } from "vitest";
import { redirectBreachOf } from "../../src/companion/redirects.js";
import { memoryHost } from "./memoryHost.js";

const redirects: Record<string, string> = {
  "https://a.test/moved": "https://b.test/page",
  "https://a.test/away": "https://b.test/away",
  "https://b.test/away": "https://other.test/",
  "https://a.test/port": "https://b.test:8443/",
  "https://a.test/file": "file:///etc/passwd",
  "https://a.test/loop": "https://a.test/loop",
};

it.each([
  ["page", undefined],
  ["moved", undefined],
  ["away", expect.stringContaining("does not allow other.test:443")],
  ["port", expect.stringContaining("does not allow b.test:8443")],
  ["file", expect.stringContaining("other than a web address")],
  ["loop", expect.stringContaining("more than 10 times")],
  ["down", expect.stringContaining("could not be checked for redirects: refused")],
])("follows /%s only as far as the list goes", async (page, expected) => {
  const asked = new Set<string>();
  const redirectOf = async (address: string) => {
    asked.add(new URL(address).host);
    if (address.endsWith("/down")) throw new Error("fetch failed", { cause: new Error("refused") });
    return redirects[address];
  };
  const addresses = ["https://b.test/page", `https://a.test/${page}`];
  expect(
    await redirectBreachOf({ ...memoryHost().host, redirectOf }, ["a.test", "b.test:443"], addresses),
  ).toEqual(expected);
  expect([...asked].sort()).toEqual(["a.test", "b.test"]);
});
