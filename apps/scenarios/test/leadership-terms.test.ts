import { setTimeout as delay } from 'node:timers/promises';
import { ComponentError } from '@keelson/manager';
import { createGate, leadershipTests, LONG, SHORT } from './leadership-replicas.js';

const { test, testAlone } = leadershipTests();
const wholeTerm = (term, reason) =>
  ['won', 'caught up', 'works', 'rests', `ended: ${reason}`].map((step) => `${term} ${step}`);
/** Takes the Lease away, for a holder that is silent from then on. */
const USURPER = { holderIdentity: 'other', leaseDurationSeconds: 1, leaseTransitions: 1 };

test('a loss ends the term, with its state and its client, and the replica leads again', async (scene) => {
  const { replica, writeLease, create, journal, expect } = scene;
  const a = await replica('a');
  const state = a.manager.hooks.provide('afterLeaderCacheSync', 'state', ({ term }) => `of term ${term.number}`);
  const clients = [];
  a.leaderWork('keeper', ({ client }) => clients.push(client));
  await a.lead();
  expect(state.get(a.terms[0])).toBe('of term 0');
  await writeLease(USURPER);
  await expect.poll(() => clients).toHaveLength(2);

  expect(journal).toEqual([...wholeTerm('a0', 'usurped'), 'a2 won', 'a2 caught up', 'a2 works']);
  expect(a.manager.status.snapshot()).toMatchObject({ state: 'running', leader: true, term: 2 });
  expect(() => state.get(a.terms[0])).toThrow('term 0 has ended');
  expect(state.get(a.terms[1])).toBe('of term 2');
  await expect(create(clients[0], 'old')).rejects.toThrow('term 0 has ended: the Lease went to "other"');
  await create(clients[1], 'new');
  expect(a.proxy.requests.filter(({ path }) => path.includes('/configmaps'))).toHaveLength(1);
});

test('no campaign begins before old work has settled, and /healthz fails after the grace', async (scene) => {
  const { replica, writeLease, journal, expect } = scene;
  const a = await replica('a', { shutdownGraceMs: 2_000, probes: { host: '127.0.0.1', port: 0 } });
  const work = createGate();
  a.leaderWork('stuck', () => work.passed);
  const healthz = async () => (await fetch(`http://127.0.0.1:${a.manager.ports.probes}/healthz`)).status;
  await a.lead();
  expect(await healthz()).toBe(200);
  await writeLease({ ...USURPER, holderIdentity: '' });
  await expect.poll(healthz).toBe(500);
  expect(journal.at(-1)).toBe('a0 rests');
  expect(await scene.holder()).toBe('');
  work.open();
  await expect.poll(() => journal.at(-1)).toBe('a2 works');
  expect(await healthz()).toBe(200);
});

test("onLoss: 'stop' stops the manager with the cause", async ({ replica, writeLease, journal, holder, expect }) => {
  const a = await replica('a', { election: { ...LONG, onLoss: 'stop' } });
  await a.lead();
  await writeLease(USURPER);
  const error = await a.manager.done.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ComponentError);
  expect(error.cause).toMatchObject({ name: 'TermEndedError', reason: 'usurped' });
  expect(journal).toEqual(wholeTerm('a0', 'usurped'));
  expect(await holder()).toBe('other');
});

for (const checkpoint of ['beforeLeaderCacheSync', 'afterLeaderCacheSync']) {
  const hook = `hook:${checkpoint}/broken`;
  /** Its hook fails in term 0, once `failure` is opened. */
  async function brokenReplica({ replica }, onFailure, election = LONG) {
    const a = await replica('a', { election });
    const failure = createGate();
    const handler = async ({ term }) => {
      await failure.passed;
      if (term.number === 0) throw new Error('no luck');
    };
    a.manager.hooks.on(checkpoint, 'broken', handler, { onFailure });
    await a.follow('a');
    return { ...a, fail: failure.open };
  }

  test(`${checkpoint} failing under 'fail' frees the Lease and stops the manager`, async (scene) => {
    const { journal, holder, expect } = scene;
    const a = await brokenReplica(scene, 'fail');
    a.fail();
    await expect(a.manager.done).rejects.toThrow(`hook "broken" at ${checkpoint} failed: no luck`);
    expect(await holder()).toBe('');
    expect(journal).not.toContain('a0 works');
  });

  test(`${checkpoint} failing under 'retry' lets another replica try first`, async (scene) => {
    const { replica, journal, expect } = scene;
    const a = await brokenReplica(scene, 'retry', { ...LONG, retryPeriodMs: 2_000 });
    const b = await replica('b');
    // Slower than an immediate second bid would be.
    b.proxy.blackHole({ watch: true, path: '/leases' });
    await b.follow('a');
    a.fail();
    await expect.poll(() => journal).toContain('b1 works');
    expect(journal).not.toContain('a0 works');
    expect(a.component(hook)).toMatchObject({ state: 'retrying' });
    await b.manager.stop();
    await expect.poll(() => journal).toContain('a2 works');
  });

  test(`${checkpoint} failing under 'continue' keeps the term`, async (scene) => {
    const { journal, expect } = scene;
    const a = await brokenReplica(scene, 'continue');
    a.fail();
    await expect.poll(() => journal).toEqual(['a0 won', 'a0 caught up', 'a0 works']);
    expect(a.component(hook)).toMatchObject({ state: 'failed' });
  });
}

test("an outage in a hook ends only the term, even under 'fail'", async ({ replica, create, journal, expect }) => {
  const a = await replica('a');
  a.proxy.inject({ path: '/configmaps', times: 1 }, { status: 503 });
  a.manager.hooks.on('beforeLeaderCacheSync', 'record', ({ client }) => create(client, 'takeover'));
  await a.lead(1);
  expect(journal).toEqual(['a0 won', 'a0 ended: stopped', 'a1 won', 'a1 caught up', 'a1 works']);
});

testAlone('after an outage of two lease periods, the same process leads in a new term', async (scene) => {
  const { plane, replica, journal, expect } = scene;
  const a = await replica('a', { election: SHORT });
  await a.lead();
  await Promise.all([plane.stopApiServer(), delay(2 * SHORT.leaseDurationMs)]);
  await expect.poll(() => journal).toEqual(wholeTerm('a0', 'expired'));
  expect(a.component('leader-election').message).toMatch(/^cannot campaign/);
  expect((await a.manager.status.probe('healthz')).filter(({ ok }) => !ok)).toEqual([]);
  await plane.startApiServer();
  await expect.poll(() => journal.at(-1)).toMatch(/works$/);
  // A bid that times out on a server that is still warming up can use up a number.
  const { number } = a.terms.at(-1);
  expect(journal.slice(-3)).toEqual([`a${number} won`, `a${number} caught up`, `a${number} works`]);
  expect(number).toBeGreaterThan(0);
});
