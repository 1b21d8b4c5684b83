import { setMaxListeners } from 'node:events';
import { appendFileSync } from 'node:fs';
import { access } from 'node:fs/promises';
import { join } from 'node:path';
import { startControlPlane, startFaultProxy, type ControlPlane } from '@keelson/testing';
import { Checker } from './checker.js';
import { openHistory, type History } from './history.js';
import { install, OPERATOR_FOLDER } from './install.js';
import { makeNoise } from './noise.js';
import { OPERATOR_NAMESPACE, type Change } from './objects.js';
import { POOLS } from './pools.js';
import { createRandom } from './random.js';
import { Replica } from './replica.js';
import type { Report } from './report.js';
import { dealStrikes, STRIKES, type Strike } from './strikes.js';
import { poll, waitFor } from './wait.js';
import { createWorkload } from './workload.js';

const WORK_LIMIT_MS = 10_000;

export interface ChaosOptions {
  readonly seed: number;
  /** Asked before each strike. Once it holds, the faults end and the operator gets time to settle. */
  until(soFar: Report): boolean;
  /** An existing folder, for the history and the replicas' logs. */
  readonly evidence: string;
  /** The script that each replica runs. @defaultValue the built reference operator */
  readonly operator?: string;
  /** @defaultValue every kind, in an order that the seed decides */
  readonly strikes?: Iterable<Strike>;
  readonly log?: (line: string) => void;
  readonly signal?: AbortSignal;
}

/** Resolves once every process that it started is gone. Whatever cut the run short is in the report. */
export function runChaos(options: ChaosOptions): Promise<Report> {
  return new Run(options).run();
}

class Run {
  readonly #options: ChaosOptions;
  readonly #checker = new Checker(POOLS);
  readonly #tally: Record<string, number> = {};
  /** Aborts with the first failure of any part. */
  readonly #failure = new AbortController();
  readonly #signal = this.#failure.signal;
  #startedAt: number | undefined;
  #violationsLogged = 0;

