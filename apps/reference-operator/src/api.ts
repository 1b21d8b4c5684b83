import { defineResource, type Frozen, type KubeObject, type ObjectOf } from '@keelson/manager';
import { z } from 'zod';

/** The API group. A fork changes it here, and runs `npm run manifests`. */
export const GROUP = 'ipam.example.com';
/** Names the Lease, the field managers and everything in `config/`. */
export const OPERATOR = 'ipam-operator';

const immutable = (path: string) => ({ path, rule: 'self == oldSelf', message: 'is immutable' });
const column = (name: string, jsonPath: string, type: 'string' | 'integer' | 'date' = 'string') => ({
  name,
  jsonPath,
  type,
});
const commonColumns = [
  column('Ready', '.status.conditions[?(@.type=="Ready")].status'),
  column('Reason', '.status.conditions[?(@.type=="Ready")].reason'),
  column('Age', '.metadata.creationTimestamp', 'date'),
];

export type IPPool = Frozen<ObjectOf<typeof IPPool>>;
export const IPPool = defineResource({
  group: GROUP,
  version: 'v1',
  kind: 'IPPool',
  plural: 'ippools',
  scope: 'Cluster',
  spec: z.object({
    cidr: z.union([z.cidrv4(), z.cidrv6()]).describe('An IPv4 or IPv6 range. Every address in it is handed out.'),
  }),
  status: z.object({ allocated: z.int().describe('How many claims on this pool hold an address.') }),
  validations: [immutable('spec.cidr')],
  printerColumns: [column('CIDR', '.spec.cidr'), column('Allocated', '.status.allocated', 'integer'), ...commonColumns],
});

export type IPClaim = Frozen<ObjectOf<typeof IPClaim>>;
export const IPClaim = defineResource({
  group: GROUP,
  version: 'v1',
  kind: 'IPClaim',
  plural: 'ipclaims',
  spec: z.object({
    pool: z.string().min(1).max(253).describe('The name of the IPPool to take an address from.'),
    hostname: z.hostname().optional().describe('Published through a DNSEndpoint, where external-dns is installed.'),
  }),
  status: z.object({ address: z.string().describe('Has no prefix length, and never changes.') }),
  validations: [immutable('spec.pool')],
  printerColumns: [column('Pool', '.spec.pool'), column('Address', '.status.address'), ...commonColumns],
});

interface DNSEndpoint extends KubeObject {
  spec?: { endpoints?: { dnsName: string; recordType: string; targets: string[] }[] };
}

/** It belongs to external-dns, so its CRD is not ours to install, and is usually missing. */
export const DNSEndpoint = defineResource<DNSEndpoint>({
  group: 'externaldns.k8s.io',
  version: 'v1alpha1',
  kind: 'DNSEndpoint',
  plural: 'dnsendpoints',
});
