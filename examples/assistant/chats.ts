// Which chats each user has. The Gateway keeps what was said in them, but the list belongs in your own database.
import { SqlClient } from "@effect/sql";
import { Effect } from "effect";

export interface ChatSummary {
  readonly id: string;
  readonly title: string;
}

export class Chats extends Effect.Service<Chats>()("Chats", {
  effect: Effect.gen(function* () {
    const sql = yield* SqlClient.SqlClient;
    yield* sql`CREATE TABLE IF NOT EXISTS chats (user TEXT, id TEXT, title TEXT, PRIMARY KEY (user, id))`;
    return {
      list: (user: string) =>
        sql<ChatSummary>`SELECT id, title FROM chats WHERE user = ${user} ORDER BY rowid DESC`,
      has: (user: string, id: string) =>
        Effect.map(sql`SELECT 1 FROM chats WHERE user = ${user} AND id = ${id}`, (rows) => rows.length > 0),
      save: (user: string, id: string, title: string) =>
        sql`INSERT INTO chats VALUES (${user}, ${id}, ${title}) ON CONFLICT DO UPDATE SET title = excluded.title`,
      remove: (user: string, id: string) => sql`DELETE FROM chats WHERE user = ${user} AND id = ${id}`,
    };
  }),
}) {}
