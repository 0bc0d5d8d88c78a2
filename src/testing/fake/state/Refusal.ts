/** Thrown by a method's handler to answer with an error frame. */
export class Refusal extends Error {
  constructor(
    readonly error: {
      readonly code: string;
      readonly message: string;
      readonly details?: object | undefined;
      readonly retryable?: boolean;
      readonly retryAfterMs?: number;
    },
    readonly payload?: object,
  ) {
    super(error.message);
  }
}

export const invalid = (message: string, details?: object): Refusal =>
  new Refusal({ code: "INVALID_REQUEST", message, details });

export const unavailable = (message: string, payload?: object): Refusal =>
  new Refusal({ code: "UNAVAILABLE", message }, payload);
