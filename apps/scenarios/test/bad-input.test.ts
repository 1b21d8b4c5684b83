import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ConfigMap, createLogger, createManager, StartError } from '@keelson/manager';
import { afterAll, describe, expect, it } from 'vitest';
import { trackHandles } from './support/handles.js';
import { LOOPBACK, recorded, rejectionOf } from './support/workbench.js';

const directory = await mkdtemp(join(tmpdir(), 'keelson-bad-input-'));
afterAll(() => rm(directory, { recursive: true }));

const missing = join(directory, 'missing');
const logger = createLogger({ level: 'silent' });
const create = (options = {}) => createManager({ name: 'shop', kubeconfig: missing, logger, ...options });
const idle = (name) => recorded(name, []);
const reconcile = () => {};

it.each([
  [{ name: undefined }, /name must be a string/],
  [{ name: 'My Shop', leaderElection: true }, /name must be a lower-case DNS name, got 'My Shop'/],
  [{ leaderElect: true }, /unknown option "leaderElect" \(known: .*leaderElection/],
  [{ leaderElection: 'true' }, /leaderElection must be true, false or an object, got 'true'/],
  [{ leaderElection: { name: 'My Lock' } }, /leaderElection: name must be a lower-case DNS name/],
  [{ leaderElection: { leaseDuration: 15 } }, /unknown option "leaseDuration"/],
  [{ leaderElection: { leaseDurationMs: 5_000 } }, /leaseDurationMs \(5000\) must be longer than renewDeadlineMs/],
  [{ webhooks: { name: 'hooks' } }, /webhooks: unknown option "name"/],
  [{ webhooks: { port: -1 } }, /port must be a port/],
  [{ probes: 8081 }, /probes must be an object, got 8081/],
  [{ metrics: { port: '8080' } }, /metrics: port must be a port from 0 to 65535, got '8080'/],
  [{ onFailure: 'ignore' }, /onFailure must be 'fail', 'retry', 'continue' or a function, got 'ignore'/],
  [{ shutdownGraceMs: '25s' }, /shutdownGraceMs must be a number of milliseconds .* got '25s'/],
  [{ cacheSyncTimeoutMs: NaN }, /cacheSyncTimeoutMs must be .* got NaN/],
  [{ shutdownDelayMs: -1 }, /shutdownDelayMs must be .* got -1/],
  [{ kubeconfig: 7 }, /kubeconfig must be/],
  [{ logger: console }, /logger must be a logger with .*child/],
])('refuses the option %o', (options, message) => {
  expect(() => create(options)).toThrow(message);
});

describe('a declaration', () => {
  it('is refused with the name of what is wrong, and leaves nothing behind', () => {
    const manager = create();
    expect(() => manager.add(idle('a'))).toThrow(`runnable "a": runOn must be 'every-replica' or 'leader'`);
    expect(() => manager.add({ name: 'a' }, { runOn: 'leader' })).toThrow('run must be a function');
    expect(() => manager.add(idle('a'), { runOn: 'every-replica', needs: 7 })).toThrow('needs must be an array');
    expect(() => manager.controller(ConfigMap, {})).toThrow('"configmaps": reconcile must be a function');
    expect(() => manager.controller('configmaps', { reconcile })).toThrow('resource must be a resource');
    expect(() => manager.controller(ConfigMap, { reconcile, concurrency: 0 })).toThrow('concurrency must be');
    expect(() => manager.hooks.on('afterSync', 'a', reconcile)).toThrow('there is no checkpoint "afterSync"');
    expect(manager.status.snapshot().components).toEqual([]);
  });

  it('is refused if its name is taken', () => {
    const manager = create();
    manager.controller(ConfigMap, { reconcile });
    manager.hooks.on('afterCacheSync', 'table', reconcile);
    expect(() => manager.controller(ConfigMap, { reconcile })).toThrow('"configmaps" has already been added');
    expect(() => manager.add(idle('configmaps'), { runOn: 'every-replica' })).toThrow('"configmaps" has already');
    expect(() => manager.hooks.provide('afterCacheSync', 'table', reconcile)).toThrow('"table" has already');
  });

  it('is refused if it would wait for ever on something that starts after it', () => {
    const manager = create();
    const informer = manager.cache.informer(ConfigMap, { runOn: 'leader' });
    const replica = manager.add(idle('replica'), { runOn: 'every-replica' });
    const leader = manager.add(idle('leader'), { runOn: 'leader' });
    const hook = (checkpoint, need) => () => manager.hooks.on(checkpoint, need.name, reconcile, { needs: [need] });
    const everywhere = { runOn: 'every-replica' };
    expect(hook('afterCacheSync', replica)).toThrow('at afterCacheSync cannot need replica');
    expect(hook('beforeLeaderCacheSync', informer)).toThrow('cannot need informer:configmaps');
    expect(hook('afterLeaderCacheSync', leader)).toThrow('cannot need leader');
    expect(hook('afterShutdown', replica)).toThrow('cannot need replica');
    expect(() => manager.add(idle('a'), { ...everywhere, needs: [leader] })).toThrow('"a" cannot need leader');
    expect(() => manager.add({ ...idle('a'), needs: [informer] }, everywhere)).toThrow('cannot need informer');
    hook('beforeLeaderCacheSync', replica)();
    hook('afterLeaderCacheSync', informer)();
    manager.add(idle('a'), { runOn: 'leader', needs: [informer, replica, leader] });
  });

  it('is refused after a stop, even of a manager that never started', async () => {
    const manager = create();
    await manager.stop();
    expect(() => manager.add(idle('a'), { runOn: 'leader' })).toThrow('cannot add "a": the stop has begun');
    expect(() => manager.cache.informer(ConfigMap)).toThrow('has stopped');
    expect(() => manager.hooks.on('afterShutdown', 'a', reconcile)).toThrow('will not come again');
  });
});

describe('a start that cannot work', () => {
  async function failureOf(options) {
    const handles = trackHandles();
    const manager = create({ probes: LOOPBACK, leaderElection: true, ...options });
    manager.controller(ConfigMap, { reconcile });
    const error = await handles.within(() => rejectionOf(manager.start()));
    expect(error).toBeInstanceOf(StartError);
    expect(error.failures).toHaveLength(1);
    expect(await handles.leaked()).toEqual([]);
    return error.message;
  }

  it.each([
    ['missing', undefined],
    ['not-yaml', '{ clusters: ['],
    ['empty', ''],
  ])('names the kubeconfig that is %s, and leaves nothing running', async (name, text) => {
    const kubeconfig = join(directory, name);
    if (text !== undefined) await writeFile(kubeconfig, text);
    expect(await failureOf({ kubeconfig })).toContain(kubeconfig);
  });

  it.each(['probes', 'metrics'])('names the port for %s that is in use, and leaves nothing running', async (server) => {
    await using taken = createServer().listen(LOOPBACK);
    await once(taken, 'listening');
    const { port } = taken.address();
    const message = await failureOf({ [server]: { ...LOOPBACK, port } });
    expect(message).toContain(`cannot serve ${server} on 127.0.0.1:${port}: the address is already in use`);
  });
});
