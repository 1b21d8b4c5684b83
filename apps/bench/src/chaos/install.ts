import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { ControlPlane } from '@keelson/testing';
import { API_VERSION, NAMESPACE, OPERATOR, OPERATOR_NAMESPACE } from './objects.js';
import { POOLS } from './pools.js';

export const OPERATOR_FOLDER = dirname(createRequire(import.meta.url).resolve(`${OPERATOR}/package.json`));

/**
 * Installs the operator's generated manifests and the pools, and resolves its service account's token. The webhook is
 * left out, since it would refuse pools that overlap.
 */
export async function install(plane: ControlPlane): Promise<string> {
  await plane.apply(
    ...['namespace.yaml', 'rbac.yaml', 'fence.yaml', 'crd'].map((name) => join(OPERATOR_FOLDER, 'config', name)),
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } },
    ...POOLS.map(({ name, cidr }) => ({ apiVersion: API_VERSION, kind: 'IPPool', metadata: { name }, spec: { cidr } })),
  );
  const { status } = await plane.request<{ status: { token: string } }>(
    'POST',
    `/api/v1/namespaces/${OPERATOR_NAMESPACE}/serviceaccounts/${OPERATOR}/token`,
    { spec: { expirationSeconds: 24 * 60 * 60 } },
  );
  return status.token;
}
