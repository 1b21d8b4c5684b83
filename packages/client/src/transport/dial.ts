import { once } from 'node:events';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import type { Credentials } from '../credentials/credentials.js';
import { openTunnel } from '../credentials/tunnel.js';

/** Opens a socket to the server, through the proxy if there is one, and completes the TLS handshake. */
export async function dial(credentials: Credentials, protocols: string[], signal: AbortSignal): Promise<Duplex> {
  const { server, proxy } = credentials;
  const secure = server.protocol === 'https:';
  const host = server.hostname.replace(/^\[|\]$/g, '');
  const port = Number(server.port || (secure ? 443 : 80));
  const tunnel = proxy && (await openTunnel(proxy, host, port, signal));
  if (tunnel && !secure) return tunnel;

  let socket: net.Socket | undefined;
  try {
    const name = credentials.tls.servername ?? host;
    const identity: tls.ConnectionOptions = {
      // SNI cannot carry an address.
      servername: net.isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => tls.checkServerIdentity(name, certificate),
    };
    socket = secure
      ? tls.connect({ ...credentials.tls, ...identity, host, port, socket: tunnel, ALPNProtocols: protocols })
      : net.connect({ host, port });
    await once(socket, secure ? 'secureConnect' : 'connect', { signal });
    return socket.setNoDelay();
  } catch (error) {
    socket?.destroy();
    tunnel?.destroy();
    throw error;
  }
}
