import { ConfigMap, createManager, deny, Deployment, Pod, requeueAfter, Secret } from '@keelson/manager';
import { expect, it } from 'vitest';
import { startOperator } from '../src/index.js';
import { operatorOf, stepsOf, Widget } from './widgets.js';

const copying = () => ({ owns: [ConfigMap], reconcile: ({ spec }, { apply }) => apply(ConfigMap, { data: spec }) });

it('settles only after a slow watch has delivered, and the garbage collector has been', async () => {
  await using operator = await startOperator(operatorOf(copying));
  const { create, remove, key } = stepsOf(operator);
  operator.proxy.delay({ watch: true }, 300);
  await create({ a: 'b' }).then(() => operator.settled());
  expect((await operator.client.get(ConfigMap, key())).data).toEqual({ a: 'b' });
  await remove().then(() => operator.settled());
  expect(await operator.client.find(ConfigMap, key())).toBeUndefined();
});

it('gives the next test the same server, with nothing left on it', async () => {
  const module = operatorOf(() => ({ ...copying(), finalizer: { name: 'a.io/b', cleanup() {} } }));
  const first = await startOperator(module);
  await stepsOf(first)
    .create()
    .then(() => first.settled());
  await first.stop();
  await using second = await startOperator(module);
  expect([second.plane.url, (await second.client.list(Widget)).items]).toEqual([first.plane.url, []]);
  expect(second.manager.status.snapshot()).toMatchObject({ leader: true, fenced: true });
});

it('runs as the service account, and says which right is missing', async () => {
  const reconcile = ({ metadata }, { client }) => client.find(Pod, metadata);
  await using operator = await startOperator(operatorOf(() => ({ reconcile })));
  await stepsOf(operator).create();
  await expect(operator.settled()).rejects.toThrow(
    /keeps failing for test\/a: .*serviceaccount:widgets-system:widgets.* cannot get/,
  );
  await operator.settled({ allowFailures: true });
});

it('waits for a near requeue, but not for a distant one, nor for ever for one that polls', async () => {
  const reconcile = ({ spec, status: stored }, { status }) => {
    status.set({ round: Math.min(3, (stored?.round ?? 0) + 1) });
    return requeueAfter(spec.delayMs);
  };
  await using operator = await startOperator(operatorOf(() => ({ reconcile })));
  const { create, edit, key } = stepsOf(operator);
  const round = async () => (await operator.client.get(Widget, key())).status.round;
  await create({ delayMs: 3_600_000 }).then(() => operator.settled());
  expect(await round()).toBe(1);
  await edit({ delayMs: 400 }).then(() => operator.settled());
  expect(await round()).toBe(3);
});

it('installs webhooks, and takes them away from the next operator', async () => {
  const guarded = operatorOf((manager) => {
    manager.webhooks.validate(Widget, () => deny('not today'));
    return copying();
  });
  {
    await using operator = await startOperator(guarded);
    await expect(stepsOf(operator).create()).rejects.toThrow('not today');
  }
  await using operator = await startOperator(operatorOf(copying));
  await expect(stepsOf(operator).create()).resolves.toBeDefined();
});

it("asks a webhook about a subresource, and again after another's change", async () => {
  const seen = [];
  await using operator = await startOperator(
    operatorOf((manager) => {
      manager.webhooks.validate(Widget, ({ subresource }) => (subresource ? deny(`not ${subresource}`) : undefined), {
        subresources: ['status'],
      });
      manager.webhooks.mutate(Widget, ({ object }) => void seen.push(object.spec.late), {
        reinvocationPolicy: 'IfNeeded',
      });
      manager.webhooks.mutate(Widget, ({ object }) => void (object.spec.late = 'yes'), {
        name: 'late.example.com',
        path: '/late',
      });
      return { reconcile() {} };
    }),
  );
  const { create, key } = stepsOf(operator);
  await create();
  expect(seen).toEqual([undefined, 'yes']);
  await expect(operator.client.patch(Widget, key(), { status: { a: 1 } }, { subresource: 'status' })).rejects.toThrow(
    'not status',
  );
});

it.for([
  'own',
  ['shop'],
  { labelSelector: 'tier in (gold,silver),managed,!old' },
  { labelSelector: { matchLabels: { a: 'b' }, matchExpressions: [{ key: 'c', operator: 'NotIn', values: ['d'] }] } },
])('picks a namespace that is watched: %j', async (namespaces) => {
  await using operator = await startOperator(operatorOf(copying), { settings: { namespaces } });
  const { create, key } = stepsOf(operator);
  await create().then(() => operator.settled());
  expect(await operator.client.find(ConfigMap, key())).toBeDefined();
});

it('marks a Deployment as failed or ready, and refuses a kind that is no workload', async () => {
  const labels = { a: 'b' };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: 'a', image: 'a' }] } },
  };
  const reconcile = async (_, { apply, requireReady }) => requireReady(await apply(Deployment, { spec }));
  await using operator = await startOperator(
    operatorOf(() => ({ standardStatus: true, owns: [Deployment], reconcile })),
  );
  const { create, key } = stepsOf(operator);
  const verdict = async () =>
    (await operator.client.get(Widget, key())).status.conditions.find(({ status }) => status === 'True').type;
  await create();
  expect(await operator.markFailed(Deployment, 'a').then(verdict)).toBe('Stalled');
  expect(await operator.markReady(Deployment, 'a').then(verdict)).toBe('Ready');
  await expect(operator.markReady(Secret, 'a')).rejects.toThrow('only these can be marked ready');
});

it('refuses what is no operator module, and one that would use the cluster of the user', async () => {
  await expect(startOperator({})).rejects.toThrow('an operator module exports');
  const createOperator = () => createManager({ name: 'widgets' });
  await expect(startOperator({ crds: [Widget], createOperator })).rejects.toThrow('must pass its settings on');
});
