import type { IncomingMessage } from 'node:http';

/**
 * What `kubectl port-forward` connects from. Not all of 127.0.0.0/8: Istio's sidecar passes on other pods' requests from
 * 127.0.0.6.
 */
const LOOPBACK_ADDRESSES = ['127.0.0.1', '::ffff:127.0.0.1', '::1'];
const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-real-ip', 'via'];

/**
 * Whether the request began on this host. Only the socket's address can say so, and headers can only say otherwise: a proxy
 * has passed it on, or it asks for another host, as a web page does that has pointed its own name at a forwarded port.
 */
export function isFromLoopback({ socket, headers }: IncomingMessage): boolean {
  return (
    LOOPBACK_ADDRESSES.includes(socket.remoteAddress ?? '') &&
    (headers.host === undefined || LOOPBACK_HOST.test(headers.host)) &&
    PROXY_HEADERS.every((name) => headers[name] === undefined)
  );
}
