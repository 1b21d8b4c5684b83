import { checkOptions, option } from '@keelson/lifecycle/internal';

/** A handler's refusal. `deny` makes one. */
export class Denial {
  readonly #code: number;

  constructor(
    readonly message: string,
    code: number,
  ) {
    this.#code = code;
  }

  get code(): number {
    return this.#code;
  }
}

/** Return this from a handler to refuse the request. Whoever made the request sees the message. */
export function deny(
  message: string,
  options: {
    /** The HTTP status that the requester gets. @defaultValue 403 */
    readonly code?: number;
  } = {},
): Denial {
  checkOptions('deny', { message }, { message: option.required(option.text) });
  checkOptions('deny', options, {
    code: option.rule(
      'an HTTP status from 400 to 599',
      (code) => Number.isInteger(code) && (code as number) >= 400 && (code as number) <= 599,
    ),
  });
  return new Denial(message, options.code ?? 403);
}
