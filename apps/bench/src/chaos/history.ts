import type { ControlPlane } from '@keelson/testing';
import { Feed } from './feed.js';
import { OPERATOR, PATHS, type Change, type Kind, type List } from './objects.js';

export interface History {
  readonly feeds: Readonly<Record<Kind, Feed>>;
  /** The number of the latest term, or -1 before the first. */
  term(): number;
  /** Watches until the abort. Rejects if the history has a gap. */
  follow(signal: AbortSignal): Promise<void>;
  /** Once `follow` has ended, passes on everything up to now, and checks it against the server. */
  complete(signal: AbortSignal): Promise<void>;
}

/** Merges the writes to claims, ConfigMaps and the Lease into the order in which etcd committed them. */
export async function openHistory(plane: ControlPlane, onChange: (change: Change) => void): Promise<History> {
  const now = async () =>
    Number((await plane.request<List>('GET', `${PATHS.configMap}?limit=1`)).metadata.resourceVersion);
  const start = await now();
  const early: Change[] = [];
  const feedOf = (kind: Kind) =>
    new Feed(plane, kind, start, (change) => {
      early.push(change);
      passOn();
    });
  const feeds = { claim: feedOf('claim'), configMap: feedOf('configMap'), lease: feedOf('lease') };
  const all = Object.values(feeds);

  /** A write waits until no feed can bring an earlier one. */
  function passOn(): void {
    const whole = Math.min(...all.map(({ revision }) => revision));
    early.sort((a, b) => a.revision - b.revision);
    while (early[0] && early[0].revision <= whole) onChange(early.shift()!);
  }

  return {
    feeds,
    term() {
      const lease = feeds.lease.objects.get(OPERATOR);
      return lease ? (lease.spec?.leaseTransitions ?? 0) : -1;
    },
    follow: async (signal) => void (await Promise.all(all.map((feed) => feed.follow(signal)))),
    async complete(signal) {
      const end = await now();
      await Promise.all(all.map((feed) => feed.readBackTo(end, signal).then(() => feed.audit(signal))));
      passOn();
    },
  };
}
