import { createManager, Lease, type Manager, type ManagerOptions } from '@keelson/manager';
import { addPoolAdmission } from './admission.js';
import { OPERATOR } from './api.js';
import { addClaimController } from './claims.js';
import { addDnsController } from './dns.js';
import { addPermissionCheck } from './permissions.js';
import { addPoolController } from './pools.js';

export type Settings = Omit<ManagerOptions, 'name'>;

/** Declares the whole operator, and starts nothing. */
export function createOperator(settings: Settings): Manager {
  const manager = createManager({ ...settings, name: OPERATOR });
  addPermissionCheck(manager); // checkpoint 1
  addPoolAdmission(manager, settings.webhooks !== undefined); // checkpoint 2
  addTakeoverEvent(manager); // checkpoint 3
  addClaimController(manager); // checkpoint 4
  addPoolController(manager);
  addDnsController(manager);
  return manager;
}

function addTakeoverEvent(manager: Manager): void {
  manager.hooks.on('beforeLeaderCacheSync', 'takeover-event', async ({ client, term }) => {
    const namespace = manager.declarations().leaderElection?.namespace ?? (await client.defaultNamespace());
    const lease = { apiVersion: Lease.apiVersion, kind: Lease.kind, metadata: { namespace, name: OPERATOR } };
    const { identity } = manager.status.snapshot();
    manager.events.about(lease, 'Lead').normal('TookOver', `${identity} leads term ${term.number}`);
  });
}
