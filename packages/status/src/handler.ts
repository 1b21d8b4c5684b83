import type { IncomingMessage, ServerResponse } from 'node:http';
import { isFromLoopback } from './caller.js';
import { causeText, describeCause, reasonText } from './cause.js';
import { isServed, route, type Reply, type Sources } from './routes.js';
import { oneLine } from './text.js';

/** A request listener, which is also Connect or Express middleware. Without `next`, any other path gets a 404. */
export type StatusHandler = (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;

/** Who sees object names and error text. Other callers get each component's state and reason. */
export type Audience = 'loopback' | 'everyone';

export function createHandler(
  sources: Sources,
  audience: Audience | undefined,
  complain: (message: string, thrown: unknown) => void,
): StatusHandler {
  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const details = audience === 'everyone' || isFromLoopback(request);
    const gone = new AbortController();
    response.on('close', () => response.writableEnded || gone.abort());
    try {
      send(response, await route(sources, request, { details, signal: gone.signal }));
    } catch (thrown) {
      if (gone.signal.aborted) return;
      complain(`cannot answer ${request.url}`, thrown);
      const explain = details ? causeText : reasonText;
      if (!response.headersSent) send(response, { code: 500, body: `${oneLine(explain(describeCause(thrown)))}\n` });
    }
  }

  return (request, response, next) => (next && !isServed(sources, request) ? next() : void answer(request, response));
}

function send(response: ServerResponse, { code, body, headers }: Reply): void {
  response.writeHead(code, {
    'content-type': 'text/plain; charset=utf-8',
    'content-length': Buffer.byteLength(body),
    'cache-control': 'no-store',
    'x-content-type-options': 'nosniff',
    ...headers,
  });
  response.end(body);
}
