import { ConfigMap, defineResource, Lease, Namespace, Pod, Secret, type Declarations } from '@keelson/client';
import { z } from 'zod';

const ticket = { group: 'example.com', kind: 'Ticket', plural: 'tickets' };

export const Ticket = defineResource({
  ...ticket,
  version: 'v1',
  storage: true,
  spec: z.object({ title: z.string() }),
});
export const TicketV2 = defineResource({ ...ticket, version: 'v2', spec: z.object({ subject: z.string() }) });
export const crds = [Ticket, TicketV2];

const admission = { operations: ['CREATE'], failurePolicy: 'Fail', sideEffects: 'None', timeoutSeconds: 1 } as const;

export const declarations = {
  name: 'desk',
  access: [
    { resource: Ticket, verbs: ['watch', 'list'] },
    { resource: Ticket, subresource: 'status', verbs: ['patch'] },
    { resource: Ticket, verbs: ['list'], namespaces: ['default'] },
    { resource: ConfigMap, verbs: ['create'], namespaces: ['default'] },
    { resource: Secret, verbs: ['get'], names: ['b', 'a'], namespaces: 'own' },
    { resource: Lease, verbs: ['create'], namespaces: 'own' },
    { resource: Lease, verbs: ['update', 'get'], names: ['desk'], namespaces: 'own' },
    { resource: Namespace, verbs: ['list'], namespaces: 'own' },
  ],
  leaderElection: { fence: true },
  probesPort: 8081,
  metricsPort: 8080,
  webhooks: {
    port: 9443,
    routes: [
      { ...admission, type: 'validating', name: 'tickets.example.com', path: '/validate', resource: Ticket },
      { ...admission, type: 'mutating', name: 'pods.example.com', path: '/mutate', resource: Pod },
      { type: 'conversion', path: '/convert', versions: crds },
    ],
  },
  shutdownGraceMs: 25_000,
} as const satisfies Declarations;
