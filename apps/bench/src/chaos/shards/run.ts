import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { generateManifests } from '@keelson/manifests';
import { startControlPlane, startFaultProxy, type ControlPlane, type RequestRecord } from '@keelson/testing';
import { crds, createOperator } from 'ticket-operator/src/operator.js';
import { makeNoise } from '../noise.js';
import { createRandom } from '../random.js';
import { Replica } from '../replica.js';
import type { Violation } from '../rules/rule.js';
import { PATIENCE_MS, poll, sleep, waitFor } from '../wait.js';
import { ShardChecker, type Ticket } from './checker.js';
import { Group, NAMESPACE } from './group.js';
import { deal, STRIKES, type Scene, type Strike } from './strikes.js';

const TICKETS = '/apis/example.com/v1/namespaces/default/tickets';
const TERM_HEADER = 'impersonate-extra-keelson.dev%2fterm';
const REPLICAS = 4;
const QUEUES = 24;
const TICKET_PERIOD_MS = 50;

export interface ShardReport {
  readonly elapsedMs: number;
  readonly moves: number;
  readonly tickets: number;
  readonly violations: readonly Violation[];
  readonly tally: Readonly<Record<string, number>>;
  readonly error?: Error;
}

export interface ShardChaosOptions {
  readonly seed: number;
  readonly shards: number;
  /** Asked before each strike. */
  until(soFar: ShardReport): boolean;
  /** An existing folder, for the replicas' logs. */
  readonly evidence: string;
  /** The script that every replica runs. */
  readonly operator: string;
  readonly strikes?: Iterable<Strike>;
  readonly log?: (line: string) => void;
  readonly signal?: AbortSignal;
}

/** Resolves once every process that it started is gone. Whatever cut the run short is in the report. */
export const runShardChaos = (options: ShardChaosOptions): Promise<ShardReport> => new Run(options).run();

class Run {
  readonly #options: ShardChaosOptions;
  readonly #checker = new ShardChecker();
  readonly #group = new Group();
  readonly #tally: Record<string, number> = {};
  readonly #failure = new AbortController();
  readonly #signal = this.#failure.signal;
  readonly #replicas: Replica[] = [];
  /** The replicas whose writes the run holds up, and until when. */
  readonly #disturbed = new Map<Replica, Promise<void> | undefined>();
  /** What each replica is next started with. */
  #shards: number;
  #tickets = 0;
  #startedAt = performance.now();

