import { randomUUID } from 'node:crypto';
import type { ControlPlane } from '@keelson/testing';
import { Feed } from './feed.js';
import { API_VERSION, OPERATOR, PATHS, type Change, type Kind, type List, type Stored } from './objects.js';
import { waitFor } from './wait.js';

/** Names one object of each kind that is written only to move a quiet watch on. The history leaves them out. */
export const MARKER = 'marker';

const MARKERS = {
  pool: { apiVersion: API_VERSION, kind: 'IPPool', spec: { cidr: '192.0.2.0/32' } },
  claim: { apiVersion: API_VERSION, kind: 'IPClaim', spec: { pool: 'none' } },
  configMap: { apiVersion: 'v1', kind: 'ConfigMap' },
};

export interface History {
  readonly feeds: Readonly<Record<Kind, Feed>>;
  lease(): Stored | undefined;
  /** The number of the latest term, or -1 while there is no Lease. */
  term(): number;
  /** Watches until the abort. Rejects if the history has a gap. */
  follow(signal: AbortSignal): Promise<void>;
  /** Resolves once every write so far has been passed on, which takes a later write to the Lease. */
  flush(signal: AbortSignal): Promise<void>;
  /** Once `follow` has ended, passes on everything up to now, and checks it against the server. */
  complete(signal: AbortSignal): Promise<void>;
}

/** Merges the writes to pools, claims, ConfigMaps and the Lease into the order in which etcd committed them. */
export async function openHistory(plane: ControlPlane, onChange: (change: Change) => void): Promise<History> {
  const now = async () =>
    Number((await plane.request<List>('GET', `${PATHS.configMap}?limit=1`)).metadata.resourceVersion);
  const start = await now();
  const early: Change[] = [];
  const feedOf = (kind: Kind) =>
    new Feed(plane, kind, start, (change) => {
      if (change.object.metadata.name !== MARKER) early.push(change);
      passOn();
    });
  const feeds = {
    pool: feedOf('pool'),
    claim: feedOf('claim'),
    configMap: feedOf('configMap'),
    lease: feedOf('lease'),
  };
  const all = Object.values(feeds);
  const wholeUpTo = () => Math.min(...all.map(({ revision }) => revision));
  const lease = () => feeds.lease.objects.get(OPERATOR);

  /** A write waits until no feed can bring an earlier one. */
  function passOn(): void {
    const whole = wholeUpTo();
    early.sort((a, b) => a.revision - b.revision);
    while (early[0] && early[0].revision <= whole) onChange(early.shift()!);
  }

  async function mark([kind, object]: [string, object]): Promise<number> {
    const { metadata } = await plane.request<Stored>(
      'PATCH',
      `${PATHS[kind as Kind]}/${MARKER}?fieldManager=chaos`,
      { ...object, metadata: { name: MARKER, annotations: { written: randomUUID() } } },
      { contentType: 'application/apply-patch+yaml' },
    );
    return Number(metadata.resourceVersion);
  }

  return {
    feeds,
    lease,
    term: () => (lease() ? (lease()?.spec?.leaseTransitions ?? 0) : -1),
    follow: async (signal) => void (await Promise.all(all.map((feed) => feed.follow(signal)))),
    async flush(signal) {
      const first = Math.min(...(await Promise.all(Object.entries(MARKERS).map(mark))));
      await waitFor('a write to the Lease', () => wholeUpTo() >= first, signal);
    },
    async complete(signal) {
      const end = await now();
      await Promise.all(all.map((feed) => feed.readBackTo(end, signal).then(() => feed.audit(signal))));
      passOn();
    },
  };
}
