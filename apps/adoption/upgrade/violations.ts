// What an upgrade must never do. Each function reads the whole history of writes, and describes every case that it finds.
import type { Write } from './audit-log.js';

const CHILDREN = ['configmaps', 'dnsendpoints'];
const LEADER_WORK = ['ipclaims', 'ippools', ...CHILDREN];
const CERTIFICATES = ['secrets', 'validatingwebhookconfigurations'];

const landed = (write: Write) => write.succeeded && !write.dryRun;
const describe = ({ replica, verb, resource, name, at }: Write) =>
  `${replica} sent ${verb} ${resource}/${name} at ${at}`;

/**
 * Every replica stops cleanly, so the Lease changes hands only by a release, and only its holder does leader work. A write
 * that the server refused counts too, or the fence would hide a second leader.
 */
function secondLeaders(writes: Write[]): string[] {
  const found = [];
  let leader;
  for (const write of writes.filter(({ replica, dryRun }) => replica && !dryRun)) {
    const fromAnother = write.replica !== leader;
    if (write.resource === 'leases' && write.succeeded) {
      if (leader && fromAnother) found.push(`${describe(write)}, while ${leader} led`);
      leader = write.response.spec.holderIdentity ? write.replica : undefined;
    } else if (LEADER_WORK.includes(write.resource) && fromAnother) {
      found.push(`${describe(write)}, while ${leader ?? 'nobody'} led`);
    }
  }
  return found;
}

/** The installed policy can refuse a late write only if terms rise, and each write of leader work names its Lease and term. */
function gapsInTheFence(writes: Write[]): string[] {
  const found = [];
  let current = { replica: undefined, lease: undefined, term: -1 };
  for (const write of writes.filter((write) => write.replica && landed(write))) {
    if (write.resource === 'leases' && write.response.spec.holderIdentity) {
      const { metadata, spec } = write.response;
      const term = spec.leaseTransitions ?? 0;
      if (write.replica !== current.replica && term <= current.term) {
        found.push(`${describe(write)}, for term ${term} after term ${current.term}`);
      }
      current = { replica: write.replica, lease: `${metadata.namespace}/${metadata.name}`, term };
    } else if (LEADER_WORK.includes(write.resource) && (write.lease !== current.lease || write.term !== current.term)) {
      const carried = write.lease ? `term ${write.term} of ${write.lease}` : 'no term';
      found.push(`${describe(write)}, with ${carried} in term ${current.term} of ${current.lease}`);
    }
  }
  return found;
}

/** A claim keeps its first address, and nobody else gets that before the claim's deletion. */
function movedAddresses(writes: Write[]): string[] {
  const found = [];
  const addresses = new Map<string, string>();
  const holders = new Map<string, string>();
  const stored = writes.filter((write) => landed(write) && write.response?.kind === 'IPClaim');
  // Two writes to one claim can be stored in another order than they were received.
  const version = ({ response }: Write) => Number(response.metadata.resourceVersion);

  for (const write of stored.sort((a, b) => version(a) - version(b))) {
    const { metadata, status } = write.response;
    const [before, address] = [addresses.get(metadata.name), status?.address];
    if (before && before !== address) found.push(`${describe(write)}, and moved it from ${before} to ${address}`);
    if (!before && holders.has(address))
      found.push(`${describe(write)}, and gave it ${holders.get(address)}'s address`);
    if (!before && address) holders.set(address, metadata.name);
    if (metadata.deletionTimestamp && holders.get(address) === metadata.name) holders.delete(address);
    addresses.set(metadata.name, address);
  }
  return found;
}

/** No claim's spec changes, so a child is settled by its first write. Any further one counts, but for its clean-up. */
function rewrittenChildren(writes: Write[]): string[] {
  const found = [];
  const settled = new Set<string>();
  const deletedClaims = new Set<string>();
  for (const write of writes) {
    if (write.resource === 'ipclaims' && write.verb === 'delete' && !write.replica) deletedClaims.add(write.name);
    if (!write.replica || write.dryRun || !CHILDREN.includes(write.resource)) continue;
    const child = `${write.resource}/${write.name}`;
    if (write.verb === 'delete' && deletedClaims.has(write.name)) continue;
    if (settled.has(child)) found.push(describe(write));
    else if (landed(write)) settled.add(child);
  }
  return found;
}

/** The first replica issues the CA and publishes it. No other has a reason to write either. */
function reissuedCertificates(writes: Write[]): string[] {
  const sent = writes.filter(({ replica, resource, dryRun }) => replica && !dryRun && CERTIFICATES.includes(resource));
  return sent.filter(({ replica }) => replica !== sent[0].replica).map(describe);
}

export const violationsIn = (writes: Write[]) => ({
  secondLeaders: secondLeaders(writes),
  gapsInTheFence: gapsInTheFence(writes),
  movedAddresses: movedAddresses(writes),
  rewrittenChildren: rewrittenChildren(writes),
  reissuedCertificates: reissuedCertificates(writes),
});

export const NO_VIOLATIONS = violationsIn([]);
