import { PassThrough } from 'node:stream';
import { expect, it } from 'vitest';
import { ReplyQueue } from './reply.js';

it('stops reading from the server while more than 1 MiB waits for the caller', async () => {
  const response = Object.assign(new PassThrough(), { statusCode: 200, rawHeaders: [] });
  const queue = new ReplyQueue(() => {});
  queue.fillFromServer(response);
  response.write(Buffer.alloc(1024 * 1024 + 1));
  await expect.poll(() => response.isPaused()).toBe(true);
  while (queue.first) queue.shift();
  expect(response.isPaused()).toBe(false);
});
