import { deny, type Informer, type Manager } from '@keelson/manager';
import { overlaps, parseRange, type Range } from './addresses.js';
import { IPPool } from './api.js';
import { rangeOf } from './stored.js';

/** Refuses a pool that overlaps another. Two that are created at the same moment can both pass; the table copes. */
export function addPoolAdmission(manager: Manager, serve: boolean): void {
  const pools = manager.cache.informer(IPPool);
  // Admission opens only after this checkpoint, so no pool is ever judged against an empty index.
  const ranges = manager.hooks.provide('afterCacheSync', 'range-index', ({ signal }) => indexRanges(pools, signal), {
    needs: [pools],
  });
  if (!serve) return;

  manager.webhooks.validate(
    IPPool,
    ({ object: { metadata, spec } }) => {
      const range = parseRange(spec.cidr);
      if (!range) return deny(`"${spec.cidr}" is not a valid CIDR`);
      for (const [name, other] of ranges.get()) {
        if (name !== metadata.name && overlaps(range, other)) {
          return deny(`${spec.cidr} overlaps the IPPool "${name}" (${other.cidr})`);
        }
      }
    },
    { operations: ['CREATE'] },
  );
}

async function indexRanges(pools: Informer<IPPool>, signal: AbortSignal) {
  const ranges = new Map<string, Range & { cidr: string }>();
  const subscription = pools.subscribe(({ type, object: pool }) => {
    const range = type !== 'deleted' && rangeOf(pool);
    if (range) ranges.set(pool.metadata.name, { ...range, cidr: pool.spec.cidr });
    else ranges.delete(pool.metadata.name);
  });
  await subscription.whenSynced(signal);
  return ranges;
}
