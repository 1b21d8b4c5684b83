import { explore } from '@keelson/harness';
import { expect, it } from 'vitest';
import { IPClaim, IPPool } from '../src/api.js';
import * as operator from '../src/operator.js';
import { inProject } from '../test/process.js';

it('ends alike under every fault, and never gives an address twice', async () => {
  const { findings } = await explore({
    operator,
    crds: [inProject('test/dnsendpoints.yaml')],
    async scenario({ client, namespace, settled }) {
      const claim = (name, more?) =>
        client.create(IPClaim, { metadata: { namespace, name }, spec: { pool: 'office', ...more } });
      await client.create(IPPool, { metadata: { name: 'office' }, spec: { cidr: '10.0.0.1/32' } });
      await claim('first', { hostname: 'first.example.com' });
      await settled();
      await claim('second');
      await client.delete(IPClaim, { namespace, name: 'first' });
    },
    async invariant({ client }) {
      const addresses = (await client.list(IPClaim)).items.flatMap(({ status }) => status?.address ?? []);
      expect(addresses).toEqual([...new Set(addresses)]);
    },
  });
  expect(findings).toEqual([]);
});
