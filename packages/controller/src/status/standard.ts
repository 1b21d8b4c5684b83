import type { Client, Resource } from '@keelson/client';
import { lacksStatusDefault, resourceName } from '@keelson/client/internal';
import { pause, type Clock, type Logger } from '@keelson/lifecycle';
import { isBuiltIn } from '../built-in.js';
import { toCondition, type NewCondition } from './conditions.js';

/** Which of the three standard conditions is true after a pass, and why. */
export interface Outcome {
  readonly type: 'Ready' | 'Reconciling' | 'Stalled';
  readonly reason: string;
  readonly message?: string;
}

const RECHECK_MS = 10_000;

/** The author's own `Ready` gives the words, and can only make things worse. */
export function standardConditions(
  { type, reason, message }: Outcome,
  authors: NewCondition | undefined,
): NewCondition[] {
  const isAuthors = authors && (type === 'Ready' || authors.status === 'False');
  const ready = isAuthors ? authors : toCondition('Ready', type === 'Ready', reason, message);
  const others = ['Reconciling', 'Stalled'].map((other) =>
    other === type ? toCondition(other, true, reason, message) : toCondition(other, false, ready.reason),
  );
  return [ready, ...others];
}

/**
 * kstatus takes an object with no status for ready, so only a default in the CRD keeps Helm waiting until the first pass.
 * Looks until the CRD has it, or the signal aborts.
 */
export async function checkStatusDefault(
  resource: Resource,
  { client, clock, log }: { readonly client: Client; readonly clock: Clock; readonly log: Logger },
  signal: AbortSignal,
  onResult: (outdated: Error | undefined) => void,
): Promise<void> {
  const message = `the installed CRD of ${resourceName(resource)} has no default for its status, so a new object looks ready: apply the generated CRD`;
  const outdated = Object.assign(new Error(message), { reason: 'OutdatedCRD' });
  while (!signal.aborted && !isBuiltIn(resource)) {
    try {
      if (!(await lacksStatusDefault(client, resource, signal))) return onResult(undefined);
      onResult(outdated);
    } catch (err) {
      log.debug({ err }, 'could not read the CRD');
    }
    await pause(RECHECK_MS, signal, clock);
  }
}
