import { setTimeout as sleep } from 'node:timers/promises';
import { ComponentError, ConfigMap, StartError } from '@keelson/manager';
import { describe, it, vi } from 'vitest';
import { componentOf, createGate, ELECTION, LOOPBACK, probe, rejectionOf, open } from '../support/workbench.js';

/** A controller of Widgets with the given options, beside a healthy one of ConfigMaps. */
async function twoControllers(context, options, managerOptions = {}) {
  const bench = await open(context);
  const manager = bench.manager({ probes: LOOPBACK, ...managerOptions });
  const seen = [];
  const reconcile = ({ metadata }) => void seen.push(metadata.name);
  manager.controller(ConfigMap, { ...bench.here, reconcile });
  manager.controller(options.preflight ? ConfigMap : bench.Widget, {
    ...bench.here,
    name: 'other',
    reconcile,
    ...options,
  });
  await bench.putConfigMap('healthy');
  return { ...bench, manager, seen };
}

const SURVIVABLE = [
  ['retry', 'retry', 'retrying'],
  ['continue', 'continue', 'failed'],
  ['a function', ({ attempt }) => (attempt < 3 ? 'retry' : 'continue'), 'failed'],
];

describe.concurrent('two controllers, one CRD missing', () => {
  it.for([false, ELECTION])("'fail' rejects, naming controller and kind (election: %j)", async (election, context) => {
    const { expect } = context;
    const { manager, seen } = await twoControllers(
      context,
      {},
      { cacheSyncTimeoutMs: 5_000, leaderElection: election },
    );
    const failure = rejectionOf(manager.start());
    await expect
      .poll(() => manager.status.snapshot().components)
      .toContainEqual(expect.objectContaining({ state: 'retrying', reason: 'ResourceNotServed' }));
    const error = await failure;
    expect(error).toBeInstanceOf(StartError);
    expect(error.message).toMatch(/other: .*widgets\..* is not served.*Widget/);
    expect([error.failures[0].component, seen]).toEqual(['other', []]);
  });

  it("a function that says 'fail' does not wait for the sync timeout", async (context) => {
    const { manager } = await twoControllers(context, { onFailure: () => 'fail' });
    await context.expect(manager.start()).rejects.toMatchObject({ failures: [{ component: 'other' }] });
  });

  it.for(SURVIVABLE)(
    '%s lets the other work, and the status gives the cause',
    async ([, onFailure, state], context) => {
      const { expect } = context;
      const { manager, seen } = await twoControllers(context, { onFailure });
      await manager.start();
      await expect.poll(() => seen).toEqual(['healthy']);
      await expect.poll(() => componentOf(manager, 'other')).toMatchObject({ state, reason: 'ResourceNotServed' });
      const paths = ['/readyz', '/healthz', '/readyz/configmaps', '/readyz/other'];
      expect(await Promise.all(paths.map((path) => probe(manager.ports.probes, path)))).toEqual([200, 200, 200, 500]);
    },
  );

  it('onStartFailures can fail a best-effort start, and no campaign begins while it decides', async (context) => {
    const { expect } = context;
    const deciding = createGate();
    const onStartFailures = vi.fn(() => deciding.pass().then(() => 'fail'));
    const options = { onStartFailures, leaderElection: ELECTION };
    const { manager } = await twoControllers(context, { onFailure: 'continue' }, options);
    const failure = rejectionOf(manager.start());
    await deciding.reached;
    const election = componentOf(manager, 'leader-election').state;
    deciding.open();
    expect((await failure).failures).toMatchObject([{ component: 'other' }]);
    expect([election, onStartFailures.mock.calls.length]).toEqual(['pending', 1]);
  });

  it("looking up what a 'retry' controller declared leaves a running manager running", async (context) => {
    const { expect } = context;
    const { manager, Widget, here, seen, installWidgets, putWidget } = await twoControllers(
      context,
      { onFailure: 'retry' },
      { cacheSyncTimeoutMs: 300 },
    );
    await manager.start();
    manager.cache.informer(Widget, here);
    // Well past the sync timeout, at which a user with the policy 'fail' would have stopped it.
    await sleep(1_500);
    await installWidgets();
    await putWidget('late');
    await expect.poll(() => seen).toContain('late');
  });

  it('work follows the CRD as it is installed, deleted and installed again', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const proxy = await bench.proxy();
    const manager = bench.manager({ kubeconfig: proxy.kubeconfig });
    const seen = [];
    manager.controller(bench.Widget, {
      onFailure: 'retry',
      reconcile: ({ metadata }) => void seen.push(metadata.name),
      onDeleted: ({ metadata }) => void seen.push(`${metadata.name} deleted`),
    });
    await manager.start();
    await bench.installWidgets();
    await bench.putWidget('first');
    await expect.poll(() => seen).toEqual(['first']);

    const [since, requestsBefore] = [performance.now(), proxy.requests.length];
    await bench.removeWidgets();
    await expect.poll(() => seen.at(-1)).toBe('first deleted');
    const informer = () => componentOf(manager, `informer:widgets.${bench.Widget.group}`);
    await expect.poll(informer).toMatchObject({ reason: 'ResourceNotServed' });
    await bench.installWidgets();
    await bench.putWidget('second');
    await expect.poll(() => seen.at(-1)).toBe('second');
    expect(proxy.requests.length - requestsBefore).toBeLessThan(20 + (performance.now() - since) / 1_000);
  });
});

