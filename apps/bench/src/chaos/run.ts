import { setMaxListeners } from 'node:events';
import { appendFileSync } from 'node:fs';
import { access } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startControlPlane, startFaultProxy, type ControlPlane } from '@keelson/testing';
import { Checker } from './checker.js';
import { openHistory, type History } from './history.js';
import { install, OPERATOR_FOLDER } from './install.js';
import { LateWrites } from './late-writes.js';
import { makeNoise } from './noise.js';
import type { Note } from './notes.js';
import { OPERATOR_NAMESPACE, type Change } from './objects.js';
import { POOLS } from './pools.js';
import { createRandom, type Random } from './random.js';
import { Replica } from './replica.js';
import type { Report } from './report.js';
import { allUp, dealRounds, STRIKES, type Strike } from './strikes.js';
import { poll, waitFor } from './wait.js';
import { createWorkload, type Workload } from './workload.js';

const PLAIN = join(OPERATOR_FOLDER, 'dist/main.js');
const RETRYING = fileURLToPath(new URL('../../dist/chaos/retrying/main.js', import.meta.url));
const WORK_LIMIT_MS = 10_000;

export interface ChaosOptions {
  readonly seed: number;
  /** Asked before each round of strikes. Once it holds, the faults end and the operator gets time to settle. */
  until(soFar: Report): boolean;
  /** An existing folder, for the history and the replicas' logs. */
  readonly evidence: string;
  /** The script that every replica runs. @defaultValue the built reference operator, on the last one under `'retry'` */
  readonly operator?: string;
  /** @defaultValue every kind, in an order that the seed decides */
  readonly rounds?: Iterable<readonly Strike[]>;
  readonly log?: (line: string) => void;
  readonly signal?: AbortSignal;
}

interface Stage {
  readonly plane: ControlPlane;
  readonly history: History;
  readonly workload: Workload;
  readonly replicas: readonly Replica[];
  readonly lateWrites: LateWrites;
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
  #lulls = 0;

