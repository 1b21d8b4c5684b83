// The test keeps the history of what was committed. Whatever a hook at checkpoint 4 reads must include all of it that came
// before the term.
import { defineResource } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import fc from 'fast-check';
import { z } from 'zod';
import { leadershipTests } from './leadership-replicas.js';

const SEEDS = process.env.KEELSON_SEED?.split(',').map(Number) ?? [1, 2];
const TERMS = 8;
const ticketsUpTo = (max) =>
  defineResource({
    group: 'example.com',
    version: 'v1',
    kind: 'Ticket',
    plural: 'tickets',
    spec: z.object({ value: z.int().max(max) }),
  });
/** Stricter than its CRD, so that a 9 is stored but invalid. */
const Ticket = ticketsUpTo(5);
const { test } = leadershipTests({ crds: [customResourceDefinition(ticketsUpTo(9))] });

const POLICIES = {
  fail: 'fail',
  retry: 'retry',
  continue: 'continue',
  'a function': ({ attempt }) => (attempt < 5 ? 'retry' : 'continue'),
};

const WATCH = { watch: true, path: '/tickets' };
const LIST = { method: 'GET', watch: false, path: '/tickets' };
const LAGS = {
  none() {},
  late: (proxy) => proxy.delay(WATCH, 1_000),
  held: (proxy) => proxy.holdReply(WATCH),
  deaf: (proxy) => proxy.blackHole({ ...WATCH, times: 1 }),
};

const write = fc.record({ name: fc.constantFrom(...'abcd'), value: fc.constantFrom(1, 2, 3, 9, undefined) });
const round = fc.record({
  lag: fc.constantFrom(...Object.keys(LAGS)),
  failedLists: fc.constantFrom(0, 1, 1, 3),
  writes: fc.array(write, { minLength: 1, maxLength: 4 }),
  crash: fc.boolean(),
  needs: fc.boolean(),
});

for (const seed of SEEDS) {
  for (const [policy, onFailure] of Object.entries(POLICIES)) {
    test(`under '${policy}', checkpoint 4 reads every write from before its term, seed ${seed}`, async (scene) => {
      const { expect, namespace } = scene;
      const committed = {};
      /** What each hook read, beside the history as it was at that moment. Nothing is written between terms. */
      const reads = [];

      async function replica(identity, needs) {
        const self = await scene.replica(identity, { onFailure });
        const informer = self.manager.cache.informer(Ticket, { namespaces: [namespace] });
        const index = informer.index('all', () => 'all');
        const asHistory = (objects) =>
          Object.fromEntries(objects.map(({ metadata, spec }) => [metadata.name, spec.value]));
        for (const [name, read] of Object.entries({ list: () => informer.list(), index: () => index.get('all') })) {
          const look = () => void reads.push({ identity, found: asHistory(read()), history: { ...committed } });
          self.manager.hooks.on('afterLeaderCacheSync', name, look, { needs: needs ? [informer] : [] });
        }
        return self;
      }

      let leader = await replica('r0-', false);
      await leader.lead();
      for (const [at, { lag, failedLists, writes, crash, needs }] of fc
        .sample(round, { seed, numRuns: TERMS })
        .entries()) {
        const [last, next] = [`r${at}-`, `r${at + 1}-`];
        const standby = await replica(next, needs);
        await standby.follow(last);
        LAGS[lag](standby.proxy);
        const { client } = leader.terms.at(-1);
        for (const { name, value } of writes) {
          if (value)
            await client.apply(ticketsUpTo(9), { metadata: { namespace, name }, spec: { value } }, { force: true });
          else await client.delete(Ticket, { namespace, name });
          if (value) committed[name] = value;
          else delete committed[name];
        }
        if (failedLists > 0) standby.proxy.inject({ ...LIST, times: failedLists }, { status: 500 });
        if (crash) {
          leader.proxy.reset({});
          await scene.writeLease({ holderIdentity: last, leaseDurationSeconds: 1 });
        } else {
          await leader.manager.stop();
        }
        await expect
          .poll(() => scene.journal.some((line) => line.startsWith(next) && line.endsWith(' works')))
          .toBe(true);
        expect(reads.filter(({ identity }) => identity === next).length).toBeGreaterThanOrEqual(2);
        for (const { found, history } of reads) expect(found).toEqual(history);
        standby.proxy.clear();
        await leader.manager.stop();
        leader = standby;
      }
    });
  }
}
