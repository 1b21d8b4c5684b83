import type { Manager } from '@keelson/manager';
import { freePort, startFaultProxy, type FaultProxy, type RequestRecord } from '@keelson/testing';
import { checkTarget, localSettings, type OperatorModule, type Plan, type Settings } from './module.js';
import type { Loan } from './pool.js';

/** One life of an operator: a manager, as its service account, behind a proxy of its own. */
export class Replica {
  readonly manager: Manager;
  readonly proxy: FaultProxy;
  /** Why it has stopped, if it has. */
  failure: unknown;
  hasCrashed = false;

  private constructor(manager: Manager, proxy: FaultProxy) {
    this.manager = manager;
    this.proxy = proxy;
  }

  static async create(
    module: OperatorModule,
    plan: Plan,
    { installer, token }: Loan,
    more: Settings,
  ): Promise<Replica> {
    await installer.expireLease(plan.installation);
    const proxy = await startFaultProxy(installer.plane, { user: { token }, namespace: plan.installation.namespace });
    try {
      const endpoints = { ...installer.webhooks, kubeconfig: proxy.kubeconfig, probesPort: await freePort() };
      const manager = module.createOperator({ ...localSettings(plan, endpoints), ...more });
      checkTarget(manager, proxy.kubeconfig);
      return new Replica(manager, proxy);
    } catch (error) {
      await proxy.stop();
      throw error;
    }
  }

  /** Never rejects: see `failure`. */
  async start(): Promise<void> {
    await this.manager.start().catch((error: unknown) => (this.failure = error));
  }

  /** From this moment none of its requests reaches the server, but for one that is `spared`. Resolves when it has ended. */
  async crash(spared?: RequestRecord): Promise<void> {
    this.hasCrashed = true;
    this.proxy.reset((request) => request !== spared);
    // It cannot stop cleanly, and nothing that it has to say about that matters.
    await this.manager.stop().catch(() => {});
  }
}
