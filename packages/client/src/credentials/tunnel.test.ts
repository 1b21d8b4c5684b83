import { once } from 'node:events';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { listen, startConnectProxy, startSocksProxy } from '../../test/kubeconfigs/proxies.js';
import { openTunnel } from './tunnel.js';

const never = new AbortController().signal;

describe.each([
  ['http', startConnectProxy, /answered 407/],
  ['socks5', startSocksProxy, /Authentication failed/],
])('a tunnel through %s', (scheme, startProxy, refusal) => {
  async function start() {
    const echo = createServer((socket) => socket.pipe(socket));
    return startProxy((await listen(echo, onTestFinished)).port, onTestFinished, 'me:p@ss%');
  }

  it('carries bytes both ways, and outlives the signal that opened it', async () => {
    const proxy = await start();
    const opening = new AbortController();
    const url = new URL(`${scheme}://me:p%40ss%25@127.0.0.1:${proxy.port}`);
    const socket = await openTunnel(url, 'api.invalid', 6443, opening.signal);
    opening.abort();
    socket.write('ping');
    expect(String(await once(socket, 'data'))).toBe('ping');
    expect(proxy.targets).toEqual(['api.invalid:6443']);
    socket.destroy();
  });

  it('reports a refusal without the password', async () => {
    const url = new URL(`${scheme}://me:hunter2@127.0.0.1:${(await start()).port}`);
    const error = await openTunnel(url, 'api.invalid', 6443, never).catch((error) => error);
    expect(error.message).toMatch(refusal);
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  });

  it('hangs up on a silent proxy when aborted', async () => {
    const silent = createServer((socket) => socket.resume());
    const { port, sockets } = await listen(silent, onTestFinished);
    const opening = new AbortController();
    const tunnel = openTunnel(new URL(`${scheme}://127.0.0.1:${port}`), 'api.invalid', 6443, opening.signal);
    await expect.poll(() => [...sockets][0]?.bytesRead ?? 0).toBeGreaterThan(0);
    opening.abort(new Error('enough'));
    await expect(tunnel).rejects.toThrow(/^enough$/);
    await expect.poll(() => sockets.size).toBe(0);
  });

  it('names a proxy that hangs up', async () => {
    const rude = createServer((socket) => socket.once('data', () => socket.end()));
    const { port } = await listen(rude, onTestFinished);
    await expect(openTunnel(new URL(`${scheme}://127.0.0.1:${port}`), '::1', 6443, never)).rejects.toThrow(
      `cannot reach [::1]:6443 through the proxy ${scheme}://127.0.0.1:${port}`,
    );
  });
});
