import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startOperator } from '@keelson/harness';
import { Lease, Namespace, NotFoundError, Secret } from '@keelson/manager';
import { build } from 'esbuild';
import { expect, it, onTestFinished } from 'vitest';
import { Bucket } from '../src/operator.js';
import { against } from '../test/module.js';
import { startService } from '../test/service.js';

const SEED = process.env.KEELSON_SEED ?? '1';
const [BUCKETS, TENANTS] = [500, 10];

/** The plan is the same for a seed. Which request meets a fault also depends on timing. */
function randomOf(name) {
  let count = 0;
  return () => createHash('sha256').update(`${SEED} ${name} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Two processes, of which the leader can be ended at any moment. */
async function startReplicas(settings) {
  const outfile = join(import.meta.dirname, '../node_modules/.cache/replica.mjs');
  const entryPoints = [join(import.meta.dirname, 'replica.ts')];
  await build({ entryPoints, outfile, bundle: true, format: 'esm', platform: 'node', packages: 'external' });
  const running = new Map();
  let count = 0;
  function start() {
    const identity = `replica-${++count}`;
    const child = spawn(process.execPath, [outfile, JSON.stringify({ ...settings, identity })], { stdio: 'ignore' });
    running.set(identity, { child, exited: once(child, 'exit') });
    child.on('exit', (code) => expect(running.has(identity), `${identity} ended unasked, with ${code}`).toBe(false));
  }
  async function end(identity, signal) {
    const { child, exited } = running.get(identity);
    running.delete(identity);
    child.kill(signal);
    await exited;
  }
  const endAll = () => Promise.all([...running.keys()].map((identity) => end(identity, 'SIGKILL')));
  onTestFinished(endAll);
  const fill = () => Array.from({ length: 2 - running.size }, start);
  fill();
  return {
    end,
    endAll,
    fill,
    named: (holder = '') => [...running.keys()].find((name) => holder.split('_')[0] === name),
  };
}

it(`ends with one bucket for each live object, and none left over: seed ${SEED}`, async () => {
  const [plan, chance] = [randomOf('plan'), randomOf('faults')];
  const service = await startService({ listLagMs: 500, deleteMs: 700, perSecond: 20 });
  const operator = await startOperator(against(service));
  onTestFinished(() => operator.stop().finally(service[Symbol.asyncDispose]));
  const { client, proxy } = operator;
  await operator.manager.stop();
  const settings = { url: service.url, kubeconfig: proxy.kubeconfig, settleMs: 3_000, resyncMs: 30_000 };
  const replicas = await startReplicas(settings);

  const counts = { SIGKILL: 0, SIGTERM: 0, lostCreates: 0, lostWrites: 0, edits: 0, deletes: 0, restored: 0 };
  service.beforeReply = async ({ method, status }) => {
    await sleep(100 * chance());
    return method === 'POST' && status === 201 && chance() < 0.1 && ++counts.lostCreates && 'drop';
  };
  const isWrite = ({ method, path }) => method !== 'GET' && !/leases|events|reviews/.test(path);
  proxy.intercept(isWrite, { beforeCaller: async () => chance() < 0.03 && ++counts.lostWrites && 'drop' });

  let tenants = Array.from({ length: TENANTS }, (_, index) => `tenant-${index}`);
  const login = (namespace) =>
    client.apply(Secret, { metadata: { namespace, name: 'login' }, stringData: { key: service.rotate(namespace) } });
  for (const name of tenants) await client.create(Namespace, { metadata: { name } }).then(() => login(name));
  const keys = [];
  const pick = (items) => items[Math.floor(plan() * items.length)];
  const unlessGone = (error) => expect(error).toBeInstanceOf(NotFoundError);
  const leader = async () =>
    replicas.named((await client.list(Lease, { namespace: 'buckets-system' })).items[0].spec.holderIdentity);

  /** As Velero does it: a new UID, and no status. */
  async function restore(namespace) {
    await replicas.endAll();
    for (const { metadata, spec } of (await client.list(Bucket, { namespace })).items) {
      if (metadata.deletionTimestamp) continue;
      const { name, annotations, finalizers } = await client
        .patch(Bucket, metadata, { metadata: { finalizers: null } })
        .then((now) => ({ ...now.metadata, finalizers: metadata.finalizers }));
      await client.delete(Bucket, metadata);
      await client.create(Bucket, { metadata: { namespace, name, annotations, finalizers }, spec });
      counts.restored++;
    }
  }

  for (let index = 1; index <= BUCKETS; index++) {
    keys.push({ namespace: pick(tenants), name: `bucket-${index}` });
    await client.create(Bucket, { metadata: keys.at(-1), spec: { credentials: 'login' } });
    const edit = { metadata: { labels: { edit: `${++counts.edits}` } }, spec: { versioning: plan() < 0.5 } };
    await sleep(100 * plan());
    await client.patch(Bucket, pick(keys.slice(-3)), edit).catch(unlessGone);
    if (plan() < 0.1 && ++counts.deletes) await client.delete(Bucket, pick(keys.slice(-20)));
    if (plan() < 0.02) await login(pick(tenants));
    if (index === 300) await restore(pick(tenants));
    if (index === 220 || index === 420) {
      const name = pick(tenants);
      tenants = tenants.filter((other) => other !== name);
      await client.delete(Namespace, { name });
    }
    const signal = index % 100 === 0 ? 'SIGTERM' : 'SIGKILL';
    if (index % 50 === 0 && index !== 300 && ++counts[signal]) {
      // In the middle of its work: the service has made a bucket, and has yet to reply.
      const before = service.requests.length;
      await client.create(Bucket, {
        metadata: { namespace: pick(tenants), name: `last-${index}` },
        spec: { credentials: 'login' },
      });
      await expect
        .poll(() => service.requests.slice(before).some(({ status }) => status === 201), {
          interval: 2,
          timeout: 120_000,
        })
        .toBe(true);
      const identity = await leader();
      if (identity) await replicas.end(identity, signal);
    }
    replicas.fill();
  }
  proxy.clear();

  async function differences() {
    const [{ items }, namespaces] = await Promise.all([client.list(Bucket), client.list(Namespace)]);
    const wanted = items.map(
      ({ metadata, spec, status }) => `${metadata.namespace} ${status.createdOnce?.bucket?.id} ${spec.versioning}`,
    );
    const actual = service.buckets().map(({ account, id, versioning }) => `${account} ${id} ${versioning}`);
    return {
      missing: wanted.filter((each) => !actual.includes(each)),
      leftOver: actual.filter((each) => !wanted.includes(each)),
      shared: wanted.length - new Set(wanted).size,
      terminating: [...items, ...namespaces.items].flatMap(({ metadata }) =>
        metadata.deletionTimestamp ? metadata.name : [],
      ),
    };
  }
  await expect
    .poll(differences, { interval: 2_000, timeout: 240_000 })
    .toEqual({ missing: [], leftOver: [], shared: 0, terminating: [] });
  const throttled = service.requests.filter(({ status }) => status === 429).length;
  process.stderr.write(`${JSON.stringify({ ...counts, throttled, buckets: service.buckets().length })}\n`);
  expect(Math.min(...Object.values(counts), service.buckets().length)).toBeGreaterThan(0);
});
