import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import type { FaultProxy } from '@keelson/testing';
import { PATHS } from './objects.js';
import { sleep } from './wait.js';

const FLAGS = [
  '--leader-elect',
  '--leader-elect-fence',
  '--leader-elect-lease-duration=2s',
  '--leader-elect-renew-deadline=1700ms',
  '--leader-elect-retry-period=200ms',
  '--health-probe-bind-address=0',
];
/** Ends a replica whose parent was killed outright, and so could not end it. */
const TETHER = 'data:text/javascript,process.stdin.on("end", () => process.exit(1)).resume().unref()';
const TERMINATION_GRACE_MS = 5_000;
const CRASH_BACKOFF_MS = 500;

export interface ReplicaOptions {
  readonly name: string;
  readonly main: string;
  readonly proxy: FaultProxy;
  readonly logFile: string;
  /** Called when it exits unasked with an error message, as it does if it cannot reach the server while it starts. */
  onGaveUp(message: string): void;
}

/** One operator process behind its own proxy, started again whenever it ends, as a pod's container is. */
export class Replica {
  readonly name: string;
  readonly proxy: FaultProxy;
  readonly #options: ReplicaOptions;
  #child: ChildProcess | undefined;
  #askedToEnd = false;

  constructor(options: ReplicaOptions) {
    this.name = options.name;
    this.proxy = options.proxy;
    this.#options = options;
  }

  /** Resolves once the abort has killed the process, even a stopped one. Rejects if it crashes. */
  async run(signal: AbortSignal): Promise<void> {
    const kill = () => this.end('SIGKILL');
    signal.addEventListener('abort', kill);
    process.on('exit', kill);
    try {
      while (!signal.aborted) {
        const { ending, stderr } = await this.#runOnce();
        if (this.#askedToEnd) continue;
        // Ctrl-C reaches the replicas too, perhaps first.
        await sleep(CRASH_BACKOFF_MS, signal).catch(() => {});
        if (signal.aborted) return;
        const message = /^error: (.*)/m.exec(stderr)?.[1];
        if (!message) throw new Error(`${this.name} ended unasked, with ${ending}\n${stderr}`.trim());
        this.#options.onGaveUp(message);
      }
    } finally {
      signal.removeEventListener('abort', kill);
      process.off('exit', kill);
    }
  }

  end(signal: 'SIGTERM' | 'SIGKILL'): void {
    const child = this.#child;
    this.#askedToEnd = true;
    child?.kill(signal);
    if (signal === 'SIGTERM') setTimeout(() => child?.kill('SIGKILL'), TERMINATION_GRACE_MS).unref();
  }

  /** Returns the undo. */
  pause(): () => void {
    const child = this.#child;
    child?.kill('SIGSTOP');
    return () => child?.kill('SIGCONT');
  }

  /** Whether the server took a write to the Lease that this replica sent after `time`. */
  hasHeldLeaseSince(time: number): boolean {
    const { requests } = this.proxy;
    return requests
      .slice(requests.findLastIndex(({ at }) => at < time) + 1)
      .some(({ method, path, status }) => method === 'PUT' && status === 200 && isLeaseWrite(path));
  }

  async #runOnce(): Promise<{ ending: string; stderr: string }> {
    const { main, logFile, proxy } = this.#options;
    const log = openSync(logFile, 'a');
    const args = ['--import', TETHER, main, `--kubeconfig=${proxy.kubeconfig}`, ...FLAGS];
    // A bare environment: no proxy setting or kubeconfig of the user's gets in.
    const child = spawn(process.execPath, args, { env: {}, stdio: ['pipe', log, 'pipe'] });
    closeSync(log);
    this.#child = child;
    this.#askedToEnd = false;
    let stderr = '';
    child.stderr!.setEncoding('utf8').on('data', (text: string) => {
      appendFileSync(logFile, text);
      stderr = (stderr + text).slice(-4_000);
    });
    const [code, signal] = (await once(child, 'close')) as [number | null, string | null];
    return { ending: signal ?? `exit code ${code}`, stderr };
  }
}

const isLeaseWrite = (path: string) => path.startsWith(PATHS.lease) && !path.includes('dryRun');
