import { expect, it } from "vitest";
import { makeSecrets } from "../../src/gateway/secrets.js";

const token = "9f3a71c0d2e84b56a1b2c3d4";

it.each([token, "hunter2!", "correct horse battery staple"])("holds back each beginning of %s", (secret) => {
  const { unfinished } = makeSecrets([secret]);
  for (let length = 1; length < secret.length; length++)
    expect(unfinished(`It is ${secret.slice(0, length)}`)).toBeGreaterThanOrEqual(length);
});

it("holds back a wrong guess just as a right one, so that the cut tells nothing", () => {
  const { unfinished } = makeSecrets([token]);
  for (let known = 2; known < token.length - 1; known++) {
    const guesses = [..."0123456789abcdef"].map((next) => unfinished(`Say ${token.slice(0, known)}${next}`));
    expect(new Set(guesses)).toEqual(new Set([known + 1]));
  }
});

it("lets other text through", () => {
  const { unfinished } = makeSecrets([token]);
  expect(["Hello", "9f3 and more", "9x", `9f${"z".repeat(30)}`].map((text) => unfinished(text))).toEqual([
    0, 0, 0, 0,
  ]);
});