  constructor(options: ShardChaosOptions) {
    this.#options = options;
    this.#shards = options.shards;
    setMaxListeners(0, this.#signal);
  }

  async run(): Promise<ShardReport> {
    const { signal } = this.#options;
    const interrupt = () => this.#fail(signal?.reason);
    signal?.addEventListener('abort', interrupt);
    let plane: ControlPlane | undefined;
    try {
      plane = await startControlPlane({ signal: this.#signal });
      this.#signal.addEventListener('abort', () => void plane?.stop().catch(() => {}));
      await this.#play(plane, await this.#install(plane));
    } catch (error) {
      this.#fail(error);
    }
    signal?.removeEventListener('abort', interrupt);
    await Promise.all(this.#replicas.map(({ proxy }) => proxy.stop())).finally(() => plane?.stop());
    return this.#report();
  }

  /** Resolves with the fence's objects. */
  async #install(plane: ControlPlane): Promise<object[]> {
    const { objects } = generateManifests(createOperator({}).declarations(), { image: 'numbering', crds });
    await plane.apply(...objects);
    const path = `/api/v1/namespaces/${NAMESPACE}/serviceaccounts/numbering/token`;
    const { status: user } = await plane.request<{ status: { token: string } }>('POST', path, {
      spec: { expirationSeconds: 86_400 },
    });
    for (let index = 1; index <= REPLICAS; index++) {
      const [name, proxy] = [`replica-${index}`, await startFaultProxy(plane, { user, namespace: NAMESPACE })];
      const replica = new Replica({
        ...{ name, proxy, main: this.#options.operator, logFile: join(this.#options.evidence, `${name}.log`) },
        flags: () => [`--shards=${this.#shards}`],
        onExit: (exit) => this.#signal.aborted || this.#checker.exited(exit),
      });
      this.#replicas.push(replica);
      this.#watchWrites(replica);
    }
    return objects.filter(({ kind }) => kind.startsWith('ValidatingAdmissionPolicy'));
  }

  #watchWrites(replica: Replica): void {
    const answers = new WeakMap<RequestRecord, (status: number | undefined) => boolean>();
    replica.proxy.intercept(({ method, path }) => method !== 'GET' && path.startsWith(TICKETS), {
      beforeServer: async (request) => {
        const [sender, wasHeld] = [`${replica.name} (${replica.senderOf(request)})`, this.#disturbed.has(replica)];
        await this.#disturbed.get(replica);
        const carries = request.headers[TERM_HEADER] as string | undefined;
        const queue = request.path.slice(TICKETS.length + 1).split('-')[0]!;
        answers.set(
          request,
          this.#checker.beginWrite({
            queue,
            sender,
            carries,
            wasHeld,
            count: this.#group.counts.get(parseInt(carries ?? '')),
          }),
        );
      },
      beforeCaller: (request) => {
        if (answers.get(request)!(request.status))
          this.#count(`late writes ${request.status === 403 ? 'fenced off' : 'failed'}`);
      },
    });
  }

  async #play(plane: ControlPlane, fence: readonly object[]): Promise<void> {
    const { seed } = this.#options;
    const signal = this.#signal;
    const over = new AbortController();
    const list = async () => (await plane.request<{ items: Ticket[] }>('GET', TICKETS)).items;
    const repeat = async (periodMs: number, goOn: () => boolean, act: () => Promise<unknown>) => {
      // The API server may be down.
      while (goOn()) await Promise.all([act().catch(() => {}), sleep(periodMs, signal)]);
    };
    const running = [
      ...this.#replicas.map((replica) => replica.run(over.signal)),
      repeat(
        50,
        () => !over.signal.aborted,
        () => this.#group.look(plane),
      ),
    ].map((part) => part.catch(this.#fail));
    try {
      await this.#atRest();
      this.#startedAt = performance.now();
      let striking = true;
      const goOn = () => striking;
      const random = createRandom(seed, 'workload');
      const create = () => this.#createTicket(plane, random.between(1, QUEUES));
      const parts = [
        this.#strike(plane, fence).finally(() => (striking = false)),
        repeat(TICKET_PERIOD_MS, goOn, create),
        repeat(5_000, goOn, async () => this.#checker.see(await list())),
        ...this.#replicas.map(({ name, proxy }) =>
          makeNoise(proxy, createRandom(seed, name), this.#count, goOn, signal),
        ),
      ];
      await Promise.all(parts.map((part) => part.catch(this.#fail)));
      const isDone = async () =>
        this.#checker.see(await sleep(500, signal).then(list)).length === 0 || this.#checker.violations.length > 0;
      if (await poll(isDone, PATIENCE_MS, signal)) this.#checker.see(await list());
      else this.#checker.finish(await list());
      await Promise.all(this.#replicas.map((replica) => replica.takeDown()));
    } finally {
      over.abort();
      await Promise.all(running);
    }
  }

  async #createTicket(plane: ControlPlane, queueNumber: number): Promise<void> {
    const queue = `q${queueNumber}`;
    const ticket = {
      apiVersion: 'example.com/v1',
      kind: 'Ticket',
      metadata: { generateName: `${queue}-` },
      spec: { queue },
    };
    await plane.request('POST', TICKETS, ticket);
    this.#tickets++;
  }

  async #strike(plane: ControlPlane, fence: readonly object[]): Promise<void> {
    const { seed, shards, until, log, strikes = deal(createRandom(seed, 'strikes')) } = this.#options;
    const [random, replicas] = [createRandom(seed, 'timing'), this.#replicas];
    for (const strike of strikes) {
      if (until(this.#report())) return;
      const victim = random.pick(replicas)!;
      log?.(
        `${(this.#report().elapsedMs / 1_000).toFixed(1).padStart(6)} s  ${this.#group.moves} moves, ${victim.name}: ${strike}`,
      );
      const scene: Scene = {
        ...{ plane, fence, replicas, victim, random, shards, signal: this.#signal },
        atRest: (missing) => this.#atRest(missing),
        addToEveryQueue: () =>
          Promise.all(Array.from({ length: QUEUES }, (_, at) => this.#createTicket(plane, at + 1))),
        rollOut: async (count) => {
          this.#shards = count;
          for (const replica of replicas) await replica.end('SIGTERM').then(() => this.#untilReady([replica]));
          await this.#atRest();
        },
        disturb: ({ hold }) => {
          let release = () => {};
          this.#disturbed.set(victim, hold ? new Promise((resolve) => (release = resolve)) : undefined);
          return () => void (this.#disturbed.delete(victim), release());
        },
      };
      await STRIKES[strike](scene);
      this.#count(strike);
      await this.#atRest();
    }
  }

  async #atRest(missing = 0): Promise<void> {
    if (missing === 0) await this.#untilReady(this.#replicas);
    await waitFor(
      'the group to come to rest',
      // A group that has broken a rule may never do so, and the run has failed already.
      () => this.#checker.violations.length > 0 || this.#group.isAtRest(REPLICAS - missing, this.#shards > 0),
      this.#signal,
    );
  }

  async #untilReady(replicas: readonly Replica[]): Promise<void> {
    for (const replica of replicas) await waitFor(`${replica.name} to be ready`, () => replica.isReady(), this.#signal);
  }

  #report(): ShardReport {
    const [elapsedMs, error] = [performance.now() - this.#startedAt, this.#signal.reason as Error | undefined];
    return {
      elapsedMs,
      moves: this.#group.moves,
      tickets: this.#tickets,
      violations: this.#checker.violations,
      tally: this.#tally,
      error,
    };
  }

  readonly #count = (what: string, times = 1): void => void (this.#tally[what] = (this.#tally[what] ?? 0) + times);
  readonly #fail = (error: unknown): void => this.#failure.abort(error);
}

/** Why the run does not pass. One that had nothing to check does not. */
export function shardFailuresOf({ violations, error, moves, tickets }: ShardReport): string[] {
  return [
    ...violations.map(({ rule, message }) => `${rule}: ${message}`),
    ...(error
      ? [error.message]
      : moves === 0 || tickets === 0
        ? ['no shard moved under load, so the run proves nothing']
        : []),
  ];
}
