import { isIPv6 } from 'node:net';
import type { Manager } from '@keelson/manager';
import { DNSEndpoint, IPClaim } from './api.js';
import { removeChild } from './children.js';

/** Publishes claims' hostnames through external-dns. Without its CRD this waits, and the rest of the operator works. */
export function addDnsController(manager: Manager): void {
  const endpoints = manager.cache.informer(DNSEndpoint, { onFailure: 'retry' });

  manager.controller(IPClaim, {
    name: 'dns',
    onFailure: 'retry',
    owns: [DNSEndpoint],
    async reconcile(claim, { apply, client }) {
      const { hostname } = claim.spec;
      const address = claim.status?.address;
      if (hostname && address && !claim.metadata.deletionTimestamp) {
        const endpoint = { dnsName: hostname, recordType: isIPv6(address) ? 'AAAA' : 'A', targets: [address] };
        await apply(DNSEndpoint, { spec: { endpoints: [endpoint] } });
      } else if (endpoints.get(claim.metadata)) {
        await removeChild(client, DNSEndpoint, claim);
      }
    },
    // An apply that was on its way while the claim's finalizer ran would otherwise be left behind.
    async onDeleted(claim, { client }) {
      if (endpoints.get(claim.metadata)) await removeChild(client, DNSEndpoint, claim);
    },
  });
}
