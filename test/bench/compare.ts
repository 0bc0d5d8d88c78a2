/** One line of the table. */
export interface Figure {
  readonly work: string;
  /** The most that the median may be. */
  readonly target: number;
  /** One for each round. */
  readonly ratios: ReadonlyArray<number>;
  /** The two medians that the ratio is of, with their unit. */
  readonly detail: string;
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
  { warmUps, rounds }: Rounds,
  measurements: Record<Name, () => Promise<Sample>>,
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(measurements) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]]));
  for (let round = 0; round < warmUps + Number(process.env.BENCH_ROUNDS ?? rounds); round++) {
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
  target: number,
  unit: string,
  ours: ReadonlyArray<number>,
  theirs: ReadonlyArray<number>,
): Figure => ({
  work,
  target,
  ratios: ours.map((value, round) => value / theirs[round]!),
  detail: `${short(median(ours))} / ${short(median(theirs))} ${unit}`,
});

export const tableHead = "| Work | Ratio | Range | Medians | Target |\n| --- | --- | --- | --- | --- |";

export function tableRow({ work, target, ratios, detail }: Figure): string {
  const range = `${Math.min(...ratios).toFixed(2)}–${Math.max(...ratios).toFixed(2)}`;
  const verdict = median(ratios) <= target ? "met" : "missed";
  return `| ${work} | ${median(ratios).toFixed(2)} | ${range} | ${detail} | ${target}, ${verdict} |`;
}
