import * as Either from "effect/Either";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";

/** A place in one journal. Written as `1.<journal>.<seq>`, where 1 is the format's version. */
export interface Cursor {
  readonly journal: string;
  readonly seq: number;
}

export const cursorPrefix = (journal: string): string => `1.${journal}.`;

export const formatCursor = ({ journal, seq }: Cursor): string => cursorPrefix(journal) + seq;

export const parseCursor = (text: unknown): Either.Either<Cursor, InvalidInput> => {
  const match = typeof text === "string" && /^1\.([0-9a-f]{12})\.(\d{1,15})$/.exec(text.trim().toLowerCase());
  return match
    ? Either.right({ journal: match[1] as string, seq: Number(match[2]) })
    : Either.left(invalid("after", "expected the id of an event, such as 1.0a1b2c3d4e5f.42"));
};
