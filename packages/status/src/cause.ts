import { causesOf, messagesOf, textOf, toError, truncate } from '@keelson/lifecycle/internal';
import type { Cause } from './snapshot.js';
import { publicReason } from './summary.js';

const MAX_REASON_LENGTH = 128;
const MAX_MESSAGE_LENGTH = 1_024;
const MAX_CAUSES = 4;

/** Keeps only bounded text, so the status never holds on to an error or to what hangs from it. It never throws. */
export function describeCause(thrown: unknown): Cause {
  const error = toError(thrown);
  const reasons = causesOf(error).map((cause) => textOf(cause, 'reason'));
  const reason = reasons.find(Boolean) ?? textOf(error, 'name') ?? 'Error';
  const [message = '', ...causes] = messagesOf(error)
    .slice(0, 1 + MAX_CAUSES)
    .map((text) => truncate(text, MAX_MESSAGE_LENGTH));
  return { reason: truncate(reason, MAX_REASON_LENGTH), message, ...(causes.length > 0 && { causes }) };
}

/** The whole cause as one phrase. */
export function causeText({ reason, message, causes = [] }: Partial<Cause>): string {
  // A reason of "Error" tells nobody anything, unless it is all there is.
  return [reason === 'Error' && message ? '' : reason, message, ...causes].filter(Boolean).join(': ');
}

/** Stands in for `causeText` where error text is withheld. */
export function reasonText({ reason }: Partial<Cause>): string {
  return reason === undefined ? '' : publicReason(reason);
}

export type Explain = typeof causeText;
