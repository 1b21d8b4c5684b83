import { readFileSync, writeSync } from 'node:fs';

export const SERVICE_ACCOUNT_DIRECTORY = '/var/run/secrets/kubernetes.io/serviceaccount';

export type Kind = 'widgets' | 'pods';

/** What the harness asks of a contender, as JSON in its one argument. go/protocol.go mirrors it. */
export interface Job {
  /** Every contender can do the first three, and Go the next two. The rest are Keelson's alone. */
  readonly work:
    | 'sync'
    | 'watch'
    | 'reconcile'
    | 'lead'
    | 'operate'
    | 'idle'
    | 'scale'
    | 'queue'
    | 'events'
    | 'passes'
    | 'terms'
    | 'tenants'
    | 'shards';
  readonly kind?: Kind;
  readonly namespace?: string;
  /** Names the Lease, and is what a reconcile writes. */
  readonly name?: string;
  /** How many objects, keys, events, passes, terms or namespaces. */
  readonly count?: number;
  /** How many of them come before the measurement begins. */
  readonly warmUp?: number;
  readonly reads?: number;
  readonly concurrency?: number;
  /** The version of the last event. */
  readonly lastVersion?: string;
  readonly leaseDurationMs?: number;
  /** Leaves the Widgets' zod schema out. */
  readonly bare?: boolean;
  readonly shards?: number;
  readonly resyncMs?: number;
  /** What each pass does: wait for the service, or compute. */
  readonly pass?: 'wait' | 'compute';
  /** The URL of the harness's mock service. */
  readonly service?: string;
}

export type Stage = 'ready' | 'reconciling' | 'done';

/** The contender's side. It ends when its input does, so it cannot outlive the harness. */
export function takeJob(): Required<Job> {
  process.stdin.on('end', () => process.exit(0)).resume();
  return JSON.parse(process.argv[2]!) as Required<Job>;
}

export function tell(event: Stage, fields: Record<string, number | string | undefined> = {}): void {
  writeSync(1, `${JSON.stringify({ event, ...fields })}\n`);
}

/** User and system time of every thread, since the process began. */
export function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** On Linux, `maxRSS` would count the memory of the parent that forked this process. */
export function peakBytes(): number {
  if (process.platform !== 'linux') return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1]) * 1024;
}