  constructor(options: ChaosOptions) {
    this.#options = options;
    setMaxListeners(0, this.#signal);
  }

  async run(): Promise<Report> {
    const { signal, operator } = this.#options;
    const scripts = [PLAIN, PLAIN, RETRYING].map((script) => operator ?? script);
    const interrupt = () => this.#fail(signal?.reason);
    signal?.addEventListener('abort', interrupt);
    const replicas: Replica[] = [];
    let plane: ControlPlane | undefined;
    try {
      signal?.throwIfAborted();
      for (const script of scripts) {
        await access(script).catch((cause: unknown) => {
          throw new Error(`cannot find ${script}: run npm run build`, { cause });
        });
      }
      plane = await startControlPlane({ signal: this.#signal });
      // Ends the waits that take no signal, such as a restart's. The `stop()` below reports a failure.
      this.#signal.addEventListener('abort', () => void plane?.stop().catch(() => {}));
      const token = await install(plane);
      for (const [index, script] of scripts.entries()) {
        replicas.push(await this.#prepareReplica(plane, `replica-${index + 1}`, script, token));
      }
      await this.#play(plane, token, replicas);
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
    return new Replica({ name, main, proxy, logFile: join(this.#options.evidence, `${name}.log`), onExit: this.#note });
  }

  async #play(plane: ControlPlane, token: string, replicas: Replica[]): Promise<void> {
    const { seed } = this.#options;
    const signal = this.#signal;
    const history = await openHistory(plane, this.#observe);
    const workload = createWorkload(plane, history, createRandom(seed, 'workload'));
    const stage = { plane, history, workload, replicas, lateWrites: new LateWrites(plane, token, replicas, history) };
    await workload.createPools();
    const over = new AbortController();
    const running = [history.follow(over.signal), ...replicas.map((replica) => replica.run(over.signal))];
    const ended = Promise.all(running.map((part) => part.catch(this.#fail)));
    try {
      await workload.begin(signal);
      this.#startedAt = performance.now();
      let striking = true;
      const goOn = () => striking;
      const parts = [
        this.#strike(stage).finally(() => (striking = false)),
        workload.churn(goOn, signal),
        ...replicas.map(({ name, proxy }) => makeNoise(proxy, createRandom(seed, name), this.#count, goOn, signal)),
      ];
      await Promise.all(parts.map((part) => part.catch(this.#fail)));
      signal.throwIfAborted();
      await workload.settle(signal);
      await this.#lull(stage);
      await allUp(replicas, signal);
      await Promise.all(replicas.map((replica) => replica.takeDown()));
    } finally {
      over.abort();
      await ended;
    }
    for (const feed of Object.values(history.feeds)) this.#count('writes read back after a restart', feed.recovered);
    await history.complete(signal);
    this.#checker.finish();
    this.#logViolations();
  }

  async #strike(stage: Stage): Promise<void> {
    const { seed, until, rounds = dealRounds(createRandom(seed, 'strikes')) } = this.#options;
    const random = createRandom(seed, 'timing');
    for (const round of rounds) {
      if (until(this.#report())) return;
      for (const strike of round) await this.#strikeOnce(stage, strike, random);
    }
  }

  async #strikeOnce(stage: Stage, strike: Strike, random: Random): Promise<void> {
    const { replicas, history } = stage;
    const signal = this.#signal;
    const [getsToWork, getsLull] = [random.chance(0.8), random.chance(0.25)];
    let { leader, term } = await findLeader(replicas, history, signal);
    // Most leaders get to work, so a slow machine gets fewer strikes. The rest are struck as they start.
    if (getsToWork) await this.#letWork(stage, getsLull);
    if (history.term() > term) ({ leader, term } = await findLeader(replicas, history, signal));
    const retrying = replicas.at(-1)!;
    this.#log(`term ${term}, ${leader.name}: ${strike}`);
    const isDeposed = () => history.term() > term;
    await STRIKES[strike]({ ...stage, leader, retrying, random, signal, isDeposed, note: this.#note });
    this.#count(strike);
    if (leader === retrying) this.#count("strikes at a leader under 'retry'");
  }

  /** A leader that gives out nothing always gets a lull, so that a strike never lets it off. */
  async #letWork(stage: Stage, getsLull: boolean): Promise<void> {
    const { counts } = this.#checker;
    // Past its first round, which reconciles everything, a leader depends on being woken.
    const enough = counts.allocations + (getsLull ? 5 : 1);
    const hasWorked = await poll(() => counts.allocations >= enough, WORK_LIMIT_MS, this.#signal);
    if (getsLull || !hasWorked) await this.#lull(stage);
    for (const lateWrite of await stage.lateWrites.replay(this.#signal)) this.#note(lateWrite);
  }

  /** Holds back the users and the strikes, whose next move could hide a lost wake-up, until the leader owes nothing. */
  async #lull({ history, workload }: Stage): Promise<void> {
    const resume = await workload.pause();
    const term = history.term();
    do await history.flush(this.#signal);
    while (this.#checker.isWaiting && history.term() === term);
    if (history.term() === term) this.#lulls++;
    resume();
  }

  readonly #observe = (change: Change): void => {
    this.#keep(change);
    this.#checker.observe(change);
    this.#logViolations();
  };

  readonly #note = (note: Note): void => {
    if (this.#signal.aborted) return;
    if (note.kind === 'late write') this.#count(`late writes ${note.outcome}`);
    this.#keep(note);
    this.#checker.note(note);
    this.#logViolations();
  };

  #keep(entry: Change | Note): void {
    const line = JSON.stringify(entry, (key, value: unknown) => (key === 'managedFields' ? undefined : value));
    appendFileSync(join(this.#options.evidence, 'history.jsonl'), `${line}\n`);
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
    return {
      ...counts,
      lulls: this.#lulls,
      violations,
      elapsedMs,
      tally: this.#tally,
      error: this.#signal.reason as Error | undefined,
    };
  }

  readonly #count = (what: string, times = 1): void => {
    this.#tally[what] = (this.#tally[what] ?? 0) + times;
  };

  readonly #fail = (error: unknown): void => this.#failure.abort(error);
}

/** Whoever writes the Lease from now on holds this term or a later one, so striking it ends this term. */
async function findLeader(replicas: readonly Replica[], history: History, signal: AbortSignal) {
  const [term, since] = [history.term(), performance.now()];
  const leader = await waitFor('a leader', () => replicas.find((replica) => replica.hasHeldLeaseSince(since)), signal);
  return { leader, term };
}
