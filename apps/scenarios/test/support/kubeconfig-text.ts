import { readFileSync } from 'node:fs';

/** A kubeconfig as a Secret would hold it, which names no file. `at` is a control plane, or a proxy in front of it. */
export function kubeconfigText(plane, at = plane, user = { token: plane.token }) {
  const cluster = { server: at.url, 'certificate-authority-data': readFileSync(at.caFile, 'base64') };
  return JSON.stringify({
    'current-context': 'main',
    clusters: [{ name: 'main', cluster }],
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    users: [{ name: 'main', user }],
  });
}
