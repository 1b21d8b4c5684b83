import { readFileSync } from 'node:fs';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { request } from 'node:https';
import type { Readable } from 'node:stream';
import type { ControlPlane } from '@keelson/testing';

/** Asks the real API server, and resolves with its reply undecoded. */
export function askUpstream(
  plane: ControlPlane,
  options: { path: string; method?: string; headers: OutgoingHttpHeaders; signal?: AbortSignal },
  body?: Readable,
): Promise<IncomingMessage> {
  const headers = { ...options.headers, authorization: `Bearer ${plane.token}` };
  return new Promise((resolve, reject) => {
    const outgoing = request(plane.url, { ...options, headers, ca: readFileSync(plane.caFile) }, resolve);
    outgoing.on('error', reject);
    if (body) body.pipe(outgoing);
    else outgoing.end();
  });
}