it.concurrent(
  'names verb, resource and namespace of a missing right, and heals once it is granted',
  async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const { namespace } = bench;
    const rule = (verb) => [{ apiGroups: [''], resources: ['configmaps'], verbs: [verb] }];
    const user = await bench.plane.createUser({ namespace, rules: rule('get') });
    const manager = bench.manager({ kubeconfig: user.kubeconfig });
    const reconcile = vi.fn();
    manager.controller(ConfigMap, { ...bench.here, reconcile });
    await bench.putConfigMap('a');
    const started = manager.start();
    for (const verb of ['list', 'watch']) {
      await expect
        .poll(() => componentOf(manager, 'informer:configmaps').message)
        .toMatch(new RegExp(`cannot ${verb} .*configmaps.*${namespace}`));
      await user.grant(rule(verb), { namespace });
    }
    await started;
    await expect.poll(() => reconcile).toHaveBeenCalled();
  },
);

describe.concurrent('a preflight that throws', () => {
  const cause = new Error('the licence has expired');
  const preflight = () => Promise.reject(cause);

  it("'fail' rejects the start with that very error", async (context) => {
    const { manager } = await twoControllers(context, { preflight });
    const { failures } = await rejectionOf(manager.start());
    context.expect(failures.map(({ component }) => component)).toEqual(['other']);
    context.expect(failures[0].error).toBe(cause);
  });

  it("'fail' in a term after the start rejects done, and frees the Lease", async (context) => {
    const { manager, holder } = await twoControllers(context, { preflight }, { leaderElection: ELECTION });
    await manager.start();
    const error = await rejectionOf(manager.done);
    context.expect(error).toBeInstanceOf(ComponentError);
    context.expect(error.cause).toBe(cause);
    context.expect(await holder()).toBe('');
  });

  it.for(SURVIVABLE)(
    '%s lets the other work, with that very error as the cause',
    async ([, onFailure, state], context) => {
      const { expect } = context;
      const onStartFailures = vi.fn();
      const { manager, seen } = await twoControllers(context, { preflight, onFailure }, { onStartFailures });
      await manager.start();
      expect(onStartFailures.mock.calls[0][0][0].error).toBe(cause);
      await expect.poll(() => componentOf(manager, 'other')).toMatchObject({ state, message: cause.message });
      await expect.poll(() => seen).toEqual(['healthy']);
    },
  );

  it('fails /readyz if the controller is critical, and /healthz once it has failed for good', async (context) => {
    const { expect } = context;
    let action = 'retry';
    const { manager } = await twoControllers(context, { preflight, critical: true, onFailure: () => action });
    const probes = () => Promise.all(['/readyz', '/healthz'].map((path) => probe(manager.ports.probes, path)));
    await manager.start();
    expect(await probes()).toEqual([500, 200]);
    action = 'continue';
    await expect.poll(probes).toEqual([500, 500]);
  });
});

describe.concurrent('the log', () => {
  it('says what a slow start waits for, and why', async (context) => {
    const { manager, logs } = await twoControllers(context, {});
    const failure = rejectionOf(manager.start());
    await context.expect
      .poll(() => logs.map(({ msg }) => msg).join('\n'))
      .toMatch(/still waiting for .*informer:widgets\..*is its CRD installed/);
    await manager.stop();
    context.expect((await failure).name).toBe('AbortError');
  });

  it.for(['a preflight', 'a hook in each term'])('is not flooded by %s that keeps failing', async (where, context) => {
    const bench = await open(context);
    const manager = bench.manager({ onFailure: 'retry' });
    const fail = vi.fn(() => Promise.reject(new Error('not yet')));
    if (where === 'a preflight') manager.controller(ConfigMap, { ...bench.here, preflight: fail, reconcile() {} });
    else manager.hooks.on('afterLeaderCacheSync', 'table', fail);
    await manager.start();
    await context.expect.poll(() => fail.mock.calls.length).toBeGreaterThanOrEqual(6);
    context.expect(bench.logs.filter(({ level }) => level !== 'info')).toMatchObject([{ level: 'warn' }]);
  });
});
