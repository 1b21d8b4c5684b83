import {
  ForbiddenError,
  Lease,
  SelfSubjectReview,
  type Client,
  type ObjectKey,
  type RequestOptions,
} from '@keelson/client';
import { pause, type Clock } from '@keelson/lifecycle';
import { FENCE_EXTRAS, FENCE_MESSAGE } from './fence-policy.js';
import type { LeaseView } from './lease-view.js';

/** The headers with which a write carries a term's number: the user impersonates itself, with two extras. */
export type Fence = (term: number) => Record<string, string | string[]>;

const PATIENCE_MS = 1_000;
const PROBE_PERIOD_MS = 10;

/** Throws if this user may not do that, so that it never wins a Lease under which it could write nothing. */
export async function prepareFence(
  client: Client,
  lease: Required<ObjectKey>,
  options: RequestOptions,
): Promise<Fence> {
  const { username = '', groups = [] } = (await client.create(SelfSubjectReview, {}, options)).status?.userInfo ?? {};
  const extra = (key: string) => `impersonate-extra-${encodeURIComponent(key).toLowerCase()}`;
  const fence: Fence = (term) => ({
    'impersonate-user': username,
    // The server works out a service account's groups by itself.
    ...(!username.startsWith('system:serviceaccount:') && { 'impersonate-group': groups }),
    [extra(FENCE_EXTRAS.lease)]: `${lease.namespace}/${lease.name}`,
    [extra(FENCE_EXTRAS.term)]: String(term),
  });
  await client.derive({ writeHeaders: fence(0) }).create(SelfSubjectReview, {}, options);
  return fence;
}

/** Tries a dry run as the previous term. Resolves with an error unless the fence refuses it. */
export async function probeFence(
  previousTerm: Client,
  view: LeaseView,
  signal: AbortSignal,
): Promise<Error | undefined> {
  let cause: unknown;
  try {
    if (view.lease) await previousTerm.update(Lease, view.lease, { dryRun: true, signal, timeoutMs: view.timeoutMs });
  } catch (error) {
    if (error instanceof ForbiddenError && error.message.includes(FENCE_MESSAGE)) return undefined;
    cause = error;
  }
  const message = 'the API server does not refuse the writes of past terms: is the fence policy installed?';
  return Object.assign(new Error(message, { cause }), { reason: 'FenceNotEnforced' });
}

/**
 * The policy sees the Lease through a cache of its own. Probes until that has caught up, so that the fence stands before
 * the new leader looks at anything. Resolves with an error if it does not within a second.
 */
export async function awaitFence(
  previousTerm: Client,
  view: LeaseView,
  signal: AbortSignal,
  clock: Clock,
): Promise<Error | undefined> {
  const deadline = clock.now() + PATIENCE_MS;
  for (let tries = 1; ; tries++) {
    const fault = await probeFence(previousTerm, view, signal);
    if (!fault || signal.aborted || clock.now() >= deadline) return fault;
    await pause(PROBE_PERIOD_MS * tries, signal, clock);
  }
}
