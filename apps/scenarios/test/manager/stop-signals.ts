import { describe, it } from 'vitest';
import { spawnFixture } from '../support/fixture-process.js';
import { CHECKPOINTS, ELECTION, probe, open } from '../support/workbench.js';

function spawnOperator(context, bench, scenario, kubeconfig = bench.plane.kubeconfig) {
  const operator = spawnFixture(context, 'signalled-operator.mjs', scenario, kubeconfig, bench.namespace);
  return {
    ...operator,
    /** An exit of 0 is a prompt one too: a stop that waited on anything would overrun, and exit 1. */
    async exitsCleanly() {
      context.expect(await operator.exited, operator.output.stderr).toBe(0);
      context.expect(operator.output.stderr).not.toMatch(/"level":"(warn|error)"|not synced|Warning/);
    },
  };
}

describe.concurrent('SIGTERM ends the process cleanly', () => {
  it('while a list is stalled', async (context) => {
    const bench = await open(context);
    const proxy = await bench.proxy();
    const stalled = proxy.blackHole({ path: '/configmaps' });
    const { child, exitsCleanly } = spawnOperator(context, bench, 'plain', proxy.kubeconfig);
    await stalled.hit;
    child.kill('SIGTERM');
    await exitsCleanly();
  });

  it.for(CHECKPOINTS.slice(0, 4))('inside a hook at %s, which it aborts', async (checkpoint, context) => {
    const bench = await open(context);
    const { child, printed, exitsCleanly } = spawnOperator(context, bench, checkpoint);
    await printed(/inside the hook/);
    child.kill('SIGTERM');
    await exitsCleanly();
    context.expect(await bench.holder()).toBe('');
  });

  it.for(CHECKPOINTS.slice(4))('inside a hook at %s, which it lets finish', async (checkpoint, context) => {
    const { child, printed, output, exitsCleanly } = spawnOperator(context, await open(context), checkpoint);
    await printed(/inside the hook/);
    child.kill('SIGTERM');
    await printed(/"signal":"SIGTERM"/);
    child.stdin.end();
    await exitsCleanly();
    context.expect(output.stdout).toContain('the hook has ended');
  });

  it("while campaigning, and leaves the leader's Lease alone", async (context) => {
    const bench = await open(context);
    const leader = bench.manager({ leaderElection: ELECTION });
    const { identity } = leader.status.snapshot();
    await leader.start();
    await context.expect.poll(bench.holder).toBe(identity);
    const { child, printed, exitsCleanly } = spawnOperator(context, bench, 'plain');
    await printed(`running, following ${identity}`);
    child.kill('SIGTERM');
    await exitsCleanly();
    context.expect(await bench.holder()).toBe(identity);
  });

  it('during a 5 s reconcile, whose status lands, with no new key and /healthz answering', async (context) => {
    const { expect } = context;
    const bench = await open(context);
    await bench.installWidgets();
    await Promise.all(['a', 'b'].map(bench.putWidget));
    const { child, printed, output, exitsCleanly } = spawnOperator(context, bench, 'slow reconcile');
    const [, name, port] = await printed(/reconciling (\w), probes on (\d+)/);
    child.kill('SIGTERM');
    await printed(/^stopping/m);
    expect([await probe(port, '/readyz'), await probe(port, '/healthz')]).toEqual([500, 200]);
    child.stdin.end();
    const ready = async () => {
      const { items } = await bench.plane.request('GET', `/apis/${bench.Widget.apiVersion}/widgets`);
      return items.filter(({ status }) => status?.conditions).map(({ metadata }) => metadata.name);
    };
    // The port may close only once the write has landed.
    await expect.poll(() => probe(port, '/healthz').catch(() => 'closed'), { interval: 200 }).not.toBe(200);
    expect(await ready()).toEqual([name]);
    await exitsCleanly();
    expect([output.stdout.match(/reconciling/g).length, await bench.holder()]).toEqual([1, '']);
  });
});

it.concurrent('cuts the drain short on a second signal, and names what was still running', async (context) => {
  const { child, printed, exited, output } = spawnOperator(context, await open(context), 'deaf runnable');
  await printed(/running, leading/);
  child.kill('SIGTERM');
  await printed(/^stopping/m);
  child.kill('SIGINT');
  context.expect(await exited).toBe(1);
  context.expect(output.stderr).toMatch(/cutting the drain short[^]*still running when the drain ended: .*deaf/);
});

it.concurrent('crashes on a fatal failure that nobody awaits', async (context) => {
  const { child, printed, exited, output } = spawnOperator(context, await open(context), 'unheard failure');
  await printed(/running, leading/);
  child.stdin.end();
  context.expect(await exited).toBe(1);
  context.expect(output.stderr).toContain('ComponentError: writer failed: the disk is full');
});

it.concurrent(
  'lets its host live through broken watches, a loss and a stop, and then exit by itself',
  async (context) => {
    const { expect } = context;
    const bench = await open(context);
    const proxy = await bench.proxy();
    const { printed, exited } = spawnOperator(context, bench, 'beside a host', proxy.kubeconfig);
    const [, port] = await printed(/host on (\d+), with 0 signal listeners/);
    const ask = async (path = '/') => (await fetch(`http://127.0.0.1:${port}${path}`)).json();
    const informer = async () => (await ask()).components.find(({ kind }) => kind === 'informer').state;
    await expect.poll(async () => (await ask()).checkpoints.length).toBe(4);

    const broken = proxy.reset({ path: '/configmaps' });
    await expect.poll(informer).toBe('degraded');
    broken.clear();
    await bench.setHolder('another');
    await expect.poll(ask).toMatchObject({ state: 'running', leader: false });
    await ask('/stop');
    expect(await ask('/close')).toMatchObject({ state: 'stopped' });
    expect(await exited).toBe(0);
  },
);
