import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, it, vi } from 'vitest';
import { freePort, reservePort } from '../src/free-port.js';
import { startControlPlane } from '../src/index.js';

vi.mock('node:crypto', async (importOriginal) => {
  const crypto = await importOriginal();
  return { ...crypto, randomInt: vi.fn(crypto.randomInt) };
});

function freePortAfterDrawing(port) {
  vi.mocked(randomInt).mockReturnValueOnce(port);
  return freePort();
}

it('passes over a port that somebody listens on', async () => {
  await using server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  expect(await freePortAfterDrawing(port)).not.toBe(port);
});

it('passes over a port that it gave out, which its owner can still listen on', async () => {
  const port = await freePort();
  expect(await freePortAfterDrawing(port)).not.toBe(port);
  await using server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
});

it('passes over the port of an API server that is down, until its control plane stops', async () => {
  await using plane = await startControlPlane();
  const port = Number(new URL(plane.url).port);
  await plane.stopApiServer();
  expect(await freePortAfterDrawing(port)).not.toBe(port);
  await plane.stop();
  await expect.poll(() => freePortAfterDrawing(port)).toBe(port);
});

it('gives the reason of an abort, before the call or during it', async () => {
  const abort = new AbortController();
  const reserving = reservePort(abort.signal);
  abort.abort(new Error('changed my mind'));
  await expect(reserving).rejects.toThrow('changed my mind');
  await expect(reservePort(abort.signal)).rejects.toThrow('changed my mind');
});
