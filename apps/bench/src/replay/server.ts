import { once } from 'node:events';
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import type { ControlPlane } from '@keelson/testing';
import type { Kind } from '../contenders/protocol.js';
import { askUpstream } from './upstream.js';

export const PROTOBUF = 'application/vnd.kubernetes.protobuf';

export interface Asked {
  readonly query: URLSearchParams;
  readonly protobuf: boolean;
  /** Aborts when the caller has gone, or its `timeoutSeconds` are up. */
  readonly signal: AbortSignal;
}

type Chunks = Iterable<string | Buffer> | AsyncIterable<string | Buffer>;

/** The bytes of one collection. */
export interface Feed {
  readonly kind: Kind;
  /** Whether it has a protobuf form. */
  readonly protobuf?: boolean;
  /** Whether `watch` can begin with a streaming list. */
  readonly streams?: boolean;
  list(asked: Asked): Chunks;
  watch(asked: Asked): Chunks;
}

/** Serves the feed on loopback, and passes every other request, such as for discovery or a Lease, to the real server. */
export async function startReplay(plane: ControlPlane, feed: Feed): Promise<Disposable & { url: string }> {
  const server = createSecureServer(
    { ...(await plane.servingCertificate()), allowHTTP1: true },
    (request, response) => {
      // The contender sees a reset, and the experiment fails there if that matters.
      answer(plane, feed, request, response).catch((error: Error) => response.destroy(error));
    },
  );
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) =>
    sockets.add(socket.setNoDelay().on('close', () => sockets.delete(socket))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    [Symbol.dispose]() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function answer(plane: ControlPlane, feed: Feed, request: Http2ServerRequest, response: Http2ServerResponse) {
  const { pathname, searchParams: query } = new URL(request.url, plane.url);
  const gone = new AbortController();
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), Number(query.get('timeoutSeconds') ?? 3_600) * 1_000);
  response.on('close', () => {
    clearTimeout(timer);
    over.abort();
    gone.abort();
  });

  async function send(status: number, type: string | undefined, chunks: Chunks): Promise<void> {
    response.writeHead(status, type ? { 'content-type': type } : {});
    // HTTP/1.1 would hold the headers back until the first event.
    if (request.httpVersionMajor === 1) (response as unknown as { flushHeaders(): void }).flushHeaders();
    for await (const chunk of chunks) if (!response.write(chunk)) await once(response, 'drain', gone);
    response.end();
  }

  if (!pathname.endsWith(`/${feed.kind}`)) {
    const headers = Object.fromEntries(
      Object.entries(request.headers).filter(([name]) => /^(accept|content-type)$/.test(name)),
    );
    const options = { path: request.url, method: request.method, headers, signal: gone.signal };
    const reply = await askUpstream(plane, options, request);
    return send(reply.statusCode!, reply.headers['content-type'], reply);
  }
  if (query.has('sendInitialEvents') && !feed.streams) {
    const refusal = { kind: 'Status', apiVersion: 'v1', status: 'Failure', reason: 'Invalid', code: 422 };
    return send(422, 'application/json', [JSON.stringify({ ...refusal, message: 'sendInitialEvents is forbidden' })]);
  }
  const protobuf = request.headers.accept?.startsWith(PROTOBUF) ?? false;
  const asked = { query, protobuf: protobuf && feed.protobuf === true, signal: over.signal };
  if (!query.has('watch')) return send(200, asked.protobuf ? PROTOBUF : 'application/json', feed.list(asked));
  return send(200, asked.protobuf ? `${PROTOBUF};stream=watch` : 'application/json', feed.watch(asked));
}
