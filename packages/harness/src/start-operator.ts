import type { Resource } from '@keelson/client';
import { checkOptions, option } from '@keelson/lifecycle/internal';
import { createLogger, type Manager } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import type { ControlPlane, FaultProxy } from '@keelson/testing';
import { planOf, type OperatorModule, type Settings } from './module.js';
import { borrow } from './pool.js';
import { Replica } from './replica.js';
import { settle, type SettleOptions } from './settle.js';
import { createTestCluster, prepareNamespace, type TestCluster } from './test-cluster.js';
import { World } from './world.js';

export interface HarnessOptions {
  /** They override the module's. */
  readonly settings?: Settings;
  /** Other projects' CRDs that the cluster has: resources, manifests, or the paths of files or folders. */
  readonly crds?: readonly (Resource | object | string)[];
}

export interface RunningOperator extends TestCluster, AsyncDisposable {
  readonly manager: Manager;
  readonly plane: ControlPlane;
  /** The operator's requests go through it. */
  readonly proxy: FaultProxy;
  /** Stops the operator, awaits `whileDown`, and starts another, with a `manager` and a `proxy` of its own. */
  readonly restart: (whileDown?: () => unknown) => Promise<void>;
  /** Stops the operator, and leaves the control plane to the next test. */
  readonly stop: () => Promise<void>;
}

export const HARNESS_RULES = { settings: option.object, crds: option.array };

export const toManifests = (crds: HarnessOptions['crds'] = []) =>
  crds.map((crd) => (typeof crd === 'object' && 'plural' in crd ? customResourceDefinition(crd) : crd));

/**
 * Runs an operator as its own service account, on a real API server that holds nothing but its manifests. The tests of a
 * process take turns on one server, so only the first waits for it to start.
 *
 * @example
 * await using operator = await startOperator(module);
 * await operator.client.create(Ticket, { metadata: { namespace: operator.namespace, name: 'a' }, spec });
 * await operator.settled();
 */
export async function startOperator(module: OperatorModule, options: HarnessOptions = {}): Promise<RunningOperator> {
  checkOptions('startOperator', options, HARNESS_RULES);
  const plan = planOf(module, options.settings);
  const loan = await borrow(plan.installation, toManifests(options.crds));
  const { admin, installer } = loan;
  const world = new World(admin, module.crds, plan.declarations);
  admin.observeWrites(({ resource }) => world.add(resource));
  let replica: Replica | undefined;
  const subject = {
    world,
    elects: Boolean(plan.declarations.leaderElection),
    collectsGarbage: installer.collectsGarbage,
    replica: async () => replica!,
  };
  const settled = async (given?: SettleOptions) => void (await settle(subject, given));

  async function launch(): Promise<void> {
    replica = await Replica.create(module, plan, loan, {
      logger: options.settings?.logger ?? createLogger({ level: 'warn' }),
    });
    await replica.start();
    await settled({ allowFailures: true });
  }
  const halt = async () => {
    const { manager, proxy } = replica ?? {};
    try {
      await manager?.stop();
    } finally {
      await proxy?.stop();
    }
  };
  let stopped: Promise<void> | undefined;
  const stop = () => (stopped ??= halt().finally(loan.giveBack));

  try {
    const namespace = await prepareNamespace(admin, plan);
    await launch();
    return {
      ...createTestCluster(admin, namespace, settled),
      plane: installer.plane,
      get manager() {
        return replica!.manager;
      },
      get proxy() {
        return replica!.proxy;
      },
      async restart(whileDown) {
        await halt();
        await whileDown?.();
        await launch();
      },
      stop,
      [Symbol.asyncDispose]: stop,
    };
  } catch (error) {
    // The first error is the one to report.
    await stop().catch(() => {});
    throw error;
  }
}
