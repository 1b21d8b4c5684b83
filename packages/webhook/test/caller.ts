import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';

/** Opens a POST to a local server, on a connection of its own unless given an agent. */
export function open(port: number, path: string, options = {}) {
  const sent = request({ host: '127.0.0.1', port, path, method: 'POST', agent: false, ...options });
  const reply = once(sent, 'response').then(async ([response]) => {
    const body = await text(response);
    const status = response.statusCode;
    return { status, body, headers: response.headers, response: status === 200 ? JSON.parse(body).response : {} };
  });
  return { sent, reply };
}

export function admissionReview(resource, object, fields = {}): string {
  const { group, version, kind } = resource;
  const request = { uid: 'u-1', kind: { group, version, kind }, operation: 'CREATE', object, ...fields };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
}

/** The certificate that a new connection gets. It rejects unless `ca` vouches for it. */
export async function servedCertificate(port: number, ca: string, servername?: string) {
  const socket = connect({ host: '127.0.0.1', port, ca, servername });
  try {
    await once(socket, 'secureConnect');
    return socket.getPeerX509Certificate()!;
  } finally {
    socket.destroy();
  }
}
