import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import type { IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { connect, isIPv6 } from 'node:net';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { abortable } from '@keelson/lifecycle';
import { bareHost } from './proxy.js';
import { explainUntrusted, identityOf, systemRoots } from './trust.js';

/**
 * Opens a raw connection to `host` through a CONNECT or SOCKS5 proxy, which resolves the name.
 * `signal` covers the opening alone: after that the socket is the caller's. Errors never show the proxy's password.
 */
export async function openTunnel(proxy: URL, host: string, port: number, signal: AbortSignal): Promise<Duplex> {
  signal.throwIfAborted();
  const target = host.replace(/^\[|\]$/g, '');
  const authority = `${isIPv6(target) ? `[${target}]` : target}:${port}`;
  try {
    return proxy.protocol.startsWith('socks')
      ? await openSocks(proxy, target, port, signal)
      : await openConnect(proxy, authority, signal);
  } catch (error) {
    signal.throwIfAborted();
    // No `cause`: the SOCKS library hangs its options, password and all, on its errors.
    const { message, code } = error as NodeJS.ErrnoException;
    const problem = `cannot reach ${authority} through the proxy ${proxy.protocol}//${proxy.host}: ${message || code}`;
    throw Object.assign(new Error(problem), { code });
  }
}

async function openConnect(proxy: URL, authority: string, signal: AbortSignal): Promise<Socket> {
  const host = bareHost(proxy);
  const headers: Record<string, string> = { host: authority };
  if (proxy.username || proxy.password) {
    const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`);
    headers['proxy-authorization'] = `Basic ${login.toString('base64')}`;
  }
  const options = { method: 'CONNECT', host, port: proxy.port, path: authority, headers, agent: false };
  // Left alone, Node would check the proxy's certificate against the Host header.
  const request =
    proxy.protocol === 'https:'
      ? httpsRequest({ ...options, ...identityOf(host), ca: systemRoots(), allowPartialTrustChain: true })
      : httpRequest(options);
  try {
    const connected = once(request.end(), 'connect') as Promise<[IncomingMessage, Socket, Buffer]>;
    const [{ statusCode = 0 }, socket, head] = await abortable(connected, signal);
    if (statusCode < 200 || statusCode > 299) {
      socket.destroy();
      throw new Error(`it answered ${statusCode}${statusCode === 407 ? ': check its user name and password' : ''}`);
    }
    if (head.length > 0) socket.unshift(head);
    return socket;
  } catch (error) {
    request.destroy();
    throw explainUntrusted(error);
  }
}

async function openSocks(proxy: URL, host: string, port: number, signal: AbortSignal): Promise<Socket> {
  const { SocksClient } = (await import('socks')).default;
  signal.throwIfAborted();
  const address = { host: bareHost(proxy), port: Number(proxy.port || 1080) };
  // The library takes no signal, so it is given a socket that can be destroyed under it.
  const socket = connect(address);
  try {
    await abortable(once(socket, 'connect'), signal);
    const opening = SocksClient.createConnection({
      command: 'connect',
      proxy: { ...address, type: 5, userId: unescape(proxy.username), password: unescape(proxy.password) },
      destination: { host, port },
      existing_socket: socket,
    });
    await abortable(opening, signal);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
