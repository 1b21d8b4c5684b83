import type { Edit } from './apply-edit.js';

/** Every change that a released program needs in order to run on today's packages. Nothing else may edit one. */
export const EDITS: readonly Edit[] = [
  {
    step: "In the tutorial's `cleanup`",
    file: 'docs/tutorial.md',
    from: 'client.delete(Deployment, metadata,',
    to: 'client.delete(Deployment, web.metadata,',
  },
  ...['size', 'replicas'].map((field) => ({
    step: 'Give `spec` a default',
    file: 'docs/webhooks.md',
    from: `({ spec: { ${field}, ...rest } })`,
    to: `({ spec: { ${field}, ...rest } = {} })`,
  })),
];
