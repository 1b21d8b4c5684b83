import { watching, type Manager } from '@keelson/manager';
import { parseRange } from './addresses.js';
import { IPClaim, IPPool } from './api.js';
import { poolNameOf } from './stored.js';

/** The pool that a claim counts towards. */
const heldFrom = (claim: IPClaim) => (claim.status?.address ? poolNameOf(claim) : undefined);

/** Keeps each pool's `allocated` current. */
export function addPoolController(manager: Manager): void {
  const holders = manager.cache.informer(IPClaim).index('held-from-pool', heldFrom);

  manager.controller(IPPool, {
    resyncMs: 60_000,
    watches: [
      watching(
        IPClaim,
        (claim) => {
          const name = heldFrom(claim);
          return name ? { name } : undefined;
        },
        { filter: (claim, previous) => heldFrom(claim) !== (previous && heldFrom(previous)) },
      ),
    ],
    reconcile({ metadata, spec }, { status }) {
      status.set({ allocated: holders.get(metadata.name).length });
      if (parseRange(spec.cidr)) status.condition('Ready', true, 'Serving');
      else status.condition('Ready', false, 'InvalidCIDR', `"${spec.cidr}" is not a valid CIDR.`);
    },
  });
}
