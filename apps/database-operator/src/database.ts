import { defineResource } from '@keelson/manager';
import { Quantity } from '@keelson/schemas';
import { ResourceRequirements } from '@keelson/schemas/resources';
import { z } from 'zod';

const identifier = z.string().regex(/^[a-z][a-z0-9]{0,19}$/);

export const Database = defineResource({
  group: 'db.example.com',
  version: 'v1',
  kind: 'Database',
  plural: 'databases',
  spec: z.object({
    version: z.enum(['16', '17']),
    replicas: z.int().min(0).max(9).default(1),
    storage: Quantity,
    resources: ResourceRequirements.optional(),
    parameters: z.record(z.string(), z.string()).default({}),
    databases: z.array(identifier).max(20).default([]).meta({ 'x-kubernetes-list-type': 'set' }),
    passwordSecret: z.string().min(1).optional().describe("A Secret of your own, with the key 'password'."),
    backup: z.object({ schedule: z.string(), claimName: z.string() }).optional(),
    deletionPolicy: z.enum(['Retain', 'Delete']).default('Retain'),
    paused: z.boolean().default(false),
  }),
  status: z.object({ replicas: z.int(), selector: z.string() }),
  scale: {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  },
  printerColumns: [{ name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' }],
  validations: [
    { path: 'metadata.name', rule: "self.matches('^[a-z][a-z0-9]{0,29}$')", message: 'at most 30 letters and digits' },
    {
      path: 'spec.parameters',
      rule: "self.all(k, k.matches('^[a-z_.]+$'))",
      message: 'has names of parameters as keys',
    },
    { path: 'spec.version', rule: 'self == oldSelf', message: 'the version cannot change' },
    { path: 'spec.storage', rule: 'self == oldSelf', message: 'resize the claims themselves' },
  ],
});

/** Prometheus' own, which a cluster may not have. */
export const ServiceMonitor = defineResource({
  group: 'monitoring.coreos.com',
  version: 'v1',
  kind: 'ServiceMonitor',
  plural: 'servicemonitors',
  spec: z.looseObject({}),
});
