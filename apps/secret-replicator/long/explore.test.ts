import { explore } from '@keelson/harness';
import { Namespace, Secret } from '@keelson/manager';
import { expect, it } from 'vitest';
import * as operator from '../src/operator.js';

it('finds nothing in the replicator', async () => {
  const group = { [operator.GROUP]: 'web' };
  const { findings } = await explore({
    operator,
    async scenario({ client, namespace, settled }) {
      await client.create(Namespace, { metadata: { name: 'one', labels: group } });
      await client.create(Secret, {
        metadata: { namespace, name: 'pull', annotations: group },
        stringData: { a: 'b' },
      });
      await settled();
      await client.delete(Secret, { namespace, name: 'pull' });
    },
  });
  expect(findings).toEqual([]);
});
