import { ConfigMap, Job } from '@keelson/client';
import { describe, it } from 'vitest';
import { customKind, forEver, isList, names, plane, setUp } from '../setup.js';

const workers = (work) => Promise.all(Array.from({ length: 100 }, work));

describe.concurrent('trouble is not multiplied', () => {
  it('reads once for a failed write, however many workers wait for the answer', async (test) => {
    const { cache, client, draft, inform, lists, proxy } = await setUp(test);
    const informer = inform();
    await cache.start();
    proxy.inject({ method: 'PATCH' }, { status: 500 });
    const before = lists().length;
    await workers(async (_, at) => {
      await client.apply(ConfigMap, draft(`child-${at}`)).catch(() => {});
      await informer.resolveDoubts(forEver());
    });
    test.expect(informer.inDoubt).toBe(false);
    test.expect(lists().length - before).toBe(100);
  });

  it('lists one namespace, once, after a create with generateName has failed', async (test) => {
    const { expect } = test;
    const { cache, client, namespace, proxy } = await setUp(test);
    const informer = cache.informer(ConfigMap, { labelSelector: { namespace } });
    await cache.start();
    proxy.holdReply({ watch: true });
    proxy.dropReply({ method: 'POST' });
    const metadata = { namespace, generateName: 'child-', labels: { namespace } };
    await expect(client.create(ConfigMap, { metadata })).rejects.toThrow();
    const before = proxy.requests.length;
    await workers(() => informer.resolveDoubts(forEver()));
    const reads = proxy.requests.slice(before).filter(({ watch }) => !watch);
    expect(reads.map(({ path }) => path.split('?')[0])).toEqual([`/api/v1/namespaces/${namespace}/configmaps`]);
    expect(informer.list()).toHaveLength(1);
  });

  it('lists only a few of its namespaces at once', async (test) => {
    const { cache, proxy } = await setUp(test);
    const namespaces = Array.from({ length: 30 }, (_, at) => `absent-${at}`);
    cache.informer(ConfigMap, { namespaces });
    const isListing = (request) => isList(request) || request.path.includes('sendInitialEvents');
    let most = 0;
    proxy.delay((request) => {
      most = Math.max(
        most,
        proxy.requests.filter((other) => other.open && other.status === undefined && isListing(other)).length,
      );
      return isListing(request);
    }, 20);
    await cache.start();
    test.expect(most).toBeGreaterThan(1);
    test.expect(most).toBeLessThanOrEqual(4);
  });
});

describe.concurrent('a field selector that is no path', () => {
  it('leaves an own write in doubt, rather than hiding the object', async (test) => {
    const { cache, client, inform, key, proxy } = await setUp(test);
    const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] };
    await client.create(Job, { metadata: key('job'), spec: { template: { spec: pod } } });
    const informer = inform({ fieldSelector: 'status.successful=0' }, Job);
    await cache.start();
    proxy.holdReply({ watch: true });
    await client.patch(Job, key('job'), { metadata: { labels: { seen: 'yes' } } });
    test.expect([names(informer.list()), informer.inDoubt]).toEqual([['job'], true]);
    await informer.resolveDoubts(forEver());
    test.expect(informer.get(key('job')).metadata.labels.seen).toBe('yes');
  });
});

describe.concurrent('declaring an informer again', () => {
  it('makes it critical for any user that asks', async (test) => {
    const { inform, stateOf } = await setUp(test);
    const informer = inform({ usedBy: 'controller' });
    test.expect(stateOf(informer).critical).toBe(false);
    inform({ critical: true });
    test.expect(stateOf(informer).critical).toBe(true);
  });

  it('tries again after it has failed', async (test) => {
    const { cache, clock, inform, stateOf } = await setUp(test);
    const [crd, Latecomer] = customKind('Latecomer');
    await cache.start();
    const informer = inform({}, Latecomer);
    await test.expect.poll(() => stateOf(informer).state).toBe('retrying');
    clock.skip(120_000);
    await test.expect(informer.whenReady(forEver())).rejects.toThrow('not served');
    await plane.installCrds(crd);
    await inform({}, Latecomer).whenReady(forEver());
    test.expect(informer.list()).toEqual([]);
  });
});
