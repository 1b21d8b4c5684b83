import { readFileSync } from 'node:fs';
import type { ClientRequest } from 'node:http';
import { Agent, request } from 'node:https';

export interface Upstream {
  /** Returns `undefined` once closed. */
  send(method: string, path: string, headers: Record<string, string[]>, body: Buffer): ClientRequest | undefined;
  close(): void;
}

/** Speaks HTTP/1.1, a connection for each open request: no stream limit applies, and no stream stalls another. */
export function createUpstream(url: string, caFile: string): Upstream {
  const agent = new Agent({ keepAlive: true, maxFreeSockets: 32 });
  let ca: Buffer | undefined;
  let closed = false;

  return {
    send(method, path, headers, body) {
      if (closed) return undefined;
      try {
        ca = readFileSync(caFile); // Each time, because the CA can be rotated.
      } catch {
        // The control plane has stopped. The connection will be refused, as a caller would expect.
      }
      const length = body.length > 0 ? { 'content-length': body.length } : {};
      return request(url, { agent, ca, method, path, headers: { ...headers, ...length } }).end(body);
    },
    close() {
      closed = true;
      agent.destroy();
    },
  };
}
