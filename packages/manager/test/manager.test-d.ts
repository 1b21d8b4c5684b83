// Checked by the compiler, and never run.
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import { ConfigMap, createManager, defineResource, requeueAfter, type StartError, type Term } from '../src/index.js';

const Ticket = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Ticket',
  plural: 'tickets',
  spec: z.object({ title: z.string() }),
  status: z.object({ number: z.int().optional() }),
});

await using manager = createManager({
  name: 'numbering',
  leaderElection: { namespace: 'default', leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2_000 },
  probes: { port: 8081, host: '127.0.0.1' },
  onFailure: ({ component, error, attempt }) => (attempt < 3 && component !== error.message ? 'retry' : 'fail'),
  onStartFailures: (failures) => (failures.length > 1 ? 'fail' : undefined),
});
// @ts-expect-error Durations are numbers.
createManager({ name: 'numbering', shutdownGraceMs: '25s' });
// @ts-expect-error There is no such policy.
createManager({ name: 'numbering', onFailure: 'ignore' });
createManager({ name: 'numbering', leaderElection: { name: 'lock' }, probes: { port: 0, details: 'everyone' } });
expectTypeOf([manager.start(), manager.stop(), manager.run(), manager.done]).toEqualTypeOf<Promise<void>[]>();
expectTypeOf<StartError['failures'][number]>().toEqualTypeOf<{ readonly component: string; readonly error: Error }>();
expectTypeOf(manager.status.snapshot().leader).toBeBoolean();
expectTypeOf(manager.status).not.toHaveProperty('reporter');
expectTypeOf(manager.hooks).not.toHaveProperty('run');

const tickets = manager.cache.informer(Ticket);
expectTypeOf(tickets.get({ namespace: 'default', name: 'a' })?.spec.title).toEqualTypeOf<string | undefined>();
// @ts-expect-error Cached objects are read-only all the way down.
tickets.list()[0]!.spec.title = 'changed';
const unsubscribe: () => void = tickets.subscribe(
  (event) => {
    expectTypeOf(event.type).toEqualTypeOf<'added' | 'updated' | 'deleted' | 'resync'>();
    if (event.type === 'updated') expectTypeOf(event.previous.spec.title).toBeString();
    else expectTypeOf(event).not.toHaveProperty('previous');
  },
  { resyncMs: 2_000 },
);
unsubscribe();

const titles = manager.hooks.provide('afterCacheSync', 'titles', async (context) => {
  expectTypeOf<keyof typeof context>().toEqualTypeOf<'client' | 'signal' | 'log'>();
  context.signal.throwIfAborted();
  return tickets.list().map(({ spec }) => spec.title);
});
expectTypeOf(titles.get).toEqualTypeOf<() => string[]>();
const counter = manager.hooks.provide('afterLeaderCacheSync', 'counter', ({ term }) => ({ last: term.number }), {
  needs: [tickets],
  timeoutMs: 5_000,
  onFailure: 'retry',
});
expectTypeOf(counter.get).toEqualTypeOf<(term: Term) => { last: number }>();
// @ts-expect-error There is no such checkpoint.
manager.hooks.on('afterSync', 'typo', () => {});

manager.add({ name: 'sweeper', run: ({ term }) => void counter.get(term) }, { runOn: 'leader', onFailure: 'retry' });
manager.add(
  {
    name: 'exporter',
    once: true,
    async run(context) {
      expectTypeOf<keyof typeof context>().toEqualTypeOf<
        'signal' | 'overrun' | 'ready' | 'degraded' | 'log' | 'client'
      >();
      context.ready();
    },
  },
  { runOn: 'every-replica', critical: true },
);
// @ts-expect-error `runOn` has no default here.
manager.add({ name: 'nowhere', run() {} }, {});
// @ts-expect-error What runs on every replica has no term.
manager.add({ name: 'termless', run: ({ term }: { term: Term }) => void term }, { runOn: 'every-replica' });

manager.controller(Ticket, {
  owns: [ConfigMap],
  preflight: ({ term }) => expectTypeOf(term).toEqualTypeOf<Term>(),
  async reconcile(ticket, { apply, status, term }) {
    const number = ticket.status?.number ?? ++counter.get(term).last;
    status.set({ number });
    // @ts-expect-error The schema says that it is a number.
    status.set({ number: 'one' });
    await status.flush();
    await apply(ConfigMap, { data: { number: String(number) } });
    status.condition('Ready', 'Unknown', 'Numbered');
    if (number > 1) return requeueAfter(1_000);
  },
});
manager.controller(Ticket, {
  runOn: 'every-replica',
  reconcile(ticket, context) {
    expectTypeOf(ticket.spec.title).toBeString();
    expectTypeOf(context).not.toHaveProperty('term');
  },
});
// @ts-expect-error A number is no request to requeue.
manager.controller(Ticket, { reconcile: () => 1_000 });

manager.controller(ConfigMap, {
  reconcile(_, { status }) {
    // @ts-expect-error A ConfigMap has no status.
    status.condition('Ready', true, 'Done');
  },
});
