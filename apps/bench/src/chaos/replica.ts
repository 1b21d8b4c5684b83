import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { freePort, type FaultProxy, type RequestRecord } from '@keelson/testing';
import type { Exit } from './notes.js';
import { OPERATOR, PATHS } from './objects.js';
import { PATIENCE_MS, sleep } from './wait.js';

const FLAGS = [
  '--leader-elect',
  '--leader-elect-fence',
  '--leader-elect-lease-duration=2s',
  '--leader-elect-renew-deadline=1700ms',
  '--leader-elect-retry-period=200ms',
];
/** Ends a replica whose parent was killed outright, and so could not end it. */
const TETHER = 'data:text/javascript,process.stdin.on("end", () => process.exit(1)).resume().unref()';
/** A pod's default. */
const TERMINATION_GRACE_MS = 30_000;
const CRASH_BACKOFF_MS = 500;
const LEASE = `${PATHS.lease}/${OPERATOR}`;

export interface ReplicaOptions {
  readonly name: string;
  readonly main: string;
  readonly proxy: FaultProxy;
  readonly logFile: string;
  /** Asked at each start. @defaultValue the reference operator's, for a Lease of two seconds */
  flags?(): string[];
  /** @defaultValue 30_000 */
  readonly terminationGraceMs?: number;
  /** Called for each process that ends before the run does. */
  onExit(exit: Exit): void;
}

interface Process {
  readonly child: ChildProcess;
  readonly port: number;
  readonly startedAt: number;
  /** Resolves with its exit code, or the signal that ended it. */
  readonly ended: Promise<number | string>;
  stderr: string;
  asked?: Exit['asked'];
  hung?: boolean;
}

/** One operator process behind its own proxy, started again whenever it ends, as a pod's container is. */
export class Replica {
  readonly name: string;
  readonly proxy: FaultProxy;
  readonly #options: ReplicaOptions;
  #process: Process | undefined;
  #mayStart = true;
  #starts = 0;
  readonly #firstSeen = new Map<number, number>();

  constructor(options: ReplicaOptions) {
    this.name = options.name;
    this.proxy = options.proxy;
    this.#options = options;
  }

  /** Resolves once the abort has killed the process, even a stopped one. */
  async run(signal: AbortSignal): Promise<void> {
    const kill = () => this.#process?.child.kill('SIGKILL');
    signal.addEventListener('abort', kill);
    process.on('exit', kill);
    try {
      for (;;) {
        // A port is set aside for a minute only.
        const port = await freePort();
        while (!this.#mayStart) await sleep(10, signal);
        signal.throwIfAborted();
        const running = (this.#process = this.#start(port));
        const ending = await running.ended;
        const { asked, hung, stderr } = running;
        this.#process = undefined;
        // Ctrl-C reaches the replicas too, perhaps first.
        if (!asked) await sleep(CRASH_BACKOFF_MS, signal);
        this.#options.onExit({ kind: 'exit', replica: this.name, asked, hung, ending, lastWords: lastWordsIn(stderr) });
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      signal.removeEventListener('abort', kill);
      process.off('exit', kill);
    }
  }

  /** Resolves when the process has ended. SIGKILL follows a SIGTERM after the grace period. */
  async end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    const running = this.#process;
    if (!running) return;
    running.asked ??= signal;
    running.child.kill(signal);
    const overrun = () => (running.hung = running.child.kill('SIGKILL'));
    const grace = setTimeout(overrun, this.#options.terminationGraceMs ?? TERMINATION_GRACE_MS);
    await running.ended.finally(() => clearTimeout(grace));
  }

  /** Sends SIGTERM, and starts no new process. Resolves with the undo once the old one has ended. */
  async takeDown(): Promise<() => void> {
    this.#mayStart = false;
    await this.end('SIGTERM');
    return () => (this.#mayStart = true);
  }

  /** Returns the undo. */
  pause(): () => void {
    const child = this.#process?.child;
    child?.kill('SIGSTOP');
    return () => child?.kill('SIGCONT');
  }

  /** Whether the present process has got as far as to see the Lease. Until then, an outage may fail its start. */
  get isUp(): boolean {
    const startedAt = this.#process?.startedAt ?? Infinity;
    return this.requestsSince(startedAt).some(({ path, status }) => path.startsWith(LEASE) && status === 200);
  }

  async isReady(): Promise<boolean> {
    const { port, asked } = this.#process ?? {};
    const url = `http://127.0.0.1:${port}/readyz`;
    return (
      Boolean(port) &&
      !asked &&
      fetch(url, { signal: AbortSignal.timeout(1_000) }).then(
        ({ ok }) => ok,
        () => false,
      )
    );
  }

  /** Numbers its processes, from 1. */
  senderOf({ connection }: RequestRecord): number {
    const first = this.#firstSeen.get(connection) ?? this.#starts;
    this.#firstSeen.set(connection, first);
    return first;
  }

  /** Whether the server took a write to the Lease that this replica sent after `time`. */
  hasHeldLeaseSince(time: number): boolean {
    return this.requestsSince(time).some(
      ({ method, path, status }) =>
        method === 'PUT' && status === 200 && path.startsWith(LEASE) && !path.includes('dryRun'),
    );
  }

  requestsSince(time: number): RequestRecord[] {
    const { requests } = this.proxy;
    return requests.slice(requests.findLastIndex(({ at }) => at < time) + 1);
  }

  /** Whether its status says that it leads behind the fence. */
  async showsFencedLeader(): Promise<boolean> {
    if (!this.#process) return false;
    const url = `http://127.0.0.1:${this.#process.port}/statusz`;
    const reply = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return ((await reply.json()) as { fenced?: boolean }).fenced === true;
  }

  #start(port: number): Process {
    const { main, logFile, proxy } = this.#options;
    this.#starts++;
    const log = openSync(logFile, 'a');
    const flags = [
      `--kubeconfig=${proxy.kubeconfig}`,
      `--health-probe-bind-address=127.0.0.1:${port}`,
      ...(this.#options.flags?.() ?? FLAGS),
    ];
    // A bare environment: no proxy setting or kubeconfig of the user's gets in.
    const child = spawn(process.execPath, ['--import', TETHER, main, ...flags], {
      env: {},
      stdio: ['pipe', log, 'pipe'],
    });
    closeSync(log);
    const ended = once(child, 'close').then(() => child.exitCode ?? child.signalCode!);
    const running: Process = { child, port, startedAt: performance.now(), ended, stderr: '' };
    child.stderr!.setEncoding('utf8').on('data', (text: string) => {
      appendFileSync(logFile, text);
      running.stderr = (running.stderr + text).slice(-4_000);
    });
    return running;
  }
}

/** The operator's own last error, or that of an uncaught exception. */
const lastWordsIn = (stderr: string) => stderr.match(/^\w*error\b.*/gim)?.at(-1) ?? 'it printed no error';
