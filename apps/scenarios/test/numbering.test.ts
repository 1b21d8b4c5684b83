import { ConfigMap, createLogger, createManager, defineResource } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import { startControlPlane } from '@keelson/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';

const SCHEMA = {
  group: 'example.com',
  version: 'v1',
  kind: 'Ticket',
  plural: 'tickets',
  spec: z.object({ title: z.string() }),
  status: z.object({ number: z.int().optional() }),
};
const Ticket = defineResource(SCHEMA);

function numbering(kubeconfig) {
  const manager = createManager({
    name: 'numbering',
    leaderElection: true,
    kubeconfig,
    logger: createLogger({ level: 'warn' }),
  });
  const tickets = manager.cache.informer(Ticket);
  const counter = manager.hooks.provide('afterLeaderCacheSync', 'last-number', () => ({
    last: tickets.list().reduce((max, ticket) => Math.max(max, ticket.status?.number ?? 0), 0),
  }));
  manager.controller(Ticket, {
    owns: [ConfigMap],
    async reconcile(ticket, { apply, status, term }) {
      const number = ticket.status?.number ?? ++counter.get(term).last;
      status.set({ number });
      await status.flush();
      await apply(ConfigMap, { data: { number: String(number) } });
      status.condition('Ready', true, 'Numbered');
    },
  });
  return manager;
}

it('numbers tickets once each, across a hand-over', async () => {
  await using plane = await startControlPlane({ crds: [customResourceDefinition(Ticket)] });
  await using first = numbering(plane.kubeconfig);
  await using second = numbering(plane.kubeconfig);
  const create = (name) =>
    second.client.create(Ticket, { metadata: { namespace: 'default', name }, spec: { title: name } });
  const numbers = async () =>
    (await second.client.list(ConfigMap, { namespace: 'default' })).items.map(({ data }) => data.number).sort();
  await first.start();
  await Promise.all(['a', 'b'].map(create));
  await expect.poll(numbers).toEqual(['1', '2']);
  await second.start();
  await expect.poll(() => second.status.snapshot().holder).toBeDefined();
  await first.stop();
  await create('c');
  await expect.poll(numbers).toEqual(['1', '2', '3']);
});

it('gives no number twice after its schema was tightened', async () => {
  const Loose = defineResource({ ...SCHEMA, spec: z.object({ title: z.string().optional() }) });
  await using plane = await startControlPlane({ crds: [customResourceDefinition(Loose)] });
  await using manager = numbering(plane.kubeconfig);
  const key = (name) => ({ namespace: 'default', name });
  await manager.client.create(Loose, { metadata: key('untitled'), spec: {} });
  await manager.client.patch(Loose, key('untitled'), { status: { number: 1 } }, { subresource: 'status' });
  await manager.client.create(Ticket, { metadata: key('new'), spec: { title: 'new' } });
  await manager.start();
  await expect.poll(async () => (await manager.client.get(Ticket, key('new'))).status?.number).toBe(2);
});
