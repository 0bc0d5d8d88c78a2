// A shop's orders, and the tools with which its assistant reaches those of one customer.
import { SqlClient } from "@effect/sql";
import { SqliteClient } from "@effect/sql-sqlite-node";
import { AppTool, ToolFailure } from "@openclaw/sdk";
import { type FakeGateway, Step } from "@openclaw/sdk/testing";
import { Context, Effect, Layer, Schema } from "effect";

/** Who is signed in. The model has no say in it. */
export class Customer extends Context.Tag("Customer")<Customer, string>() {}

export const shopDatabase = Layer.effectDiscard(
  Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient;
    yield* sql`CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, status TEXT)`;
    yield* sql`INSERT INTO orders VALUES (1, 'ann', 'kettle', 'shipped'), (2, 'ann', 'teapot', 'delivered'), (3, 'bob', 'lamp', 'shipped')`;
  }),
).pipe(Layer.provideMerge(SqliteClient.layer({ filename: ":memory:" })));

const listOrders = AppTool.make({
  name: "list_orders",
  description: "Lists this customer's orders",
  parameters: Schema.Struct({}),
  readOnly: true,
  execute: () =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient;
      return yield* sql`SELECT id, item, status FROM orders WHERE customer = ${yield* Customer}`;
    }),
});

const refund = AppTool.make({
  name: "refund",
  description: "Refunds one of this customer's orders",
  parameters: Schema.Struct({ id: Schema.Int }),
  needsApproval: true,
  idempotent: true,
  execute: ({ id }) =>
    Effect.gen(function* () {
      const sql = yield* SqlClient.SqlClient;
      const [order] =
        yield* sql`UPDATE orders SET status = 'refunded' WHERE id = ${id} AND customer = ${yield* Customer} RETURNING id, item, status`;
      return order ?? (yield* new ToolFailure({ message: `This customer has no order ${id}.` }));
    }),
});

export const shopTools = [listOrders, refund];
export const instructions = {
  replace: "You are the shop's assistant. Answer briefly, and only from your tools.",
};

/** What stands in for a model when no Gateway is given. */
export const fakeAssistant: FakeGateway.Options = {
  companion: true,
  respond: function* (prompt, { messages }) {
    yield /refund/i.test(prompt)
      ? Step.appTool("refund", { id: Number(/\d+/.exec(prompt)?.[0] ?? 1) })
      : Step.appTool("list_orders");
    const result = messages().at(-1)?.content ?? "[]";
    if (/denied/i.test(result)) return yield Step.say("I have not refunded it.");
    const found: Array<Record<string, string>> = [JSON.parse(result)].flat();
    yield Step.say(
      found
        .map(({ id, item, status, error }) => error ?? `Order ${id}, the ${item}, is ${status}.`)
        .join(" "),
      { chunks: 6, delay: 40 },
    );
  },
};
