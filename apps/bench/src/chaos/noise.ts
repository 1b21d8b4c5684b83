import type { Fault, FaultProxy } from '@keelson/testing';
import type { Random } from './random.js';
import { sleep } from './wait.js';

const DATA = /\/(ipclaims|ippools|configmaps|tickets)/;
const COLLECTION = /\/(ipclaims|ippools|configmaps|tickets)(\?|$)/;

const NOISES: Record<string, (proxy: FaultProxy, random: Random) => Pick<Fault, 'hits' | 'clear'>> = {
  // The Lease's watch stays prompt, so a replica can win with a cache that is behind.
  'delayed watches': (proxy, random) => proxy.delay({ watch: true, path: DATA }, random.between(100, 1_000)),
  // A new leader whose watch is behind needs a list to catch up.
  'failed lists'(proxy, random) {
    const delay = proxy.delay({ watch: true, path: DATA }, random.between(100, 1_000));
    const failure = proxy.inject(
      ({ method, path, watch }) => method === 'GET' && !watch && COLLECTION.test(path) && random.chance(0.5),
      { status: 500, body: 'the chaos run failed this list' },
    );
    return {
      get hits() {
        return failure.hits;
      },
      clear: () => [delay, failure].forEach((fault) => fault.clear()),
    };
  },
  'lost replies': (proxy, random) =>
    proxy.dropReply(
      ({ method, path }) => method !== 'GET' && (DATA.test(path) || path.includes('/leases')) && random.chance(0.15),
    ),
};

/** Troubles one replica, whatever its role, with one lesser fault after another for as long as `goOn` holds. */
export async function makeNoise(
  proxy: FaultProxy,
  random: Random,
  count: (what: string, times: number) => void,
  goOn: () => boolean,
  signal: AbortSignal,
): Promise<void> {
  while (goOn()) {
    for (const [name, begin] of random.shuffle(Object.entries(NOISES))) {
      if (!goOn()) return;
      const fault = begin(proxy, random);
      await sleep(random.between(300, 1_200), signal);
      fault.clear();
      count(name, fault.hits);
      await sleep(random.between(0, 600), signal);
    }
  }
}
