import { ConfigMap, ConflictError, isOutage, NotFoundError } from '@keelson/client';
import fc from 'fast-check';
import { setTimeout } from 'node:timers/promises';
import { describe, it } from 'vitest';
import { forEver, others, plane, setUp } from '../setup.js';

const SEEDS = process.env.KEELSON_SEED?.split(',').map(Number) ?? [1, 2, 3, 4];
const STEPS = 250;

const WRITES = {
  apply: (client, key, { value, inside }) =>
    client.apply(
      ConfigMap,
      { metadata: { ...key, labels: inside ? { in: 'yes' } : {} }, data: { value } },
      { force: true },
    ),
  hold: (client, key) => client.patch(ConfigMap, key, { metadata: { finalizers: ['a.io/a'] } }),
  free: (client, key) => client.patch(ConfigMap, key, { metadata: { finalizers: null } }),
  delete: (client, key) => client.delete(ConfigMap, key),
};

const FAULTS = {
  reset: (proxy) => proxy.resetConnections(),
  goAway: (proxy) => proxy.goAway(),
  delay: (proxy) => proxy.delay({ watch: true }, 40),
  stall: (proxy) => proxy.holdReply({ watch: true }),
  cut: (proxy) => proxy.reset({ method: 'GET', times: 3 }, { afterBytes: 400 }),
  loseReply: (proxy) => proxy.dropReply({ method: 'PATCH', times: 1 }),
  loseDelete: (proxy) => proxy.dropReply({ method: 'DELETE', times: 1 }),
  expire: (proxy) => [proxy.inject({ watch: true, times: 2 }, { status: 410 }), proxy.resetConnections()],
  html: (proxy) => [
    proxy.inject({ method: 'GET', times: 2 }, { status: 200, body: '<html>' }),
    proxy.resetConnections(),
  ],
  throttle: (proxy) => proxy.inject({ times: 2 }, { status: 429, headers: { 'retry-after': '0' } }),
  heal: (proxy) => proxy.clear(),
};

const step = fc.record({
  write: fc.constantFrom('apply', 'apply', 'apply', 'apply', 'delete', 'delete', 'hold', 'free'),
  name: fc.constantFrom(...'abcdef'),
  value: fc.constantFrom(...'xyz'),
  inside: fc.boolean(),
  ours: fc.boolean(),
  fault: fc.oneof(
    { arbitrary: fc.constant(undefined), weight: 5 },
    fc.constantFrom('heal', 'heal', ...Object.keys(FAULTS)),
  ),
});

const byName = (objects) => Object.fromEntries(objects.map((object) => [object.metadata.name, object]));
const versionOf = (object) => BigInt(object.metadata.resourceVersion);

/** Rebuilds the state from a handler's events, and notes each that could not follow those before it. */
function replay(informer, violations, slow) {
  const state = {};
  const handler = ({ type, object, previous }) => {
    const { name, uid } = object.metadata;
    const known = state[name];
    const fits = {
      added: () => !known,
      updated: () => known === previous && known.metadata.uid === uid && versionOf(known) < versionOf(object),
      deleted: () => known?.metadata.uid === uid,
      resync: () => known === object,
    };
    if (!fits[type]()) violations.push(`${informer.name}: ${type} ${name} at ${versionOf(object)}`);
    if (type === 'deleted') delete state[name];
    else state[name] = object;
    return slow && setTimeout(15);
  };
  informer.subscribe(handler, { resyncMs: 200 });
  return state;
}

describe.concurrent.for(SEEDS)('random writes under random faults, seed %i', (seed) => {
  it('leave store, indexes and handlers equal to the server, and never hide a write of ours', async (test) => {
    const { expect } = test;
    const { cache, client, clock, inform, key, namespace, proxy } = await setUp(test, {
      http2: seed % 4 !== 0,
      pageSize: 2,
    });
    const violations = [];
    const views = ['', 'in'].map((labelSelector) => {
      const informer = inform({ labelSelector });
      const index = informer.index('value', ({ data }) => data.value);
      return {
        labelSelector,
        informer,
        index,
        replays: [false, true].map((slow) => replay(informer, violations, slow)),
      };
    });
    /** The version of our last write to each name, and the UIDs that we deleted. */
    const [written, deleted] = [new Map(), new Set()];
    const checkReads = () => {
      for (const object of views.flatMap(({ informer }) => informer.list())) {
        const { name, uid } = object.metadata;
        if (deleted.has(uid) || versionOf(object) < (written.get(name) ?? 0))
          violations.push(`${name} is stale at ${versionOf(object)}`);
      }
    };
    client.observeWrites(() => (outcome) => {
      if (outcome.type === 'deleted') deleted.add(outcome.uid);
      if (outcome.type === 'stored') written.set(outcome.name, BigInt(outcome.resourceVersion));
    });
    await cache.start();
    for (const { informer } of views) informer.subscribe(checkReads);

    for (const [at, { write, name, ours, fault, ...fields }] of fc
      .sample(step, { seed, numRuns: STEPS, unbiased: true })
      .entries()) {
      FAULTS[fault]?.(proxy);
      await WRITES[write](ours ? client : others, key(name), fields).catch((error) => {
        if (!(
          isOutage(error) ||
          error instanceof NotFoundError ||
          error instanceof ConflictError ||
          error.code === 422
        ))
          throw error;
      });
      checkReads();
      clock.skip(500);
      if (at === STEPS / 2) for (const view of views) view.replays.push(replay(view.informer, violations));
    }

    proxy.clear();
    for (const { labelSelector, informer, index, replays } of views) {
      const { items } = await plane.request(
        'GET',
        `/api/v1/namespaces/${namespace}/configmaps?labelSelector=${labelSelector}`,
      );
      const expected = items.map(({ metadata: { managedFields, ...metadata }, data }) => ({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata,
        data,
      }));
      await expect
        .poll(() => (clock.skip(500), [byName(informer.list()), ...replays]))
        .toEqual(Array(4).fill(byName(expected)));
      for (const value of 'xyz')
        expect(byName(index.get(value))).toEqual(byName(expected.filter(({ data }) => data.value === value)));
      await informer.resolveDoubts(forEver());
    }
    expect(violations).toEqual([]);
    expect(Math.min(written.size, deleted.size)).toBeGreaterThan(0);
  });
});
