import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../contenders/digest.js';
import { listAll } from '../data/collections.js';
import type { Running } from '../launch.js';
import type { Contender } from '../lineup.js';
import { CRASH_LEASE_MS } from '../rows.js';
import { interleave, type Bench, type Experiment } from './experiment.js';

const SETTLE_MS = 300;
/** client-go polls every 2 to 4.4 s. The signals are spread evenly over the mean, so it meets neither extreme. */
const MEAN_POLL_MS = 3_200;

interface Succession {
  readonly rows: readonly string[];
  readonly contenders: readonly Contender[];
  readonly namespace?: string;
  readonly signal: NodeJS.Signals;
  readonly leaseDurationMs?: number;
  /** Resolves when it is time for the signal. */
  moment(turn: { contender: Contender; run: number }, lease: string): Promise<unknown>;
}

/** In each run a standby starts, the leader is ended, and the standby leads until the next run. */
async function succeed(bench: Bench, { rows, contenders, namespace, signal, leaseDurationMs, moment }: Succession) {
  const objects = await listAll(bench.plane, 'widgets', namespace);
  const job = { work: 'lead', kind: 'widgets', namespace, count: objects.length, leaseDurationMs } as const;
  const leaders = new Map<Contender, Running>();
  try {
    for (const turn of interleave(bench, contenders)) {
      const { contender } = turn;
      const name = `${rows[0]}-${contender.id.toLowerCase()}`;
      await using leader = leaders.get(contender) ?? bench.launch(contender, { ...job, name });
      await leader.reached('done');
      const standby = bench.launch(contender, { ...job, name });
      leaders.set(contender, standby);
      await standby.reached('ready');
      await sleep(SETTLE_MS);
      await moment(turn, name);

      const signalledAt = Date.now();
      leader.kill(signal);
      const ms = (await standby.reached('reconciling')).figure('atMs') - signalledAt;
      if (ms < 0) throw new Error(`the standby for the Lease ${name} reconciled before the leader was signalled`);
      (await standby.reached('done')).prove('digest', digest(objects));
      bench.note(contender, Object.fromEntries(rows.map((row) => [row, ms])));
    }
  } finally {
    await Promise.all([...leaders.values()].map((leader) => leader[Symbol.asyncDispose]()));
  }
}

export const handover: Experiment = {
  rows: ['handover', 'handover-small'],
  needs: ['widgets/small'],
  run: (bench) =>
    succeed(bench, {
      rows: handover.rows,
      contenders: bench.contenders.filter(({ id }) => id !== 'clientNode'),
      namespace: 'small',
      signal: 'SIGTERM',
      moment: ({ contender, run }) =>
        sleep(contender.id === 'keelson' ? 0 : Math.max(0, (MEAN_POLL_MS * (run + 0.5)) / bench.runs - SETTLE_MS)),
    }),
};

export const largeHandover: Experiment = {
  rows: ['handover-large'],
  needs: ['widgets'],
  run: (bench) =>
    succeed(bench, {
      rows: largeHandover.rows,
      contenders: [bench.contenders[0]],
      signal: 'SIGTERM',
      moment: async () => {},
    }),
};

/** The leader dies just after a renewal, which makes for the longest wait. */
export const takeover: Experiment = {
  rows: ['takeover'],
  needs: ['widgets/small'],
  run: (bench) =>
    succeed(bench, {
      rows: takeover.rows,
      contenders: [bench.contenders[0]],
      namespace: 'small',
      signal: 'SIGKILL',
      leaseDurationMs: CRASH_LEASE_MS,
      async moment(_turn, lease) {
        const path = `/apis/coordination.k8s.io/v1/namespaces/default/leases/${lease}`;
        const renewedAt = async () =>
          (await bench.plane.request<{ spec: { renewTime: string } }>('GET', path)).spec.renewTime;
        const deadline = performance.now() + 10 * CRASH_LEASE_MS;
        for (const before = await renewedAt(); (await renewedAt()) === before; await sleep(5)) {
          if (performance.now() > deadline) throw new Error(`nobody renews the Lease ${lease}`);
        }
      },
    }),
};
