import { watching, type Manager } from '@keelson/manager';
import { parseRange } from './addresses.js';
import { IPClaim, IPPool } from './api.js';

/** Keeps each pool's `allocated` current. */
export function addPoolController(manager: Manager): void {
  const holders = manager.cache
    .informer(IPClaim)
    .index('held-from-pool', ({ spec, status }) => (status?.address ? spec.pool : undefined));

  manager.controller(IPPool, {
    resyncMs: 60_000,
    watches: [
      watching(IPClaim, ({ spec }) => ({ name: spec.pool }), {
        filter: (claim, previous) => claim.status?.address !== previous?.status?.address,
      }),
    ],
    reconcile({ metadata, spec }, { status }) {
      status.set({ allocated: holders.get(metadata.name).length });
      if (parseRange(spec.cidr)) status.condition('Ready', true, 'Serving');
      else status.condition('Ready', false, 'InvalidCIDR', `"${spec.cidr}" is not a valid CIDR.`);
    },
  });
}
