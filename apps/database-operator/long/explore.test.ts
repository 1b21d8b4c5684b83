import { explore } from '@keelson/harness';
import { expect, it } from 'vitest';
import { Database } from '../src/database.js';
import * as operator from '../src/operator.js';

it('ends alike under every fault', async () => {
  const { findings } = await explore({
    operator,
    async scenario({ client, namespace, markReady }) {
      const metadata = { namespace, name: 'shop' };
      const backup = { schedule: '0 3 * * *', claimName: 'backups' };
      await client.create(Database, { metadata, spec: { version: '17', storage: '1Gi', databases: ['a'], backup } });
      await markReady();
      await client.patch(Database, metadata, { spec: { backup: null, parameters: { work_mem: '8MB' } } });
      await markReady();
      await client.delete(Database, metadata);
    },
  });
  expect(findings).toEqual([]);
});
