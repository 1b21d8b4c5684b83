import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { BodyReader } from './body.js';

it('refuses a body while those in flight hold 128 MiB, and no longer once one has ended', async () => {
  const reader = new BodyReader();
  const chunk = Buffer.alloc(7 << 20);
  const read = ({ signal }) => reader.read(Object.assign(Readable.from([chunk]), { headers: {} }), signal);
  const held = Array.from({ length: 18 }, () => new AbortController());
  for (const request of held) await read(request);

  const refused = new AbortController();
  await expect(read(refused)).rejects.toMatchObject({ status: 503 });
  refused.abort();
  held[0].abort();
  expect(await read(new AbortController())).toHaveLength(chunk.length);
});
