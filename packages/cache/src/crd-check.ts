import type { Client, Resource } from '@keelson/client';
import { missingFields, resourceName, type MissingField } from '@keelson/client/internal';
import { linkSignals, pause, type Telemetry } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';

export interface CrdCheckOptions {
  readonly client: Client;
  readonly resource: Resource;
  readonly telemetry: Telemetry;
  /** Called after each comparison, with an error if the CRD is older than the code. */
  onResult(outdated: Error | undefined): void;
}

/** The sync waits for the first comparison, which must not be able to hold it up for long. */
const TIMEOUT_MS = 5_000;
const RECHECK_MS = 10_000;
const MAX_NAMED = 10;

/**
 * Code can be rolled out before its CRD. The server then prunes the new fields and fills in no new default, though the
 * types say otherwise. Compares the two until they agree or the signal aborts.
 */
export async function checkCrd(options: CrdCheckOptions, signal: AbortSignal): Promise<void> {
  const { client, resource, telemetry, onResult } = options;
  const { clock, log } = telemetry;
  let outdated: Error | undefined;
  do {
    const attempt = linkSignals(signal);
    const cancel = clock.setTimer(TIMEOUT_MS, () => attempt.abort(new Error(`no response in ${TIMEOUT_MS} ms`)));
    try {
      const gaps = await missingFields(client, resource, attempt);
      outdated = gaps.length > 0 ? describeGaps(resource, gaps) : undefined;
    } catch (thrown) {
      const message = `cannot compare the CRD of ${resourceName(resource)} with its schema`;
      if (!signal.aborted && !outdated) log.warn({ err: toError(thrown) }, message);
    }
    cancel();
    attempt.unlink();
    onResult(outdated);
    if (outdated) await pause(RECHECK_MS, signal, clock);
  } while (outdated && !signal.aborted);
}

function describeGaps(resource: Resource, gaps: readonly MissingField[]): Error {
  const names = gaps
    .slice(0, MAX_NAMED)
    .map(({ path, lacks }) => (lacks === 'default' ? `the default of ${path}` : path));
  if (gaps.length > MAX_NAMED) names.push(`${gaps.length - MAX_NAMED} more`);
  const message = `the installed CRD of ${resourceName(resource)} lacks ${names.join(', ')}: apply the current CRD`;
  return Object.assign(new Error(message), { reason: 'OutdatedCRD' });
}
