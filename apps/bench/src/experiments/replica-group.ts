import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '../contenders/protocol.js';
import type { Running } from '../launch.js';
import type { Bench } from './experiment.js';

const SERVICE_MS = 50;
const LIMIT_MS = 180_000;

export interface Reading {
  readonly pid: number;
  readonly cpu: number;
  readonly passes: number;
  readonly holds: number;
  readonly bytes?: number;
}

/** Replicas of one operator, and the mock service on loopback that they call and report to. */
export async function startGroup(bench: Bench, job: Omit<Job, 'work'>) {
  const reports = new EventEmitter();
  const moments: { readonly what: string; readonly shard: number; readonly atMs: number }[] = [];
  const server = createServer(({ url }, reply) => {
    const [, what, ...rest] = url!.split('/');
    if (what === 'wait') return void setTimeout(() => reply.end(), SERVICE_MS);
    if (what === 'report') {
      const reading = JSON.parse(decodeURIComponent(rest[0]!)) as Reading;
      reports.emit(String(reading.pid), reading);
    } else moments.push({ what: what!, shard: Number(rest[0]), atMs: Number(rest[1]) });
    reply.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const service = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const replicas: Running[] = [];

  const read = (signal: 'SIGUSR2' | 'SIGHUP' = 'SIGUSR2') =>
    Promise.all(
      replicas.map(async (replica) => {
        const pid = (await replica.reached('ready')).figure('pid');
        const reported = once(reports, String(pid), { signal: AbortSignal.timeout(LIMIT_MS) });
        replica.kill(signal);
        return (await reported)[0] as Reading;
      }),
    );

  async function until(what: string, holds: (readings: Reading[]) => boolean): Promise<Reading[]> {
    for (const deadline = performance.now() + LIMIT_MS; performance.now() < deadline; await sleep(500)) {
      const readings = await read();
      if (holds(readings)) return readings;
    }
    throw new Error(`the replicas never ${what}`);
  }

  function balanced() {
    const count = job.shards ?? 1;
    const most = Math.ceil(count / replicas.length);
    return until(
      'came to a balance',
      (all) => total(all, 'holds') === count && all.every(({ holds }) => holds <= most),
    );
  }

  return {
    moments,
    read,
    until,
    balanced,
    add: (count: number) =>
      replicas.push(
        ...Array.from({ length: count }, () => bench.launch(bench.contenders[0], { ...job, work: 'shards', service })),
      ),
    async stopOldest() {
      await using oldest = replicas.shift()!;
      oldest.kill('SIGTERM');
      await balanced();
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(replicas.map(async (replica) => replica[Symbol.asyncDispose]()));
      server.close().closeAllConnections();
    },
  };
}

export const total = (readings: readonly Reading[], name: 'holds' | 'passes') =>
  readings.reduce((sum, reading) => sum + reading[name], 0);
