import { once } from 'node:events';
import { copyFile, mkdtemp, rm } from 'node:fs/promises';
import { createSecureServer, type Http2Session } from 'node:http2';
import { createServer } from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { join } from 'node:path';
import { writeKubeconfig } from '../kubeconfig.js';
import type { ControlPlane } from '../plane/control-plane.js';
import type { CallerRequest, CallerResponse } from './caller.js';
import type { FaultProxy, FaultProxyOptions } from './fault-proxy.js';
import { createRelay } from './relay.js';
import { createTraffic } from './traffic.js';
import { createUpstream } from './upstream.js';

/** The API server's own limit. */
const MAX_STREAMS = 100;

/** Starts a TLS proxy on loopback in front of the API server. It has no credentials: each caller's own go through. */
export async function startFaultProxy(plane: ControlPlane, options: FaultProxyOptions = {}): Promise<FaultProxy> {
  const { user = plane, namespace, http2 = true, ...unknown } = options;
  const [unknownOption] = Object.keys(unknown);
  if (unknownOption) throw new Error(`startFaultProxy has no option "${unknownOption}"`);

  const directory = await mkdtemp(join(plane.directory, 'proxy-'));
  const caFile = join(directory, 'ca.crt');
  await copyFile(plane.caFile, caFile);
  const keyPair = await plane.servingCertificate();
  const upstream = createUpstream(plane);
  const { requests, handle, addFault, clear } = createTraffic(upstream);

  function onRequest(request: CallerRequest, response: CallerResponse): void {
    const connection = relay.find(request.socket.remotePort);
    if (connection) void handle(request, response, connection);
    else response.destroy();
  }

  const sessions = new Set<Http2Session>();
  const server: Server = http2
    ? createSecureServer(
        // Node's default memory limit would refuse new streams while a few large replies are on their way.
        { ...keyPair, allowHTTP1: true, maxSessionMemory: 1024, settings: { maxConcurrentStreams: MAX_STREAMS } },
        onRequest,
      ).on('session', (session) => sessions.add(session.once('close', () => sessions.delete(session))))
    : createServer({ ...keyPair, keepAliveTimeout: 0 }, onRequest);
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.setNoDelay().once('close', () => sockets.delete(socket))));
  const relay = createRelay(await listen(server));
  const url = `https://127.0.0.1:${await listen(relay.server)}`;

  let stopped: Promise<void> | undefined;
  async function close(): Promise<void> {
    const closed = new Promise((resolve) => relay.server.close(resolve));
    server.close();
    upstream.close();
    relay.reset();
    for (const session of sessions) session.destroy();
    // A session that was already closing can leave its socket waiting for a peer that has gone. Destroying that socket
    // from under its session corrupts the heap on Node 20, so it is only let go of.
    for (const socket of sockets) socket.unref();
    clear();
    await closed;
    await rm(directory, { recursive: true, force: true });
  }
  const stop = () => (stopped ??= close());

  return {
    url,
    caFile,
    kubeconfig: await writeKubeconfig(directory, { url, caFile, token: user.token, namespace }),
    requests,
    get openConnections() {
      return relay.openConnections;
    },
    delay: (match, ms) => addFault(match, { kind: 'delay', ms: within('ms', ms, 0, 2 ** 31 - 1) }),
    blackHole: (match) => addFault(match, { kind: 'blackHole' }),
    reset(match, { afterBytes } = {}) {
      if (afterBytes !== undefined) afterBytes = Math.floor(within('afterBytes', afterBytes, 0, Infinity));
      return addFault(match, { kind: 'reset', afterBytes });
    },
    holdRequest: (match) => addFault(match, { kind: 'holdRequest' }),
    holdReply: (match) => addFault(match, { kind: 'holdReply' }),
    dropReply: (match) => addFault(match, { kind: 'dropReply' }),
    inject(match, reply) {
      within('status', reply.status, 200, 599);
      return addFault(match, { kind: 'inject', reply });
    },
    intercept: (match, interceptor) => addFault(match, { kind: 'intercept', interceptor }),
    clear,
    resetConnections: relay.reset,
    freezeConnections: relay.freeze,
    goAway() {
      relay.drain();
      for (const session of sessions) session.close();
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

function within(name: string, value: number, min: number, max: number): number {
  if (typeof value === 'number' && value >= min && value <= max) return value;
  throw new RangeError(`${name} must be a number from ${min} to ${max}, not ${JSON.stringify(value)}`);
}
