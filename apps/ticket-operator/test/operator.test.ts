import { readFile } from 'node:fs/promises';
import { startOperator } from '@keelson/harness';
import { expect, it } from 'vitest';
import * as module from '../src/operator.js';

it.for([{}, { sharding: undefined }])(
  "numbers each queue's tickets, and goes on after a restart: %o",
  async (settings) => {
    await using operator = await startOperator(module, { settings });
    const { client, namespace } = operator;
    const create = (name) => client.create(module.Ticket, { metadata: { namespace, name }, spec: { queue: name[0] } });
    for (const name of ['a1', 'b1', 'a2']) await create(name).then(() => operator.settled());
    await operator.restart(() => Promise.all(['a3', 'b2', 'c1'].map(create)));
    const { items } = await client.list(module.Ticket);
    expect(items.map(({ spec, status }) => spec.queue + status.number)).toEqual(['a1', 'a2', 'a3', 'b1', 'b2', 'c1']);
  },
);

it('is what the README shows', async () => {
  const read = (path) => readFile(new URL(path, import.meta.url), 'utf8');
  expect(await read('../../../README.md')).toContain(await read('../src/operator.ts'));
});
