import { createManager, defineResource, requeueAfter, Secret, type ManagerOptions } from '@keelson/manager';
import { z } from 'zod';
import { connect, isRefusal, SERVICE } from './api.js';

export const Bucket = defineResource({
  group: 'storage.example.com',
  version: 'v1',
  kind: 'Bucket',
  plural: 'buckets',
  spec: z.object({ credentials: z.string(), versioning: z.boolean().default(false) }),
  validations: [{ path: 'spec.credentials', rule: 'self == oldSelf', message: 'a bucket stays in its account' }],
});
export const crds = [Bucket];

export function createOperator(settings: Omit<ManagerOptions, 'name'>, { url, settleMs, resyncMs } = SERVICE) {
  const manager = createManager({ name: 'buckets', leaderElection: true, ...settings });
  manager.controller(Bucket, {
    standardStatus: true,
    reads: [{ resource: Secret, hold: true }],
    concurrency: 8,
    resyncMs,
    throttleBy: ({ metadata, spec }) => `${metadata.namespace}/${spec.credentials}`,
    async reconcile({ spec }, { read, createOnce, forgetCreated, signal }) {
      const api = connect(url, await read(Secret, { name: spec.credentials }, { hold: true }), signal);
      const id = await createOnce('bucket', {
        create: ({ token }) => api.create({ versioning: spec.versioning, tag: token }),
        find: ({ token }) => api.idByTag(token),
        isRefusal,
        settleMs,
      });
      if ((await api.update(id, { versioning: spec.versioning })) !== 'gone') return;
      await forgetCreated('bucket');
      return requeueAfter(0);
    },
    finalizer: {
      name: 'storage.example.com/bucket',
      async cleanup({ spec }, { read, createdId, signal }) {
        const api = connect(url, await read(Secret, { name: spec.credentials }), signal);
        const id = await createdId('bucket', { find: ({ token }) => api.idByTag(token), settleMs });
        if (id && (await api.remove(id)) !== 'gone') return requeueAfter(500);
      },
    },
  });
  return manager;
}
