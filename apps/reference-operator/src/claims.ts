import {
  ConfigMap,
  InvalidObjectError,
  NotOwnedError,
  requeueAfter,
  watching,
  type Manager,
  type ReconcileContext,
  type Term,
} from '@keelson/manager';
import { formatAddress, overlaps, parseRange, type Address } from './addresses.js';
import { rebuildTable } from './allocations.js';
import { DNSEndpoint, GROUP, IPClaim, IPPool } from './api.js';
import { removeChild } from './children.js';
import { poolNameOf, rangeOf } from './stored.js';

type Context = ReconcileContext<IPClaim> & { readonly term: Term };

/** Gives each claim an address, and shows it in a ConfigMap of the claim's name. */
export function addClaimController(manager: Manager): void {
  const claims = manager.cache.informer(IPClaim);
  const pools = manager.cache.informer(IPPool);
  const waiting = claims.index('waiting-on-pool', (claim) => (claim.status?.address ? undefined : poolNameOf(claim)));
  const waitingOn = (pool: IPPool) => waiting.get(pool.metadata.name).map(({ metadata }) => metadata);

  const table = manager.hooks.provide(
    'afterLeaderCacheSync',
    'allocation-table',
    ({ term }) => rebuildTable(claims, pools, term, offer),
    { needs: [claims, pools] },
  );

  function offer(address: Address): void {
    for (const pool of pools.list()) {
      const keys = waitingOn(pool);
      const range = keys.length > 0 && rangeOf(pool);
      if (range && overlaps(range, { first: address, last: address })) keys.forEach(controller.trigger);
    }
  }

  /** Resolves once the address is stored. Resolves with nothing, and says why in the condition, if there is none to give. */
  async function allocate(claim: IPClaim, context: Context): Promise<string | undefined> {
    const { uid } = claim.metadata;
    // A reservation is released by its claim's deletion, so it must not be made after that.
    if (claims.get(claim.metadata)?.metadata.uid !== uid) return undefined;
    const name = claim.spec.pool;
    let pool: IPPool | undefined;
    try {
      pool = pools.get({ name });
    } catch (error) {
      if (!(error instanceof InvalidObjectError)) throw error;
      return notReady(claim, context, 'PoolInvalid', `The IPPool "${name}" is invalid: ${error.reason}.`);
    }
    if (!pool) return notReady(claim, context, 'PoolNotFound', `There is no IPPool "${name}".`);
    const range = parseRange(pool.spec.cidr);
    if (!range) return notReady(claim, context, 'PoolInvalid', `The IPPool "${name}" has no valid CIDR.`);
    const reserved = table.get(context.term).reserve(uid, range);
    if (reserved === undefined) return notReady(claim, context, 'PoolExhausted', `The IPPool "${name}" is full.`);

    const address = formatAddress(reserved);
    context.status.set({ address });
    await context.status.flush();
    return address;
  }

  const controller = manager.controller(IPClaim, {
    concurrency: 8,
    owns: [ConfigMap],
    watches: [
      // A pool can serve its claims once it has been created, or made valid.
      watching(IPPool, waitingOn, {
        filter: (pool, previous) => !previous || pools.whyInvalid(pool) !== pools.whyInvalid(previous),
      }),
      // Someone else's ConfigMap may be in the way. When it goes, the claim of its name can go on.
      watching(ConfigMap, ({ metadata }) => metadata, { filter: () => false }),
    ],
    async reconcile(claim, context) {
      const address = claim.status?.address ?? (await allocate(claim, context));
      if (!address) return;
      try {
        await context.apply(ConfigMap, { data: { address } });
        context.status.condition('Ready', true, 'Allocated');
      } catch (error) {
        if (!(error instanceof NotOwnedError)) throw error;
        notReady(claim, context, 'ConfigMapNameTaken', `${error.message}.`);
      }
    },
    finalizer: {
      name: `${GROUP}/release-address`,
      async cleanup(claim, { client }) {
        const gone = await Promise.all([ConfigMap, DNSEndpoint].map((kind) => removeChild(client, kind, claim)));
        if (gone.includes(false)) return requeueAfter(1_000);
      },
    },
  });
  manager.requires(
    { resource: ConfigMap, verbs: ['get', 'delete'] },
    { resource: DNSEndpoint, verbs: ['get', 'delete'] },
  );
}

function notReady(claim: IPClaim, { status, events }: Context, reason: string, message: string): undefined {
  if (!claim.status?.conditions?.some((condition) => condition.reason === reason)) events.warning(reason, message);
  status.condition('Ready', false, reason, message);
}
