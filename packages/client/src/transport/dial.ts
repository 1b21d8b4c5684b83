import { once } from 'node:events';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import type { Credentials } from '../credentials/credentials.js';
import { bareHost } from '../credentials/proxy.js';
import { explainUntrusted, identityOf } from '../credentials/trust.js';
import { openTunnel } from '../credentials/tunnel.js';

/** Opens a socket to the server, through the proxy if there is one, and completes the TLS handshake. */
export type Dial = (protocols: string[], signal: AbortSignal) => Promise<Duplex>;

export function createDial({ server, proxy, tls: settings }: Credentials): Dial {
  const { ca, cert, key, servername, rejectUnauthorized } = settings;
  const secure = server.protocol === 'https:';
  const host = bareHost(server);
  const port = Number(server.port || (secure ? 443 : 80));
  /** Shared, since parsing the system's roots for each connection would stall the event loop. */
  let secureContext: tls.SecureContext | undefined;

  function connectSecurely(socket: Duplex | undefined, ALPNProtocols: string[]): tls.TLSSocket {
    // As in Go, a trusted certificate ends the chain even if it is no root: a cluster's CA is often an intermediate.
    secureContext ??= tls.createSecureContext({ ca, cert, key, allowPartialTrustChain: true });
    const identity = identityOf(servername ?? host);
    return tls.connect({ host, port, socket, ALPNProtocols, secureContext, rejectUnauthorized, ...identity });
  }

  return async (protocols, signal) => {
    const tunnel = proxy && (await openTunnel(proxy, host, port, signal));
    if (tunnel && !secure) return tunnel;
    let socket: net.Socket | undefined;
    try {
      socket = secure ? connectSecurely(tunnel, protocols) : net.connect({ host, port });
      await once(socket, secure ? 'secureConnect' : 'connect', { signal });
      return socket.setNoDelay();
    } catch (error) {
      socket?.destroy();
      tunnel?.destroy();
      throw ca ? error : explainUntrusted(error);
    }
  };
}
