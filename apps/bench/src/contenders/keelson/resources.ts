import { defineResource } from '@keelson/manager';
import { z } from 'zod';

const API = { group: 'bench.example.com', version: 'v1' };

/** As data/widgets.ts declares it to the server, and go/widget.go to Go. */
export function defineWidget({ schema }: { schema: boolean }) {
  const names = { ...API, kind: 'Widget', plural: 'widgets' };
  if (!schema) return defineResource(names);
  const condition = z.object({
    type: z.string(),
    status: z.string(),
    reason: z.string(),
    message: z.string(),
    lastTransitionTime: z.string(),
    observedGeneration: z.int().optional(),
  });
  return defineResource({
    ...names,
    spec: z.object({
      owner: z.string(),
      image: z.string(),
      replicas: z.int(),
      description: z.string().optional(),
      endpoints: z.array(z.object({ host: z.string(), port: z.int(), tls: z.boolean() })).optional(),
      settings: z.record(z.string(), z.string()).optional(),
    }),
    status: z.object({ revision: z.string().optional(), conditions: z.array(condition).optional() }),
  });
}

/** The owner in the operator rows. */
export const defineSite = () =>
  defineResource({
    ...API,
    kind: 'Site',
    plural: 'sites',
    spec: z.object({ image: z.string(), replicas: z.int(), port: z.int(), settings: z.record(z.string(), z.string()) }),
    status: z.object({ address: z.string().optional() }),
  });
