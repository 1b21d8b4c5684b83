import { ForbiddenError, Lease, SelfSubjectReview, type Client, type RequestOptions } from '@keelson/client';
import { pause, type Clock } from '@keelson/lifecycle';
import { FENCE_EXTRAS, FENCE_MESSAGE } from './fence-policy.js';
import type { LeaseView } from './lease-view.js';

/** The headers with which a write carries a term's number: the user impersonates itself, with two extras. */
export type Fence = (term: number) => Record<string, string | string[]>;

const PROOF_MS = 1_000;
const PROBE_PERIOD_MS = 10;

/** Throws if this user may not do that, so that it never wins a Lease under which it could write nothing. */
export async function prepareFence(client: Client, lease: string, options: RequestOptions): Promise<Fence> {
  const { username = '', groups = [] } = (await client.create(SelfSubjectReview, {}, options)).status?.userInfo ?? {};
  const extra = (key: string) => `impersonate-extra-${encodeURIComponent(key).toLowerCase()}`;
  const fence: Fence = (term) => ({
    'impersonate-user': username,
    // The server works out a service account's groups by itself.
    ...(!username.startsWith('system:serviceaccount:') && { 'impersonate-group': groups }),
    [extra(FENCE_EXTRAS.lease)]: lease,
    [extra(FENCE_EXTRAS.term)]: String(term),
  });
  await client.derive({ writeHeaders: fence(0) }).create(SelfSubjectReview, {}, options);
  return fence;
}

/**
 * The policy sees the Lease through a cache of its own. Tries dry runs as the previous term until one is refused, so that
 * the fence is up before the new leader catches up. Resolves with an error if none was.
 */
export async function proveFence(
  previousTerm: Client,
  view: LeaseView,
  signal: AbortSignal,
  clock: Clock,
): Promise<Error | undefined> {
  const deadline = clock.now() + PROOF_MS;
  let cause: unknown;
  for (let tries = 1; view.lease && !signal.aborted && clock.now() < deadline; tries++) {
    cause = await previousTerm.update(Lease, view.lease, { dryRun: true, signal, timeoutMs: PROOF_MS }).then(
      () => undefined,
      (error: unknown) => error,
    );
    if (cause instanceof ForbiddenError && cause.message.includes(FENCE_MESSAGE)) return undefined;
    await pause(PROBE_PERIOD_MS * tries, signal, clock);
  }
  const message = 'the API server does not refuse the writes of past terms: is the fence policy installed?';
  return Object.assign(new Error(message, { cause }), { reason: 'FenceNotEnforced' });
}
