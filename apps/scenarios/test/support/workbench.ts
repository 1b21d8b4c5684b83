import { createLogger, createManager, defineResource } from '@keelson/manager';
import { customResourceDefinition } from '@keelson/manifests';
import { startControlPlane, startFaultProxy } from '@keelson/testing';
import { afterAll, beforeAll } from 'vitest';

export const LOOPBACK = { host: '127.0.0.1', port: 0 };
/** Quick to renew, and with the default deadlines, so that a busy machine loses no Lease. */
export const ELECTION = { retryPeriodMs: 250 };

let plane;

export function useWorkbench(planeOptions?) {
  beforeAll(async () => void (plane = await startControlPlane(planeOptions)));
  afterAll(() => plane?.stop());
}

/** Gives a test a namespace on the file's control plane, which also names its managers and Lease. */
export async function open({ onTestFinished }) {
  const namespace = await plane.createNamespace('bench');
  const lease = `/apis/coordination.k8s.io/v1/namespaces/default/leases/${namespace}`;
  const Widget = defineResource({
    group: `${namespace}.example.com`,
    version: 'v1',
    kind: 'Widget',
    plural: 'widgets',
  });
  const widgets = `/apis/${Widget.apiVersion}/namespaces/${namespace}/widgets`;
  const logs = [];
  const logger = createLogger({ destination: { write: (line) => logs.push(JSON.parse(line)) } });
  return {
    plane,
    namespace,
    logs,
    /** Scopes an informer or a controller to this test. */
    here: { namespaces: [namespace] },
    /** A kind of this test's own, whose CRD is missing until it is installed. */
    Widget,
    installWidgets: () => plane.installCrds(customResourceDefinition(Widget)),
    removeWidgets: () => plane.removeCrd(`widgets.${Widget.group}`),
    putWidget: (name) =>
      plane.request('POST', widgets, { apiVersion: Widget.apiVersion, kind: 'Widget', metadata: { name }, spec: {} }),
    putConfigMap: (name) => plane.request('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name } }),
    /** Empty when the Lease is free, or was never made. */
    holder: () =>
      plane.request('GET', lease).then(
        ({ spec }) => spec.holderIdentity ?? '',
        (error) => (error.code === 404 ? '' : Promise.reject(error)),
      ),
    setHolder: (holderIdentity) => plane.request('PATCH', lease, { spec: { holderIdentity } }),
    async proxy(options?) {
      const proxy = await startFaultProxy(plane, options);
      onTestFinished(() => proxy.stop());
      return proxy;
    },
    manager(options = {}) {
      const manager = createManager({ name: namespace, kubeconfig: plane.kubeconfig, logger, ...options });
      // A test that is about an unclean stop has looked at it already.
      onTestFinished(() => manager.stop().catch(() => {}));
      return manager;
    },
  };
}

export const componentOf = (manager, name) => manager.status.snapshot().components.find((each) => each.name === name);

export const probe = (port, path) =>
  fetch(`http://127.0.0.1:${port}${path}`).then(async (reply) => (await reply.text(), reply.status));

export const rejectionOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error('expected a rejection')),
    (error) => error,
  );

export const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener('abort', resolve)));

/** Holds code up until the test opens it. */
export function createGate() {
  let arrive, open;
  const reached = new Promise((resolve) => (arrive = resolve));
  const opened = new Promise((resolve) => (open = resolve));
  return { reached, open, pass: () => (arrive(), opened) };
}

export const recorded = (name, events) => ({
  name,
  async run({ signal, ready }) {
    events.push(`${name} started`);
    ready();
    await aborted(signal);
    events.push(`${name} stopped`);
  },
});

export const CHECKPOINTS = [
  'beforeCacheSync',
  'afterCacheSync',
  'beforeLeaderCacheSync',
  'afterLeaderCacheSync',
  'leadershipEnded',
  'beforeShutdown',
  'afterShutdown',
];
