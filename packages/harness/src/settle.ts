import { setTimeout as sleep } from 'node:timers/promises';
import type { Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import type { StatusSnapshot } from '@keelson/manager';
import type { Replica } from './replica.js';
import { changesBetween, type Objects, type World } from './world.js';

/** A retry or a `requeueAfter` that is due later than this is not waited for. */
const HORIZON_MS = 1_000;
/** How long a key may go on failing when all else is quiet. */
const FAILING_MS = 5_000;
const POLL_MS = 5;

export interface SettleOptions {
  /** Whether a key that keeps failing counts as settled. Otherwise it is an error. @defaultValue false */
  readonly allowFailures?: boolean;
  /** @defaultValue 30_000 */
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

export class NotSettledError extends Error {
  override readonly name = 'NotSettledError';
}

export interface Subject {
  readonly world: World;
  readonly elects: boolean;
  readonly collectsGarbage: boolean;
  /** The one that is alive now. */
  replica(): Promise<Replica>;
  /** A kind whose watch is being held. */
  readonly stale?: Resource;
}

/**
 * Resolves when the operator has heard of every change and has nothing left to do. That is certain when its caches equal the
 * server and its queues are empty, between two looks at the cluster that agree.
 */
export async function settle(subject: Subject, options: SettleOptions = {}): Promise<Objects> {
  const { allowFailures = false, timeoutMs = 30_000, signal } = options;
  const giveUpAt = performance.now() + timeoutMs;
  let seen: { readonly objects: Objects; readonly since: number } | undefined;

  /** Resolves with what is still going on, if anything is. */
  async function look(replica: Replica): Promise<string | undefined> {
    const busy = workOf(replica, subject);
    if (busy) return busy;
    seen ??= { objects: await subject.world.read({ metadataOnly: true }), since: performance.now() };
    const lagging = (await replica.manager.cache.lagging(signal)).filter(
      (kind) => !subject.stale || resourceName(kind) !== resourceName(subject.stale),
    );
    const doing = lagging[0] ? `its cache of ${lagging[0].kind} lags` : workOf(replica, subject);
    if (doing) return doing;
    const { failing, nextPassInMs } = outlookOf(replica.manager.status.snapshot());
    const objects = await subject.world.read({ metadataOnly: true });
    const [changed] = changesBetween(seen.objects, objects);
    if (changed) seen = { objects, since: performance.now() };
    const pending = changed
      ? `${changed[0]} keeps changing`
      : subject.collectsGarbage && subject.world.uncollected(objects);
    if (pending) return pending;

    const quietMs = performance.now() - seen.since;
    if (failing && !allowFailures) {
      if (quietMs > FAILING_MS) throw new NotSettledError(failing);
      return failing;
    }
    // An operator that polls has settled once its polls change nothing.
    return nextPassInMs <= HORIZON_MS && quietMs < 1.5 * HORIZON_MS ? 'a pass is due' : undefined;
  }

  for (;;) {
    signal?.throwIfAborted();
    const replica = await subject.replica();
    const doing = await look(replica).catch((error: unknown) => {
      if (!replica.hasCrashed) throw error;
    });
    if (!doing && !replica.hasCrashed) return seen!.objects;
    if (performance.now() > giveUpAt) throw new NotSettledError(`not settled after ${timeoutMs} ms: ${doing}`);
    await sleep(doing === 'a pass is due' ? 10 * POLL_MS : POLL_MS);
  }
}

function workOf({ manager, failure }: Replica, { elects }: Subject): string | undefined {
  if (failure) throw failure;
  const { state, message, leader, shards = [], components } = manager.status.snapshot();
  if (['stopping', 'stopped', 'failed'].includes(state))
    throw new NotSettledError(`the operator is ${state}${message ? `: ${message}` : ''}`);
  if (state === 'pending' || state === 'starting') return 'it is starting';
  if (elects && !leader) return 'it does not lead';
  if (shards.some(({ holder }) => !holder)) return 'some shards have no holder';
  for (const { name, kind, state, details: { hotLoops = [], active = [], queueDepth } = {} } of components) {
    const [loop] = hotLoops;
    if (loop)
      throw new NotSettledError(
        `${name}: ${loop.key} is in a hot loop, rewriting ${loop.paths.join(', ')} of ${loop.object}`,
      );
    if (state === 'starting' || (kind === 'controller' && (state === 'pending' || state === 'standby')))
      return `${name} is ${state}`;
    if (active[0] || queueDepth) return `${name} is busy${active[0] ? ` with ${active[0].key}` : ''}`;
  }
  return undefined;
}

function outlookOf({ components }: StatusSnapshot) {
  const retrying = components.find(({ details }) => (details?.failingKeys ?? 0) > (details?.givenUpKeys ?? 0));
  const failures = retrying?.details?.failing?.map(({ key, message }) => `${key}: ${message}`).join('; ');
  return {
    failing: retrying && `${retrying.name} keeps failing for ${failures}`,
    nextPassInMs: Math.min(...components.map(({ details }) => details?.nextPassInMs ?? Infinity)),
  };
}
