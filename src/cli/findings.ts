/** One line of `doctor`'s report. */
export interface Finding {
  readonly topic: string;
  readonly state: string;
  /** The next step, if it is a problem. */
  readonly next?: string | undefined;
}

export const describeFinding = ({ topic, state, next }: Finding): string =>
  `${next ? "problem" : "ok     "} ${topic}: ${state}${next ? `\n        ${next}` : ""}`;
