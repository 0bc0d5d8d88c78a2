/** Thrown by a method's handler to answer with an error frame. */
export class RefusedCall extends Error {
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

export const invalid = (message: string, details?: object): RefusedCall =>
  new RefusedCall({ code: "INVALID_REQUEST", message, details });

export const unavailable = (message: string, payload?: object): RefusedCall =>
  new RefusedCall({ code: "UNAVAILABLE", message }, payload);
