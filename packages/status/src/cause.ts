import { causesOf, toError } from '@keelson/lifecycle/internal';
import type { Cause } from './snapshot.js';
import { truncate } from './text.js';

const MAX_REASON_LENGTH = 128;
const MAX_MESSAGE_LENGTH = 1_024;
const MAX_CAUSES = 4;

/** Keeps only bounded text, so the status never holds on to an error or to what hangs from it. */
export function describeCause(thrown: unknown): Cause {
  const error = toError(thrown);
  const chain = causesOf(error);
  const reason = chain.map(reasonOf).find(Boolean) ?? error.name;
  const messages: string[] = [];
  for (const text of chain.map(messageOf)) {
    if (text && !messages.some((outer) => outer.includes(text))) messages.push(text);
  }
  const [message = '', ...causes] = messages.slice(0, 1 + MAX_CAUSES).map((text) => truncate(text, MAX_MESSAGE_LENGTH));
  return { reason: truncate(reason, MAX_REASON_LENGTH), message, ...(causes.length > 0 && { causes }) };
}

/** The whole cause as one phrase. */
export function causeText({ reason, message, causes = [] }: Partial<Cause>): string {
  // A reason of "Error" tells nobody anything, unless it is all there is.
  return [reason === 'Error' && message ? '' : reason, message, ...causes].filter(Boolean).join(': ');
}

function reasonOf(error: Error): string | undefined {
  return 'reason' in error && typeof error.reason === 'string' ? error.reason : undefined;
}

/** A failed connection to a name with several addresses is an AggregateError without a message. */
export function messageOf(error: Error): string {
  if (error.message || !(error instanceof AggregateError)) return String(error.message);
  return error.errors.map((inner) => toError(inner).message).join('; ');
}
