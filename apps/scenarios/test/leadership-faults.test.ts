import { fork } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { ConfigMap, StopError } from '@keelson/manager';
import { startFaultProxy } from '@keelson/testing';
import { createGate, leadershipTests, RENEWAL, SHORT } from './leadership-replicas.js';

const { test } = leadershipTests();
const { leaseDurationMs, renewDeadlineMs } = SHORT;
const microTime = (offsetMs) => new Date(Date.now() + offsetMs).toISOString().replace('Z', '000Z');
const HOUR_MS = 3_600_000;

test('a standby takes over after waiting through many lease periods', async ({ replica, journal, expect }) => {
  const [a, b] = [await replica('a', { election: SHORT }), await replica('b', { election: SHORT })];
  await a.lead();
  await b.follow('a');
  await a.renewFor(3 * leaseDurationMs);
  await a.manager.stop();
  await expect.poll(() => journal.at(-1)).toBe('b1 works');
  expect(journal.slice(3)).toEqual(['a0 rests', 'a0 ended: stopped', 'b1 won', 'b1 caught up', 'b1 works']);
});

for (const how of ['SIGSTOP', 'a blocked event loop']) {
  test(`a leader that wakes from ${how} sends no write`, async (scene) => {
    const { plane, namespace, replica, journal, expect, onTestFinished } = scene;
    const proxy = await startFaultProxy(plane);
    const wakeFile = join(plane.directory, `wake-${namespace}`);
    const election = { namespace, identity: 'a', ...SHORT };
    const settings = JSON.stringify({ kubeconfig: proxy.kubeconfig, election, how, wakeFile });
    const child = fork(new URL('leadership-sleeper.mjs', import.meta.url), [settings], { execArgv: [] });
    onTestFinished(async () => {
      child.kill('SIGKILL');
      await proxy.stop();
    });
    const writes = () => proxy.requests.filter(({ method, path }) => method === 'POST' && path.includes('/configmaps'));
    await expect.poll(writes).toHaveLength(1);
    await (await replica('b')).manager.start();
    await expect.poll(() => journal.at(-1)).toMatch(/works$/);

    const report = once(child, 'message');
    if (how === 'SIGSTOP') child.kill('SIGCONT');
    else await writeFile(wakeFile, '');
    expect((await report)[0]).toEqual({ knewOnWaking: false, error: 'TermEndedError', reason: 'expired' });
    expect(writes()).toHaveLength(1);
  });
}

test('a leader cut off from its Lease starts no write after its deadline, though a stop hook hangs', async (scene) => {
  const { replica, create, journal, expect } = scene;
  const [a, b] = [await replica('a', { election: SHORT, shutdownGraceMs: 80_000 }), await replica('b')];
  const hook = createGate();
  a.manager.hooks.on('beforeShutdown', 'hang', () => hook.passed);
  await a.lead();
  await b.follow('a');
  await a.renewFor(0);
  a.proxy.blackHole({ path: '/leases' });
  const stopped = a.manager.stop();

  // Deaf to every signal, as careless work would be.
  const writes = [];
  for (let count = 0; count < 600 && !journal.includes('b1 works'); count++) {
    const startedAt = performance.now();
    writes.push({ startedAt, outcome: await create(a.terms[0].client, `write-${count}`).catch((error) => error) });
    await delay(100);
  }
  const deadline = a.renewals().at(-1).at + renewDeadlineMs;
  const late = writes.filter(({ startedAt }) => startedAt > deadline);
  expect(writes[0].outcome.kind).toBe('ConfigMap');
  await expect(create(a.terms[0].client, 'last')).rejects.toThrow('term 0 has ended');
  expect(late.filter(({ outcome }) => outcome.name !== 'TermEndedError')).toEqual([]);
  const sent = a.proxy.requests.filter(({ method, path }) => method === 'POST' && path.includes('/configmaps'));
  expect(sent.length).toBeLessThanOrEqual(writes.length - late.length);
  expect(journal.indexOf('a0 rests')).toBeLessThan(journal.indexOf('b1 won'));
  hook.open();
  await stopped;
});

test('a holder whose clock is an hour behind is never displaced', async ({ replica, writeLease, journal, expect }) => {
  const renew = () => writeLease({ holderIdentity: 'behind', leaseDurationSeconds: 8, renewTime: microTime(-HOUR_MS) });
  const b = await replica('b', { election: SHORT });
  await renew();
  await b.follow('behind');
  for (const until = performance.now() + 1.5 * leaseDurationMs; performance.now() < until; await delay(250))
    await renew();
  expect(journal).toEqual([]);
  expect(b.proxy.requests.filter(({ method }) => method === 'PUT')).toEqual([]);
});

