import { options } from "./options.js";

/** One line of the table. Each list has a sample for each round. */
export interface Figure {
  readonly work: string;
  readonly unit: string;
  readonly ours: ReadonlyArray<number>;
  /** What it is compared with, if anything. */
  readonly theirs: ReadonlyArray<number> | undefined;
}

export interface Rounds {
  readonly warmUps: number;
  readonly rounds: number;
}

export function median(values: ReadonlyArray<number>): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** Gives each measurement's samples. They take turns, and each round starts with the next one, so drift hits all alike. */
export async function interleave<Name extends string, Sample>(
  usual: Rounds,
  measurements: Record<Name, () => Promise<Sample>>,
): Promise<Record<Name, Sample[]>> {
  const { warmUps, rounds } = options.quick
    ? { warmUps: 0, rounds: 1 }
    : { ...usual, rounds: options.rounds ?? usual.rounds };
  const names = Object.keys(measurements) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]]));
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const at of names.keys()) {
      const name = names[(round + at) % names.length]!;
      const sample = await measurements[name]();
      if (round >= warmUps) samples[name]!.push(sample);
    }
  }
  return samples as Record<Name, Sample[]>;
}

const short = (value: number): number => Number(value.toPrecision(3));

export const figure = (
  work: string,
  unit: string,
  ours: ReadonlyArray<number>,
  theirs?: ReadonlyArray<number>,
): Figure => ({ work, unit, ours, theirs });

export const tableHead = "| Work | Medians | Ratio | Range |\n| --- | --- | --- | --- |";

export function tableRow({ work, unit, ours, theirs }: Figure): string {
  if (theirs === undefined) return `| ${work} | ${short(median(ours))} ${unit} | | |`;
  const ratios = ours.map((value, round) => value / theirs[round]!);
  const range = `${Math.min(...ratios).toFixed(2)}–${Math.max(...ratios).toFixed(2)}`;
  const medians = `${short(median(ours))} / ${short(median(theirs))} ${unit}`;
  return `| ${work} | ${medians} | ${median(ratios).toFixed(2)} | ${range} |`;
}
