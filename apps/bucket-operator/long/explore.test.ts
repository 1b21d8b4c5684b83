import { explore } from '@keelson/harness';
import { createManager, Secret } from '@keelson/manager';
import { expect, it } from 'vitest';
import { connect } from '../src/api.js';
import { Bucket } from '../src/operator.js';
import { against } from '../test/module.js';
import { startService } from '../test/service.js';

const script = (service, { deletes }) => ({
  outside: { reset: service.reset, state: () => service.buckets().map(({ versioning }) => ({ versioning })) },
  async scenario({ client, namespace, settled }) {
    await client.create(Secret, { metadata: { namespace, name: 'login' }, stringData: { key: service.rotate('a') } });
    await client.create(Bucket, { metadata: { namespace, name: 'a' }, spec: { credentials: 'login' } });
    if (deletes) await settled().then(() => client.delete(Bucket, { namespace, name: 'a' }));
  },
});

it.for([{ deletes: false }, { deletes: true }])('finds nothing in the bucket operator: %o', async (options) => {
  await using service = await startService();
  const faults = [];
  const onProgress = (line) => faults.push(line);
  const { findings } = await explore({ operator: against(service), ...script(service, options), onProgress });
  expect(findings).toEqual([]);
  expect(faults.filter((line) => line.includes('the call to create bucket'))).toHaveLength(4);
});

it('finds the duplicate where settleMs is shorter than the lag of the list', async () => {
  await using service = await startService({ listLagMs: 5_000 });
  const operator = against(service, { settleMs: 0 });
  const { findings } = await explore({ operator, ...script(service, {}), only: 'lost-reply:1:create' });
  expect(findings).toMatchObject([{ message: expect.stringContaining('the outside state has false at [1]') }]);
});

it('finds the duplicate of an operator that creates, and then stores the id', async () => {
  await using service = await startService();
  function createOperator(settings) {
    const manager = createManager({ name: 'buckets', leaderElection: true, ...settings });
    manager.controller(Bucket, {
      reads: [Secret],
      async reconcile({ spec, status: stored }, { read, status, signal }) {
        const credentials = await read(Secret, { name: spec.credentials });
        if (stored?.id || !credentials) return;
        status.set({ id: await connect(service.url, credentials, signal).create({ versioning: false }) });
        await status.flush();
      },
    });
    return manager;
  }
  const { findings } = await explore({ operator: { crds: [Bucket], createOperator }, ...script(service, {}) });
  expect(findings.map(({ message }) => message)).toEqual([
    expect.stringContaining('the outside state has false at [1]'),
  ]);
});
