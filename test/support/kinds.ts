/** The kinds of Gateway that the SDK treats differently. An open one is what onboarding leaves. */
export const optionsOf = {
  open: {},
  narrowed: { narrowed: true },
  companion: { companion: true },
} as const;

export type Kind = keyof typeof optionsOf;
