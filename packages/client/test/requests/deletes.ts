import { describe, it } from 'vitest';
import { ConfigMap, ConflictError, defineResource, Job, Secret } from '../../src/index.js';
import { connect, failureOf, plane, podSpec } from './setup.js';

const ReplicationController = defineResource({
  group: '',
  version: 'v1',
  kind: 'ReplicationController',
  plural: 'replicationcontrollers',
});
const job = (metadata) => ({ metadata, spec: { template: { spec: podSpec() } } });

// This control plane collects no garbage, so an object that is orphaning its dependents stays, with that finalizer.
describe.concurrent('delete', () => {
  it('spares an object that replaced the one whose uid is in the key', async (test) => {
    const { expect } = test;
    const { client, key } = await connect(test);
    for (const [resource, draft] of [
      [Secret, { metadata: key('a') }],
      [Job, job(key('a'))],
    ]) {
      const old = await client.create(resource, draft);
      expect(await client.delete(resource, old.metadata)).toBe(true);
      expect(await client.delete(resource, old.metadata)).toBe(false);
      const { metadata } = await client.create(resource, draft);
      const error = await failureOf(client.delete(resource, old.metadata));
      expect([error.constructor, error.code]).toEqual([ConflictError, 409]);
      expect(error.message).toContain('pass only { namespace, name }');
      expect(await client.delete(resource, old.metadata, { preconditions: { uid: metadata.uid } })).toBe(true);
    }
  });

  it('does not orphan the pods of a Job or a ReplicationController', async (test) => {
    const { client, key } = await connect(test);
    const template = { metadata: { labels: { app: 'a' } }, spec: { ...podSpec(), restartPolicy: 'Always' } };
    await client.create(Job, job(key('a')));
    await client.create(ReplicationController, { metadata: key('a'), spec: { template } });
    for (const resource of [Job, ReplicationController]) {
      test.expect(await client.delete(resource, key('a'))).toBe(true);
      test.expect(await client.find(resource, key('a'))).toBeUndefined();
    }
  });

  it('needs no other right for that', async (test) => {
    const user = await plane.createUser({ rules: [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['delete'] }] });
    const [{ client, key }, limited] = await Promise.all([connect(test), connect(test, { user })]);
    for (const name of 'ab') await client.create(Job, job(key(name)));
    await client.delete(Job, key('b'), { propagationPolicy: 'Orphan' });
    await limited.client.delete(Job, key('a'));
    await limited.client.delete(Job, (await client.get(Job, key('b'))).metadata);
    test.expect(await client.find(Job, key('a'))).toBeUndefined();
    test.expect((await client.get(Job, key('b'))).metadata.finalizers).toEqual(['orphan']);
  });

  it.for([
    ['Orphan', 'orphan'],
    ['Foreground', 'foregroundDeletion'],
  ])('keeps the policy %s of a deletion under way', async ([propagationPolicy, finalizer], test) => {
    const { client, key, create } = await connect(test);
    await Promise.all([client.create(Job, job(key('a'))), create('a')]);
    for (const resource of [Job, ConfigMap]) {
      await client.delete(resource, key('a'), { propagationPolicy });
      await client.delete(resource, key('a'));
      test.expect((await client.get(resource, key('a'))).metadata.finalizers).toEqual([finalizer]);
    }
  });

  it('keeps an orphaning that begins while it is on its way', async (test) => {
    const { client, key, proxy } = await connect(test);
    await client.create(Job, job(key('a')));
    const held = proxy.holdRequest({ method: 'DELETE', times: 1 });
    const deleting = client.delete(Job, key('a'));
    await held.hit;
    await client.delete(Job, key('a'), { propagationPolicy: 'Orphan' });
    held.release();
    test.expect(await deleting).toBe(true);
    test.expect((await client.get(Job, key('a'))).metadata.finalizers).toEqual(['orphan']);
  });
});
