import { closeSync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { reservePort } from '../free-port.js';
import type { Sandbox } from '../sandbox.js';
import { waitUntil } from '../wait-until.js';
import { requireBinary, type Binaries, type BinaryName } from '../binaries/find.js';

const LOG_TAIL_LINES = 15;
const PORT_ATTEMPTS = 5;
/** Rarer garbage collection takes a fifth off the CPU time of a start, for a little more memory. */
const GOGC = '200';

/** What all the parts of one control plane share. */
export interface Host {
  sandbox: Sandbox;
  binaries: Binaries;
  /** Aborts when the control plane stops. */
  signal: AbortSignal;
}

/** One run of a Go server, with its output in a log file. */
export interface Daemon {
  /** The exit code, or `null` after death by signal. */
  readonly exited: Promise<number | null>;
  kill(signal: NodeJS.Signals): Promise<number | null>;
  /** Fails at once, with the end of the log, if the process exits first. */
  waitUntil(what: string, check: () => Promise<boolean>): Promise<void>;
  hasLogged(text: string): Promise<boolean>;
}

class PortTakenError extends Error {}

export function startDaemon(host: Host, name: BinaryName, flags: string[], logName: string = name): Daemon {
  host.signal.throwIfAborted();
  const command = requireBinary(host.binaries, name);
  const { directory } = host.sandbox;
  const logFile = join(directory, `${logName}.log`);
  const log = openSync(logFile, 'w');
  // A bare environment: no ETCD_* variable, proxy setting or kubeconfig of the user's gets in.
  const { GOMAXPROCS } = process.env;
  const env = { HOME: directory, TMPDIR: directory, ETCD_UNSUPPORTED_ARCH: process.arch, GOGC, GOMAXPROCS };
  const child = host.sandbox.spawn(command, flags, { cwd: directory, env, stdio: ['ignore', log, log] });
  closeSync(log);

  let ending: string | undefined;
  const exited = new Promise<number | null>((resolve) => {
    child.once('exit', (code, signal) => {
      ending = `ended with ${signal ?? `exit code ${code}`}`;
      resolve(code);
    });
    child.on('error', (error) => {
      ending = `could not be run (${error.message})`;
      resolve(null);
    });
  });

  return {
    exited,
    kill(signal) {
      child.kill(signal);
      return exited;
    },
    hasLogged: async (text) => (await readFile(logFile, 'utf8')).includes(text),
    async waitUntil(what, check) {
      try {
        const checkAlive = () => (ending ? Promise.reject(new Error(`${name} ${ending}`)) : check());
        await waitUntil(`${name} ${what}`, checkAlive, host.signal);
      } catch (cause) {
        host.signal.throwIfAborted();
        child.kill('SIGKILL');
        await exited;
        const output = await readFile(logFile, 'utf8');
        const Failure = output.includes('address already in use') ? PortTakenError : Error;
        const tail = output.trimEnd().split('\n').slice(-LOG_TAIL_LINES).join('\n');
        throw new Failure(`${(cause as Error).message}:\n${tail}`, { cause });
      }
    },
  };
}

/** Another program can take a reserved port before the server binds it. Then this tries again with other ports. */
export async function onFreePorts(
  host: Host,
  start: (port: number, secondPort: number) => Promise<void>,
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(await reservePort(host.signal), await reservePort(host.signal));
    } catch (error) {
      if (!(error instanceof PortTakenError) || attempt === PORT_ATTEMPTS) throw error;
    }
  }
}
