import { parseArgs } from "node:util";

const flag = { type: "boolean", default: false } as const;
const { values, positionals } = parseArgs({
  options: { open: flag, quick: flag, rounds: { type: "string" } },
  allowPositionals: true,
});
if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds))
  throw new Error("--rounds takes a whole number of 1 or more.");

/** The command line of `npm run bench`. */
export const options = {
  rows: positionals.map((name) => name.trim().toLowerCase()),
  /** The Gateway has no companion, as onboarding leaves it. */
  open: values.open,
  /** One small round, which shows that a row works and measures nothing. */
  quick: values.quick,
  rounds: values.rounds === undefined ? undefined : Number(values.rounds),
};

/** How much work a round has. */
export const sized = (count: number): number => (options.quick ? Math.ceil(count / 10) : count);
