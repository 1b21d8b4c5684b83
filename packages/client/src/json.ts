import { InvalidReplyError } from './errors.js';

export const MAX_OBJECT_BYTES = 16 * 1024 * 1024;

export function tooLarge(maxBytes = MAX_OBJECT_BYTES): InvalidReplyError {
  return new InvalidReplyError(`an object is over the limit of ${maxBytes / 2 ** 20} MiB`, 'ObjectTooLarge');
}

/** The SyntaxError is dropped on purpose: it quotes its input. */
export function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw notJson();
  }
}

export function notJson(): InvalidReplyError {
  return new InvalidReplyError('the reply is not JSON: is a proxy answering in place of the API server?');
}
