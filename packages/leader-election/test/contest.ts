import { createClient, Lease } from '@keelson/client';
import { createManualClock } from '@keelson/lifecycle';
import { startFaultProxy } from '@keelson/testing';
import { createElector } from '../src/index.js';

/** No test outlasts this Lease, so a hand-over can only come from a release, or from a clock that the test moves. */
export const TIMINGS = { leaseDurationMs: 600_000, renewDeadlineMs: 400_000, retryPeriodMs: 200 };
export const RENEWAL = { method: 'PUT', path: '/leases/' };
export const WATCH = { watch: true, path: '/leases' };

/** One Lease in a namespace of its own, and the means to contend for it. Everything is closed when the test ends. */
export async function createContest(plane, { onTestFinished, expect }) {
  const key = { namespace: await plane.createNamespace(), name: 'contest' };
  const admin = createClient({ kubeconfig: plane.kubeconfig });
  onTestFinished(() => admin.close());

  /** Behind a proxy of its own. With `manual`, its time stands still until the test moves `clock`. Unfenced unless told. */
  async function candidate(identity, { user, manual, ...options } = {}) {
    const proxy = await startFaultProxy(plane, { user });
    const client = createClient({ kubeconfig: proxy.kubeconfig });
    await client.defaultNamespace();
    const clock = manual ? createManualClock() : undefined;
    const seen = { state: 'pending', error: undefined, holder: undefined, warnings: [], details: undefined };
    const status = {
      component: ({ details }) => ({ set: ({ state, error }) => Object.assign(seen, { state, error, details }) }),
      leadership: ({ holder, fenced }) => Object.assign(seen, { holder, fenced }),
    };
    const log = { debug() {}, info() {}, error() {}, warn: (_fields, message) => seen.warnings.push(message) };
    const telemetry = { status, log, clock };
    const elector = createElector({ client, ...key, identity, fence: false, ...TIMINGS, ...options, telemetry });
    const stop = new AbortController();
    const campaigns = [];
    onTestFinished(async () => {
      stop.abort();
      await proxy.stop();
      for (const { value } of await Promise.allSettled(campaigns)) value?.abandon();
      client.close();
    });
    const campaign = (signal = stop.signal) => {
      const won = elector.campaign(signal);
      won.catch(() => {});
      campaigns.push(won);
      return won;
    };
    const requests = (method) => proxy.requests.filter((request) => request.method === method && !request.watch);
    const watching = () =>
      expect.poll(() => proxy.requests.some(({ watch, open, status }) => watch && open && status === 200)).toBe(true);
    const follows = (holder) => expect.poll(() => seen).toMatchObject({ state: 'standby', holder });
    return { elector, client, proxy, clock, seen, campaign, requests, watching, follows };
  }

  return {
    key,
    admin,
    candidate,
    lease: () => admin.get(Lease, key),
    holder: async () => (await admin.find(Lease, key))?.spec.holderIdentity,
    /** Writes the Lease as someone else would. */
    write: (spec) => admin.apply(Lease, { metadata: key, spec }, { force: true }),
  };
}

/** The RBAC rules for an elector's `access()`. */
export const rulesOf = (access) =>
  access.map(({ resource, verbs, names }) => ({
    apiGroups: [resource.group],
    resources: [resource.plural],
    verbs,
    ...(names && { resourceNames: names }),
  }));
