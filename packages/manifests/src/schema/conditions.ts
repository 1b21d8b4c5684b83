import type { JsonSchema } from './json-schema.js';

/** The schema of Kubernetes' `metav1.Condition`, as a list that server-side apply merges by `type`. */
export function conditionsSchema(): JsonSchema {
  return {
    type: 'array',
    description: 'The latest observations of the state of this object.',
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
    items: {
      type: 'object',
      required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
      properties: {
        type: {
          type: 'string',
          description: 'What is observed, such as Ready.',
          maxLength: 316,
          pattern:
            '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$',
        },
        status: { type: 'string', description: 'Whether it holds.', enum: ['True', 'False', 'Unknown'] },
        reason: {
          type: 'string',
          description: 'Why, as a CamelCase identifier.',
          minLength: 1,
          maxLength: 1024,
          pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$',
        },
        message: { type: 'string', description: 'Why, in words. It may be empty.', maxLength: 32_768 },
        lastTransitionTime: { type: 'string', description: 'When status last changed.', format: 'date-time' },
        observedGeneration: {
          type: 'integer',
          description: 'The metadata.generation that was observed.',
          format: 'int64',
          minimum: 0,
        },
      },
    },
  };
}
