import { textOf, toError } from '@keelson/lifecycle/internal';
import { ApiError, ConnectionError, InvalidReplyError } from './errors.js';
import type { Resource } from './resource.js';

/**
 * What may be reported of a value that the user's code threw over an object of this kind. Parsers and assertions quote
 * their input, so for a Secret only the error's name and stack frames are kept. The client's own errors quote no value.
 */
export function withoutSecrets(thrown: unknown, { group, kind }: Resource): Error {
  const error = toError(thrown);
  if (group !== '' || kind !== 'Secret') return error;
  if ([ApiError, ConnectionError, InvalidReplyError].some((own) => error instanceof own)) return error;
  const withheld = new Error(`${error.name}, whose message is withheld as it may quote the Secret`);
  const [, frames = ''] = textOf(error, 'stack')?.split(`${error.message}\n`) ?? [];
  withheld.stack = [`Error: ${withheld.message}`, ...(frames.match(/^ {4}at .*/gm) ?? [])].join('\n');
  return withheld;
}
