import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { StatusSnapshot } from '@keelson/status';
import { freePort } from '@keelson/testing';

const root = dirname(createRequire(import.meta.url).resolve('ipam-operator/package.json'));

export const OPERATOR_CRDS = join(root, 'config/crd');
export const DNS_CRD = join(root, 'test/dnsendpoints.yaml');

const MAX_KEPT_OUTPUT = 4_000;

export interface Replica extends AsyncDisposable {
  readonly url: string;
  /** Resolves with its exit code. */
  readonly exited: Promise<number | null>;
  /** Resolves with nothing while it is not listening yet, and throws if it has died. */
  status(): Promise<StatusSnapshot | undefined>;
  /** Sends SIGTERM. */
  stop(): Promise<number | null>;
}

/** Runs the reference operator as a process of its own, on the given kubeconfig and no other. */
export async function startReplica(kubeconfig: string, flags: string[], output: 'show' | 'keep'): Promise<Replica> {
  const address = `127.0.0.1:${await freePort()}`;
  const addresses = [`--health-probe-bind-address=${address}`, `--metrics-bind-address=${address}`];
  const child = spawn(
    process.execPath,
    [join(root, 'dist/main.js'), `--kubeconfig=${kubeconfig}`, ...addresses, ...flags],
    {
      stdio: ['ignore', 'inherit', output === 'show' ? 'inherit' : 'pipe'],
    },
  );
  let lastOutput = '';
  child.stderr?.on('data', (chunk) => (lastOutput = (lastOutput + chunk).slice(-MAX_KEPT_OUTPUT)));
  const exited = once(child, 'close').then(() => child.exitCode);
  const stop = () => {
    child.kill('SIGTERM');
    return exited;
  };
  return {
    url: `http://${address}`,
    exited,
    stop,
    async status() {
      if (child.exitCode !== null) throw new Error(`the operator exited with ${child.exitCode}:\n${lastOutput}`);
      const reply = await fetch(`http://${address}/statusz`, { signal: AbortSignal.timeout(5_000) }).catch(() => {});
      return (await reply?.json()) as StatusSnapshot | undefined;
    },
    [Symbol.asyncDispose]: async () => void (await stop()),
  };
}
