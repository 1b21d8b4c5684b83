import { readFileSync } from 'node:fs';
import type { ClientRequest } from 'node:http';
import { Agent, request } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { ControlPlane } from '../plane/control-plane.js';

export interface Upstream {
  /** Returns `undefined` once closed. */
  send(method: string, path: string, headers: Record<string, string[]>, body: Buffer): ClientRequest | undefined;
  close(): void;
}

/** The proxies of a control plane share their idle connections: handshakes would be half of a short test. */
const agents = new WeakMap<ControlPlane, { readonly ca: string; readonly agent: Agent }>();

function agentOf(plane: ControlPlane): Agent {
  const last = agents.get(plane);
  let ca = last?.ca ?? '';
  try {
    ca = readFileSync(plane.caFile, 'utf8'); // Each time, because the CA can be rotated.
  } catch {
    // The control plane has stopped. The connection will be refused, as a caller would expect.
  }
  if (last?.ca === ca) return last.agent;
  // Each watch needs a connection of its own. With this curve, a handshake takes a third of the default's CPU.
  const secureContext = createSecureContext({ ca, ecdhCurve: 'P-256' });
  const agent = new Agent({ keepAlive: true, maxFreeSockets: 64, secureContext });
  agents.set(plane, { ca, agent });
  return agent;
}

/** Speaks HTTP/1.1, a connection for each open request: no stream limit applies, and no stream stalls another. */
export function createUpstream(plane: ControlPlane): Upstream {
  const open = new Set<ClientRequest>();
  let closed = false;

  return {
    send(method, path, headers, body) {
      if (closed) return undefined;
      const length = body.length > 0 ? { 'content-length': body.length } : {};
      const sent = request(plane.url, { agent: agentOf(plane), method, path, headers: { ...headers, ...length } });
      open.add(sent);
      return sent.once('close', () => open.delete(sent)).end(body);
    },
    close() {
      closed = true;
      for (const sent of open) sent.destroy();
    },
  };
}
