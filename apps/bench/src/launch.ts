import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { ControlPlane } from '@keelson/testing';
import { SERVICE_ACCOUNT_DIRECTORY, type Job, type Stage } from './contenders/protocol.js';
import { NAMES, type Contender } from './lineup.js';

const STAGE_LIMIT_MS = 300_000;
const EXIT_LIMIT_MS = 30_000;
const KEPT_LOG_LENGTH = 4_000;

export interface Report {
  /** Throws if the contender did not report that number. */
  figure(name: string): number;
  /** Throws unless the contender reported this very value. */
  prove(name: 'digest' | 'seen', expected: string | number): void;
}

export interface Running extends AsyncDisposable {
  /** Rejects if the process ends first, or takes minutes. */
  reached(stage: Stage): Promise<Report>;
  kill(signal: NodeJS.Signals): void;
}

export interface Connection {
  /** @defaultValue the control plane's */
  readonly url?: string;
  /** Connects through a kubeconfig, not as a pod. */
  readonly kubeconfig?: boolean;
  /** @defaultValue the administrator's */
  readonly token?: string;
}

export type Launch = (contender: Contender, job: Job, connection?: Connection) => Running;

/** Lays out what a pod is given, under a root of its own. Contenders inherit nothing of this process's environment. */
export function createLauncher(plane: ControlPlane): Launch {
  let launched = 0;
  return (contender, job, { url = plane.url, kubeconfig, token = plane.token } = {}) => {
    const label = [job.work, job.kind, ++launched].filter(Boolean).join('-');
    const root = join(plane.directory, label);
    const account = join(root, SERVICE_ACCOUNT_DIRECTORY);
    mkdirSync(account, { recursive: true });
    copyFileSync(plane.caFile, join(account, 'ca.crt'));
    writeFileSync(join(account, 'token'), token);
    writeFileSync(join(account, 'namespace'), 'default');

    const { hostname, port } = new URL(url);
    const way = kubeconfig
      ? { KUBECONFIG: plane.kubeconfig }
      : { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
    const env = { HOME: root, BENCH_POD_ROOT: root, ...way, ...contender.env };
    return run(`${NAMES[contender.id]} (${label})`, [...contender.command(label), JSON.stringify(job)], env);
  };
}

function run(who: string, [file, ...args]: string[], env: NodeJS.ProcessEnv): Running {
  const child = spawn(file!, args, { env });
  const reports = new Map<unknown, Record<string, unknown>>();
  const lines = createInterface(child.stdout);
  let log = '';
  child.stderr.on('data', (chunk) => (log = (log + chunk).slice(-KEPT_LOG_LENGTH)));
  lines.on('line', (line) => {
    // Some node flags print too.
    if (!line.startsWith('{')) return console.error(`${who}: ${line}`);
    const fields = JSON.parse(line) as Record<string, unknown>;
    reports.set(fields.event, fields);
  });
  const ended = once(child, 'close').then(
    ([code, signal]) => `ended with ${signal ?? `status ${code}`}`,
    (error: Error) => `could not start (${error.message})`,
  );

  return {
    async reached(stage) {
      const signal = AbortSignal.timeout(STAGE_LIMIT_MS);
      while (!reports.has(stage)) {
        const next = once(lines, 'line', { signal }).then(
          () => undefined,
          () => `spent ${STAGE_LIMIT_MS / 1_000} s`,
        );
        const problem = await Promise.race([next, ended]);
        if (problem && !reports.has(stage)) throw new Error(`${who} ${problem} before it was ${stage}\n${log}`);
      }
      return reportOf(who, reports.get(stage)!);
    },
    kill: (signal) => void child.kill(signal),
    async [Symbol.asyncDispose]() {
      // The end of its input lets it write its profile.
      child.stdin.destroy();
      const limit = setTimeout(() => child.kill('SIGKILL'), EXIT_LIMIT_MS);
      await ended;
      clearTimeout(limit);
    },
  };
}

function reportOf(who: string, fields: Record<string, unknown>): Report {
  return {
    figure(name) {
      if (typeof fields[name] !== 'number') throw new Error(`${who} did not report ${name}`);
      return fields[name];
    },
    prove(name, expected) {
      if (fields[name] === expected) return;
      throw new Error(`${who} did not see every object: its ${name} is "${fields[name]}", and should be "${expected}"`);
    },
  };
}
