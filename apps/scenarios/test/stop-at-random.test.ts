import { setTimeout } from 'node:timers/promises';
import { ConfigMap, Secret } from '@keelson/manager';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { trackHandles } from './support/handles.js';
import { aborted, CHECKPOINTS, ELECTION, LOOPBACK, open, useWorkbench } from './support/workbench.js';

useWorkbench();
const seed = Number(process.env.KEELSON_SEED ?? Math.floor(Math.random() * 2 ** 31));

/** An undisturbed start. Whatever happens, a prefix of it is seen. */
const START = [
  'beforeCacheSync',
  'afterCacheSync',
  'replica started',
  'beforeLeaderCacheSync',
  'afterLeaderCacheSync',
  'leader started',
  'preflight',
  'reconcile',
];
const STOP = ['beforeShutdown', 'leader stopped', 'leadershipEnded', 'replica stopped', 'afterShutdown'];

const plans = fc.record({
  action: fc.constantFrom('stop', 'fail'),
  at: fc.constantFrom(...START, ...STOP),
  /** How long after that point a stop comes, so that it lands between the points too. */
  lag: fc.record({ ms: fc.constantFrom(0, 0, 1, 3, 10, 30), microtasks: fc.nat(40) }),
  election: fc.boolean(),
});

async function play(bench, { action, at, lag, election }) {
  const manager = bench.manager({ leaderElection: election && ELECTION, probes: LOOPBACK });
  const [events, states, stops] = [[], [], []];
  const fault = new Error(`a fault at ${at}`);
  async function stopSoon() {
    if (lag.ms > 0) await setTimeout(lag.ms);
    for (let turn = 0; turn < lag.microtasks; turn++) await undefined;
    await manager.stop().catch(() => {}); // `done` tells the same.
  }
  function reach(point) {
    events.push(point);
    if (point === 'reconcile' || (point === at && action === 'stop')) stops.push(stopSoon());
    else if (point === at) throw fault;
  }
  const runnable = (name) => ({
    name,
    async run({ signal, ready }) {
      reach(`${name} started`);
      ready();
      await aborted(signal);
      reach(`${name} stopped`);
    },
  });

  manager.status.subscribe(({ state }) => states.at(-1) === state || states.push(state));
  for (const checkpoint of CHECKPOINTS) manager.hooks.on(checkpoint, 'record', () => reach(checkpoint));
  manager.cache.informer(Secret, { ...bench.here, runOn: 'leader' });
  manager.add(runnable('replica'), { runOn: 'every-replica' });
  const needs = [manager.add(runnable('leader'), { runOn: 'leader' })];
  const [preflight, reconcile] = [() => reach('preflight'), () => reach('reconcile')];
  manager.controller(ConfigMap, { ...bench.here, needs, preflight, reconcile });

  const [started, done] = await Promise.allSettled([manager.start(), manager.done]);
  const [eventsAtDone, { components }] = [[...events], manager.status.snapshot()];
  await Promise.all(stops);
  return { events, eventsAtDone, states, components, fault, started, done };
}

it(`keeps its order and leaks nothing, wherever it is stopped or fails (KEELSON_SEED=${seed})`, async (context) => {
  console.info(`replay with KEELSON_SEED=${seed}`);
  const bench = await open(context);
  await bench.putConfigMap('a');
  const property = fc.asyncProperty(plans, async (plan) => {
    const handles = trackHandles();
    const { events, eventsAtDone, states, components, fault, started, done } = await handles.within(() =>
      play(bench, plan),
    );
    expect(await handles.leaked()).toEqual([]);
    expect(events).toEqual(eventsAtDone);

    const failed = plan.action === 'fail' && plan.at !== 'reconcile';
    const starts = events.filter((event) => START.includes(event));
    expect(starts).toEqual(START.slice(0, starts.length));
    const ran = (name) => events.includes(`${name} started`) && !(failed && plan.at === `${name} started`);
    const due = { 'leader stopped': ran('leader'), 'replica stopped': ran('replica') };
    // A term can be won just as the stop begins, and end with no checkpoint passed.
    due.leadershipEnded = events.includes('beforeLeaderCacheSync') || events.includes('leadershipEnded');
    const stopsSeen = events.filter((event) => STOP.includes(event));
    const expected = STOP.filter((event) => due[event] ?? true);
    // A term that fails at a checkpoint is over before the stop begins.
    if (failed && plan.at.endsWith('LeaderCacheSync')) expected.unshift(...expected.splice(1, 1));
    expect(stopsSeen).toEqual(expected);
    expect(events.at(-1)).toBe('afterShutdown');

    const life = ['pending', 'starting', 'running', 'stopping', failed ? 'failed' : 'stopped'];
    expect(states).toEqual(life.filter((state) => state !== 'running' || states.includes(state)));
    expect(components.filter(({ state }) => !['pending', 'stopped', 'failed'].includes(state))).toEqual([]);
    expect(done.reason?.message).toEqual(failed ? expect.stringContaining(fault.message) : undefined);
    if (started.reason && started.reason !== done.reason) expect(started.reason.name).toBe('AbortError');
    // A bid that was cut off on its way can land after the last look at the Lease, so only a term's release is certain.
    if (due.leadershipEnded) expect(await bench.holder()).toBe('');
    else await bench.setHolder('').catch((error) => expect(error.code).toBe(404));
  });
  await fc.assert(property, { seed, numRuns: 80, endOnFailure: true });
}, 240_000);
