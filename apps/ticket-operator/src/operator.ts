import { createManager, defineResource, type ManagerOptions } from '@keelson/manager';
import { z } from 'zod';

export const Ticket = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Ticket',
  plural: 'tickets',
  spec: z.object({ queue: z.string() }),
  status: z.object({ number: z.int() }),
  validations: [{ path: 'spec.queue', rule: 'self == oldSelf' }],
});
export const crds = [Ticket];

export function createOperator(settings: Omit<ManagerOptions, 'name'>) {
  const manager = createManager({ name: 'numbering', leaderElection: true, sharding: { shards: 64 }, ...settings });
  manager.shardBy(Ticket, { id: 'queue', key: ({ spec }) => spec.queue });
  const tickets = manager.cache.informer(Ticket, { runOn: 'shard' });

  // Built anew for each shard that this replica gets, from a cache that has caught up with its last holder.
  const counters = manager.hooks.provide(
    'afterLeaderCacheSync',
    'counters',
    ({ term }) => {
      const last = new Map<string, number>();
      for (const { spec, status } of tickets.forTerm(term).list()) {
        if (status?.number) last.set(spec.queue, Math.max(last.get(spec.queue) ?? 0, status.number));
      }
      return last;
    },
    { runOn: 'shard' },
  );

  manager.controller(Ticket, {
    runOn: 'shard',
    standardStatus: true,
    concurrency: 8,
    reconcile({ spec: { queue }, status: stored }, { status, term }) {
      if (stored?.number) return;
      const number = (counters.get(term).get(queue) ?? 0) + 1;
      counters.get(term).set(queue, number);
      status.set({ number });
    },
  });
  return manager;
}
