import {
  ConfigMap,
  Deployment,
  Job,
  PersistentVolumeClaim,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from '@keelson/manager';
import { tell } from '../protocol.js';
import type { Operator } from './operator.js';

/** One replica of several, with eight kinds in each namespace that a label selects. Each namespace has one ConfigMap. */
export async function tenants({ manager, job }: Operator): Promise<void> {
  const reconciled = new Set<string | undefined>();
  manager.controller(ConfigMap, {
    namespaces: { labelSelector: 'tenant' },
    owns: [Secret, Service, ServiceAccount, Deployment, StatefulSet, Job, PersistentVolumeClaim],
    reconcile({ metadata }) {
      const { size } = reconciled.add(metadata.namespace);
      if (size === job.count) tell('reconciling', { atMs: Date.now() });
      if (size > job.count) tell('done', { atMs: Date.now() });
    },
  });
  manager.hooks.on('afterCacheSync', 'ready', () => tell('ready'));
  await manager.run();
  process.exit(0);
}
