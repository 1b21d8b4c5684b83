import type { Fault, FaultProxy } from '@keelson/testing';
import type { Random } from './random.js';
import { sleep } from './wait.js';

const DATA = /\/(ipclaims|ippools|configmaps)/;

const NOISES: Record<string, (proxy: FaultProxy, random: Random) => Fault> = {
  // The Lease's watch stays prompt, so a replica can win with a cache that is behind.
  'delayed watches': (proxy, random) => proxy.delay({ watch: true, path: DATA }, random.between(100, 1_000)),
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
