import type { Informer, Term } from '@keelson/manager';
import { parseAddress, type Address } from './addresses.js';
import type { IPClaim, IPPool } from './api.js';
import { rangeOf } from './stored.js';
import { AllocationTable } from './table.js';

/**
 * Builds a term's table from the claims, terminating and invalid ones included, and keeps it current until the term
 * ends. Called any earlier than checkpoint 4, it could miss an address that the last leader gave out, and give it out again.
 */
export async function rebuildTable(
  claims: Informer<IPClaim>,
  pools: Informer<IPPool>,
  term: Term,
  onFreed: (address: Address) => void,
): Promise<AllocationTable> {
  const table = new AllocationTable();
  const followClaims = claims.subscribe(({ type, object: { metadata, status } }) => {
    if (type === 'deleted') return table.release(metadata.uid).forEach(onFreed);
    const address = status?.address ? parseAddress(status.address) : undefined;
    if (address !== undefined) table.hold(metadata.uid, address);
  });
  const followPools = pools.subscribe(({ type, object }) => {
    const range = type === 'deleted' && rangeOf(object);
    if (range) table.forget(range);
  });
  term.signal.addEventListener('abort', followClaims);
  term.signal.addEventListener('abort', followPools);
  await followClaims.whenSynced(term.signal);
  return table;
}
