// Checks the `sandbox` and `network` of a run or an environment.
import * as Schema from "effect/Schema";
import { isHostEntry, mostHosts } from "../companion/network.js";

const Host = Schema.Trim.pipe(
  Schema.compose(Schema.Lowercase),
  Schema.filter(isHostEntry, {
    message: () =>
      'expected a host such as "example.com", "*.example.com" or "example.com:8443", with no scheme or path',
  }),
);

export const sandboxFields = {
  sandbox: Schema.optional(Schema.Boolean),
  network: Schema.optional(
    Schema.Union(Schema.Array(Host).pipe(Schema.maxItems(mostHosts)), Schema.Literal("open", "none")),
  ),
};