  constructor(options: ChaosOptions) {
    this.#options = options;
    setMaxListeners(0, this.#signal);
  }

  async run(): Promise<Report> {
    const { signal, operator = join(OPERATOR_FOLDER, 'dist/main.js') } = this.#options;
    const interrupt = () => this.#fail(signal?.reason);
    signal?.addEventListener('abort', interrupt);
    const replicas: Replica[] = [];
    let plane: ControlPlane | undefined;
    try {
      signal?.throwIfAborted();
      await access(operator).catch((cause: unknown) => {
        throw new Error(`cannot find ${operator}: run npm run build`, { cause });
      });
      plane = await startControlPlane({ signal: this.#signal });
      // Ends the waits that take no signal, such as a restart's. The `stop()` below reports a failure.
      this.#signal.addEventListener('abort', () => void plane?.stop().catch(() => {}));
      const token = await install(plane);
      for (const name of ['replica-1', 'replica-2', 'replica-3']) {
        replicas.push(await this.#prepareReplica(plane, name, operator, token));
      }
      await this.#play(plane, replicas);
    } catch (error) {
      this.#fail(error);
    }
    signal?.removeEventListener('abort', interrupt);
    await Promise.all(replicas.map(({ proxy }) => proxy.stop())).finally(() => plane?.stop());
    return this.#report();
  }

  async #prepareReplica(plane: ControlPlane, name: string, main: string, token: string): Promise<Replica> {
    const proxy = await startFaultProxy(plane, { user: { token } });
    const useOwnNamespace = ['config', 'set-context', '--current', `--namespace=${OPERATOR_NAMESPACE}`];
    await plane.kubectl(useOwnNamespace, { kubeconfig: proxy.kubeconfig }).catch(async (error: unknown) => {
      await proxy.stop();
      throw error;
    });
    const onGaveUp = (message: string) => {
      this.#count('replicas that gave up');
      this.#log(`${name} gave up, and starts again: ${message}`);
    };
    return new Replica({ name, main, proxy, logFile: join(this.#options.evidence, `${name}.log`), onGaveUp });
  }

  async #play(plane: ControlPlane, replicas: Replica[]): Promise<void> {
    const { seed } = this.#options;
    const signal = this.#signal;
    const history = await openHistory(plane, (change) => this.#record(change));
    const workload = createWorkload(plane, history, createRandom(seed, 'workload'));
    const over = new AbortController();
    const running = [history.follow(over.signal), ...replicas.map((replica) => replica.run(over.signal))];
    const ended = Promise.all(running.map((part) => part.catch(this.#fail)));
    try {
      await workload.begin(signal);
      this.#startedAt = performance.now();
      let striking = true;
      const goOn = () => striking;
      const parts = [
        this.#strike(plane, replicas, history).finally(() => (striking = false)),
        workload.churn(goOn, signal),
        ...replicas.map(({ name, proxy }) => makeNoise(proxy, createRandom(seed, name), this.#count, goOn, signal)),
      ];
      await Promise.all(parts.map((part) => part.catch(this.#fail)));
      signal.throwIfAborted();
      await workload.settle(signal);
    } finally {
      over.abort();
      await ended;
    }
    for (const feed of Object.values(history.feeds)) this.#count('writes read back after a restart', feed.recovered);
    await history.complete(signal);
    this.#checker.finish();
    this.#logViolations();
  }

  async #strike(plane: ControlPlane, replicas: Replica[], history: History): Promise<void> {
    const { seed, until, strikes = dealStrikes(createRandom(seed, 'strikes')) } = this.#options;
    const { counts } = this.#checker;
    const random = createRandom(seed, 'timing');
    const signal = this.#signal;
    for (const strike of strikes) {
      if (until(this.#report())) return;
      const { allocations } = counts;
      let { leader, term } = await findLeader(replicas, history, signal);
      // Most leaders get to work, so a slow machine gets fewer strikes. The rest are struck as they start.
      if (random.chance(0.8)) await poll(() => counts.allocations > allocations, WORK_LIMIT_MS, signal);
      if (history.term() > term) ({ leader, term } = await findLeader(replicas, history, signal));
      this.#log(`term ${term}, ${leader.name}: ${strike}`);
      const isDeposed = () => history.term() > term;
      await STRIKES[strike]({ plane, leader, random, signal, isDeposed, count: this.#count });
      this.#count(strike);
    }
  }

  #record(change: Change): void {
    const line = JSON.stringify(change, (key, value: unknown) => (key === 'managedFields' ? undefined : value));
    appendFileSync(join(this.#options.evidence, 'history.jsonl'), `${line}\n`);
    this.#checker.observe(change);
    this.#logViolations();
  }

  #logViolations(): void {
    const { violations } = this.#checker;
    for (const { rule, message } of violations.slice(this.#violationsLogged))
      this.#log(`VIOLATION ${rule}: ${message}`);
    this.#violationsLogged = violations.length;
  }

  #log(line: string): void {
    this.#options.log?.(`${(this.#report().elapsedMs / 1_000).toFixed(1).padStart(6)} s  ${line}`);
  }

  #report(): Report {
    const { counts, violations } = this.#checker;
    const elapsedMs = this.#startedAt === undefined ? 0 : performance.now() - this.#startedAt;
    return { ...counts, violations, elapsedMs, tally: this.#tally, error: this.#signal.reason as Error | undefined };
  }

  readonly #count = (what: string, times = 1): void => {
    this.#tally[what] = (this.#tally[what] ?? 0) + times;
  };

  readonly #fail = (error: unknown): void => this.#failure.abort(error);
}

/** Whoever writes the Lease from now on holds this term or a later one, so striking it ends this term. */
async function findLeader(replicas: Replica[], history: History, signal: AbortSignal) {
  const [term, since] = [history.term(), performance.now()];
  const leader = await waitFor('a leader', () => replicas.find((replica) => replica.hasHeldLeaseSince(since)), signal);
  return { leader, term };
}
