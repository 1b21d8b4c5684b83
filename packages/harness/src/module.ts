import type { Declarations, Resource } from '@keelson/client';
import { kubeconfigPathOf } from '@keelson/client/internal';
import type { Manager, ManagerOptions } from '@keelson/manager';
import { generateManifests, type Manifest, type ManifestOptions, type Manifests } from '@keelson/manifests';

export type Settings = Omit<ManagerOptions, 'name'>;

/** What the harness and the `keelson` command take: `import * as operator from './operator.js'`. */
export interface OperatorModule {
  /** The kinds that it defines. */
  readonly crds: readonly Resource[];
  /** Returns a manager that has not started, and passes `settings` on to `createManager`, after any of its own. */
  createOperator(settings: Settings): Manager;
  /** How it runs in a cluster: the settings that it has there, and options of `generateManifests`, such as `args`. */
  readonly deployment?: { readonly settings?: Settings } & Partial<Omit<ManifestOptions, 'crds'>>;
}

/** An operator as it would be deployed. */
export interface Plan {
  readonly settings: Settings;
  readonly declarations: Declarations;
  readonly options: ManifestOptions;
  readonly manifests: Manifests;
  readonly installation: Installation;
}

/** What a cluster gets of it, as plain JSON. */
export interface Installation {
  readonly name: string;
  /** Where it runs. */
  readonly namespace: string;
  readonly lease: Declarations['leaderElection'];
  readonly objects: readonly Manifest[];
}

/** Where an operator that runs on this machine finds its cluster, and is found by it. */
export interface Endpoints {
  readonly kubeconfig: string;
  readonly probesPort: number;
  readonly webhookPort: number;
  readonly certificateDirectory: string;
}

export function planOf(module: OperatorModule, overrides: Settings = {}, given: Partial<ManifestOptions> = {}): Plan {
  if (typeof module?.createOperator !== 'function' || !Array.isArray(module.crds)) {
    throw new TypeError('an operator module exports `crds`, an array of resources, and `createOperator(settings)`');
  }
  const { settings: deployed, ...options } = module.deployment ?? {};
  const settings = { ...deployed, ...overrides };
  const manager = module.createOperator(settings);
  if (typeof manager?.declarations !== 'function') throw new TypeError('createOperator must return the manager');
  const declarations = manager.declarations();
  const { name, leaderElection: lease } = declarations;
  const all = { image: `${name}:latest`, ...options, ...given, crds: module.crds };
  const manifests = generateManifests(declarations, all);
  const installation = { name, namespace: all.namespace ?? `${name}-system`, lease, objects: manifests.objects };
  return { settings, declarations, options: all, manifests, installation };
}

/** A new member waits half of this for others to join, and here none will. */
const JOIN_QUICKLY_MS = 200;

/** The deployed settings, but on loopback. It elects as it would in a pod. */
export function localSettings({ settings, declarations }: Plan, endpoints: Endpoints): Settings {
  const { kubeconfig, probesPort, webhookPort, certificateDirectory: directory } = endpoints;
  const { leaderElection: lease, webhooks } = declarations;
  const host = '127.0.0.1';
  const timings = typeof settings.leaderElection === 'object' && settings.leaderElection;
  return {
    ...settings,
    kubeconfig,
    leaderElection: lease
      ? {
          ...(lease.sharded && { retryPeriodMs: JOIN_QUICKLY_MS }),
          ...timings,
          name: lease.name,
          namespace: lease.namespace,
          fence: lease.fence,
        }
      : false,
    probes: { host, port: probesPort },
    metrics: { host, port: probesPort },
    webhooks: webhooks && { host, port: webhookPort, certificates: { directory } },
    shutdownDelayMs: 0,
  };
}

/** A module that drops its settings would run against whatever cluster the user's own kubeconfig names. */
export function checkTarget({ client }: Manager, kubeconfig: string): void {
  if (kubeconfigPathOf(client) === kubeconfig) return;
  throw new TypeError('createOperator must pass its settings on, and last: createManager({ name, ...settings })');
}
