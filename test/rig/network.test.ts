import { expect, it } from "vitest";
import { requireOnlyLoopback } from "./network.js";

const lo: any = [{ internal: true }];

it("refuses to start a Gateway where there is more than loopback", () => {
  expect(() => requireOnlyLoopback({ lo })).not.toThrow();
  expect(() => requireOnlyLoopback({ lo, eth0: [{ internal: false } as any] })).toThrow(/eth0.*offline\.sh/);
});
