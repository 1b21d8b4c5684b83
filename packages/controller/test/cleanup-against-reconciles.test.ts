import { setTimeout as sleep } from 'node:timers/promises';
import { ConflictError } from '@keelson/client';
import fc from 'fast-check';
import { describe, it } from 'vitest';
import { generationChanged } from '../src/index.js';
import { cluster, useCluster, Widget } from './operator.js';

const SEEDS = process.env.KEELSON_SEED?.split(',').map(Number) ?? [1, 2];
const STEPS = 300;
useCluster();

const SELECTIONS = {
  everything: {},
  generationChanged: { filter: generationChanged },
  'a class': { filter: ({ spec }) => spec.className === 'shop' },
  'a label': { labelSelector: { team: 'shop' } },
  'a label and generationChanged': { labelSelector: { team: 'shop' }, filter: generationChanged },
};

const FAULTS = {
  delay: (proxy) => proxy.delay({ watch: true }, 40),
  stall: (proxy) => proxy.holdReply({ watch: true }),
  cut: (proxy) => proxy.reset({ watch: true, times: 1 }, { afterBytes: 400 }),
  expire: (proxy) => [proxy.inject({ watch: true, times: 1 }, { status: 410 }), proxy.goAway()],
  heal: (proxy) => proxy.clear(),
};

const step = fc.record({
  action: fc.constantFrom('replace', 'relabel', 'reclass', 'delete', 'delete'),
  name: fc.constantFrom(...'abcd'),
  team: fc.constantFrom('shop', 'shop', 'other'),
  className: fc.constantFrom('shop', 'shop', 'other'),
  pauseMs: fc.constantFrom(0, 0, 2, 5, 20),
  fault: fc.oneof(
    { arbitrary: fc.constant(undefined), weight: 8 },
    fc.constantFrom('heal', 'heal', ...Object.keys(FAULTS)),
  ),
});

const cases = SEEDS.flatMap((seed) => Object.keys(SELECTIONS).map((selection) => [selection, seed]));

describe.concurrent.for(cases)('random lives of objects that are selected by %s, seed %i', ([selection, seed]) => {
  it('end in a cleanup for just those that were reconciled, and only once they are deleted', async (context) => {
    const { expect } = context;
    const { start, create, read, edit, admin, key, proxy, namespace } = await cluster(context);
    const [reconciled, deleted, cleaned] = [new Set(), new Set(), new Set()];
    const violations = [];
    const run = await start({
      ...SELECTIONS[selection],
      concurrency: 2,
      reconcile({ metadata: { uid, name } }) {
        if (cleaned.has(uid)) violations.push(`${name} was reconciled after its cleanup`);
        reconciled.add(uid);
      },
      finalizer: {
        name: 'example.com/cleanup',
        cleanup({ metadata: { uid, name } }) {
          if (!deleted.has(uid)) violations.push(`${name} was cleaned up before its deletion`);
          cleaned.add(uid);
        },
      },
    });
    const remove = ({ metadata }) => deleted.add(metadata.uid) && admin.delete(Widget, metadata);

    for (const { action, name, team, className, pauseMs, fault } of fc.sample(step, { seed, numRuns: STEPS })) {
      FAULTS[fault]?.(proxy);
      await sleep(pauseMs);
      const stored = await read(Widget, name);
      if (!stored) await create(name, { className }, { labels: { team } });
      // A replace of an object that is being deleted is how a person gives up its cleanup.
      else if (stored.metadata.deletionTimestamp) continue;
      else if (action === 'relabel') await edit({ metadata: { labels: { team } } }, name);
      else if (action === 'reclass') await edit({ spec: { className } }, name);
      else if (action === 'delete') await remove(stored);
      else {
        const { resourceVersion, labels } = stored.metadata;
        const replaced = admin.update(Widget, {
          metadata: { ...key(name), resourceVersion, labels },
          spec: stored.spec,
        });
        await replaced.catch((error) => expect(error).toBeInstanceOf(ConflictError));
      }
    }
    proxy.clear();
    const left = async () => (await admin.list(Widget, { namespace })).items;
    await Promise.all((await left()).map(remove));
    await expect.poll(left).toEqual([]);
    await run.settle();
    await expect.poll(() => cleaned).toEqual(reconciled);
    expect(violations).toEqual([]);
    expect(reconciled.size).toBeGreaterThan(0);
  });
});