test('a silent holder whose clock is an hour ahead is displaced after its lease', async (scene) => {
  const { replica, writeLease, expect } = scene;
  await writeLease({ holderIdentity: 'ahead', leaseDurationSeconds: 2, renewTime: microTime(HOUR_MS) });
  const b = await replica('b');
  await b.lead(1);
  const read = b.proxy.requests.find(({ path }) => path.includes('/leases/'));
  expect(b.renewals()[0].at - read.at).toBeGreaterThanOrEqual(2_000);
});

test('the Lease is renewed through a drain that outlasts it, and released after', async (scene) => {
  const { replica, create, namespace, journal, holder, expect } = scene;
  const [a, b] = [await replica('a', { election: SHORT, shutdownGraceMs: 80_000 }), await replica('b')];
  const pass = createGate();
  a.manager.controller(ConfigMap, {
    namespaces: [namespace],
    async reconcile(_object, { client }) {
      journal.push('pass began');
      await pass.passed;
      await create(client, 'result');
      journal.push('pass ended');
    },
  });
  await a.lead();
  await b.follow('a');
  await create(b.manager.client, 'slow');
  await expect.poll(() => journal).toContain('pass began');
  const stopped = a.manager.stop();
  await a.renewFor(leaseDurationMs + 500);
  expect(await holder()).toBe('a');
  pass.open();
  await stopped;
  expect(await holder()).not.toBe('a');
  await expect
    .poll(() => journal.slice(-5))
    .toEqual(['pass ended', 'a0 ended: stopped', 'b1 won', 'b1 caught up', 'b1 works']);
});

test('a drain that overruns names the task, and leaves the Lease to run out', async (scene) => {
  const { replica, create, namespace, journal, holder, expect } = scene;
  const a = await replica('a', { shutdownGraceMs: 1_000 });
  const pass = createGate();
  const reconcile = () => (journal.push('pass began'), pass.passed);
  a.manager.controller(ConfigMap, { namespaces: [namespace], reconcile });
  await a.lead();
  await create(a.manager.client, 'stuck');
  await expect.poll(() => journal).toContain('pass began');
  const error = await a.manager.stop().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(StopError);
  expect(error.message).toContain(`configmaps (working on ${namespace}/stuck)`);
  pass.open();
  await expect.poll(() => a.proxy.openConnections).toBe(0);
  expect(await holder()).toBe('a');
});

for (const [outcome, usurper] of [
  ['is freed', undefined],
  ['is left alone if another holds it', 'other'],
]) {
  test(`after a renewal whose reply is held back, the Lease ${outcome}`, async (scene) => {
    const { replica, writeLease, holder, expect } = scene;
    const a = await replica('a');
    a.proxy.blackHole({ watch: true, path: '/leases' });
    await a.lead();
    await a.proxy.holdReply({ ...RENEWAL, times: 1 }).hit;
    if (usurper) await writeLease({ holderIdentity: usurper });
    await a.manager.stop();
    expect(await holder()).toBe(usurper ?? '');
  });
}

test('one renewal that hangs does not end the term', async ({ replica, lease, expect }) => {
  const a = await replica('a', { election: { ...SHORT, leaseDurationMs: 15_000, renewDeadlineMs: 14_000 } });
  await a.lead();
  await a.proxy.blackHole({ ...RENEWAL, times: 1 }).hit;
  await a.renewFor(14_000);
  expect(a.terms.map(({ reason }) => reason)).toEqual([undefined]);
  expect((await lease()).spec).toMatchObject({ holderIdentity: 'a', leaseTransitions: 0 });
});

test('writes that saturate the client do not hold up renewals', async ({ replica, create, expect }) => {
  const a = await replica('a', { election: SHORT });
  await a.lead();
  const jam = a.proxy.blackHole({ path: '/configmaps' });
  for (let count = 0; count < 250; count++) create(a.terms[0].client, `write-${count}`).catch(() => {});
  await expect.poll(() => jam.hits).toBeGreaterThanOrEqual(100);
  await a.renewFor(leaseDurationMs);
  expect(a.terms.map(({ reason }) => reason)).toEqual([undefined]);
  const jammed = new Set(
    a.proxy.requests.filter(({ path }) => path.includes('/configmaps')).map(({ connection }) => connection),
  );
  expect(a.renewals().filter(({ connection }) => jammed.has(connection))).toEqual([]);
});

test('a replica with no access to the Lease says that it cannot campaign', async (scene) => {
  const { plane, namespace, replica, journal, expect } = scene;
  const user = await plane.createUser({ namespace });
  const a = await replica('a', { user });
  await a.manager.start();
  const trouble = {
    state: 'retrying',
    reason: 'Forbidden',
    message: expect.stringMatching(/^cannot campaign: .*leases/),
  };
  await expect.poll(() => a.component('leader-election')).toMatchObject(trouble);
  await user.grant([{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'] }], { namespace });
  await expect.poll(() => journal).toContain('a0 works');
  expect(a.component('leader-election').state).toBe('running');
});
