import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { ControlPlane } from '@keelson/testing';
import { NAMESPACE, OPERATOR, OPERATOR_NAMESPACE } from './objects.js';

export const OPERATOR_FOLDER = dirname(createRequire(import.meta.url).resolve(`${OPERATOR}/package.json`));

const inConfig = (name: string) => join(OPERATOR_FOLDER, 'config', name);

export const FENCE_FILE = inConfig('fence.yaml');

/**
 * Installs the operator's generated manifests, and resolves its service account's token. The webhook is left out, since it
 * would refuse pools that overlap.
 */
export async function install(plane: ControlPlane): Promise<string> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };
  await plane.apply(...['namespace.yaml', 'rbac.yaml', 'crd'].map(inConfig), FENCE_FILE, namespace);
  await loosenClaims(plane);
  const { status } = await plane.request<{ status: { token: string } }>(
    'POST',
    `/api/v1/namespaces/${OPERATOR_NAMESPACE}/serviceaccounts/${OPERATOR}/token`,
    { spec: { expirationSeconds: 24 * 60 * 60 } },
  );
  return status.token;
}

/** Lets the server store claims that the operator's schema refuses, as a CRD did before it was tightened. */
async function loosenClaims(plane: ControlPlane): Promise<void> {
  const schema = '/spec/versions/0/schema/openAPIV3Schema';
  await plane.request(
    'PATCH',
    '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ipclaims.ipam.example.com',
    [
      { op: 'remove', path: `${schema}/required` },
      { op: 'replace', path: `${schema}/properties/spec/properties/hostname`, value: { type: 'string' } },
    ],
    { contentType: 'application/json-patch+json' },
  );
}
