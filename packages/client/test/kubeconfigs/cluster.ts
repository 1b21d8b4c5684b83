import { startControlPlane } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';
import { stringify } from 'yaml';
import { kubeconfigOf } from './scratch.js';

export let plane, port, cluster, alice, bob, carol;

/** Fills the bindings above for the calling test file. */
export function useControlPlane() {
  beforeAll(async () => {
    plane = await startControlPlane();
    port = Number(new URL(plane.url).port);
    cluster = { server: plane.url, 'certificate-authority': plane.caFile };
    [alice, bob, carol] = await Promise.all([
      plane.createUser({ name: 'alice' }),
      plane.createUser({ name: 'bob' }),
      plane.clientCertificate({ user: 'carol', groups: ['ops'] }),
    ]);
  });
  afterAll(() => plane?.stop());
}

export const ALICE = 'system:serviceaccount:default:alice';
export const BOB = 'system:serviceaccount:default:bob';
export const carolData = () => ({ 'client-certificate-data': btoa(carol.cert), 'client-key-data': btoa(carol.key) });
export const asUser = (user) => kubeconfigOf(cluster, user);
export const aliceText = () => stringify(asUser({ token: alice.token }));
export const oidc = (token) => ({
  'auth-provider': {
    name: 'oidc',
    config: { 'idp-issuer-url': 'https://127.0.0.1:1', 'client-id': 'keelson', 'id-token': token },
  },
});

export function pluginGiving(scratch, status) {
  const plugin = scratch.plugin();
  plugin.answer(status);
  return plugin;
}
