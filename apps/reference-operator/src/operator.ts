import { createManager, Lease, type Manager } from '@keelson/manager';
import { Command } from 'commander';
import { addPoolAdmission } from './admission.js';
import { IPClaim, IPPool, OPERATOR } from './api.js';
import { addClaimController } from './claims.js';
import { addDnsController } from './dns.js';
import { addFlags, toSettings, type Flags, type Settings } from './flags.js';
import { addPermissionCheck } from './permissions.js';
import { addPoolController } from './pools.js';

export const crds = [IPPool, IPClaim];

const args = [
  '--leader-elect',
  '--leader-elect-fence',
  '--health-probe-bind-address=:8081',
  '--metrics-bind-address=:8080',
  '--webhook-bind-address=:9443',
];

/** The pod's arguments. The manifests are those of an operator that is given exactly these. */
export const deployment = {
  args,
  settings: toSettings(addFlags(new Command()).parse(args, { from: 'user' }).opts<Flags>()),
};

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
