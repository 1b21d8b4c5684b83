import { ApiError, type Client, type Resource } from '@keelson/client';
import { parseKey, resourceName } from '@keelson/client/internal';
import { defer, toError } from '@keelson/lifecycle/internal';
import { createLogger, type Operation } from '@keelson/manager';
import type { Fault, RequestRecord } from '@keelson/testing';
import type { OperatorModule, Plan } from '../module.js';
import type { Loan } from '../pool.js';
import { Replica } from '../replica.js';
import { NotSettledError, settle, type SettleOptions } from '../settle.js';
import { createTestCluster, prepareNamespace, type TestCluster } from '../test-cluster.js';
import { changesBetween, type Objects, type World } from '../world.js';
import { endStateOf, type EndState } from './end-state.js';
import type { Course, Disturbance, Point } from './faults.js';
import { isWrite, Tally, targetOf } from './writes.js';

export interface Script {
  /** What a user does to the cluster. Each `settled()` ends a step, and there is one at the end. */
  scenario(cluster: TestCluster): unknown;
  /** Runs after each of the operator's writes, before the operator hears of it. It throws to fail. */
  invariant?(cluster: Pick<TestCluster, 'client' | 'namespace'>): unknown;
  /** For an operator that makes things outside the cluster, as in a mock service. */
  readonly outside?: {
    /** Called before each run. */
    reset(): unknown;
    /** As JSON, which is compared as the cluster's objects are. */
    state(): unknown;
  };
  readonly signal?: AbortSignal;
}

export interface Stage {
  readonly module: OperatorModule;
  readonly plan: Plan;
  readonly loan: Loan;
  readonly world: World;
  readonly script: Script;
}

export interface Outcome extends Course {
  /** What is wrong whatever other runs have done. */
  readonly problems: readonly string[];
  /** Absent if the run did not get to its end. */
  readonly state?: EndState;
  readonly counts: ReadonlyMap<string, number>;
}

/** How long a crashed operator's code gets to run into its dead connections. */
const CRASH_GRACE_MS = 200;

/** One run of a scenario, from a clean cluster, with one fault or none. */
export class Run {
  readonly #stage: Stage;
  readonly #fault: Disturbance;
  readonly #lives: Replica[] = [];
  readonly #problems = new Set<string>();
  readonly #tally = new Tally();
  readonly #writes: Point[] = [];
  readonly #steps = new Map<number, Resource[]>();
  readonly #ordinals = new Map<string, number>();
  #namespace = '';
  #step = 0;
  #objects: Objects = new Map();
  /** Pending while one life gives way to the next. */
  #replica: Promise<Replica> | undefined;
  /** Ends the fault, once the operator has done what it can under it. */
  #lift: (() => Promise<unknown> | void) | undefined;
  /** Lets a dead operator's call arrive, and resolves when it has. */
  #landLateCall: (() => Promise<unknown>) | undefined;

  constructor(stage: Stage, fault: Disturbance) {
    this.#stage = stage;
    this.#fault = fault;
  }

  async execute(): Promise<Outcome> {
    const { loan, plan, script } = this.#stage;
    await loan.reset();
    await script.outside?.reset();
    this.#namespace = await prepareNamespace(loan.admin, plan);
    let state: EndState | undefined;
    try {
      state = await this.#play();
    } catch (error) {
      script.signal?.throwIfAborted();
      const isUnsettled = error instanceof NotSettledError;
      // A scenario that fails by itself says nothing about the operator.
      if (!isUnsettled && (this.#fault.type === 'none' || this.#fault.type === 'restart')) throw error;
      this.#problems.add(`${isUnsettled ? 'it does not converge' : 'the scenario fails'}: ${toError(error).message}`);
    } finally {
      await this.#replica?.catch(() => {});
      for (const life of this.#lives) await life.crash().finally(life.proxy.stop);
    }
    return {
      problems: [...this.#problems],
      state,
      counts: this.#tally.counts,
      writes: this.#writes,
      steps: this.#steps,
    };
  }

  async #play(): Promise<EndState> {
    const { world, script } = this.#stage;
    const settled = (options?: SettleOptions) => this.#endStep(options).then(() => this.#beginStep());
    await this.#restart();
    await settled();
    await script.scenario(createTestCluster(this.#patientClient(), this.#namespace, settled));
    await this.#endStep();
    const state = endStateOf(await world.read({ metadataOnly: false }), await script.outside?.state());
    if (this.#fault.type !== 'restart') return state;
    this.#step = Infinity;
    await this.#restart();
    for (const [id] of changesBetween(this.#objects, await this.#settle()))
      this.#problems.add(`a settled operator writes ${id}`);
    return state;
  }

  async #beginStep(): Promise<void> {
    const fault = this.#fault;
    this.#step++;
    if (!('step' in fault) || fault.step !== this.#step) return;
    if (fault.type === 'stale') {
      const { proxy } = await this.#replica!;
      const hold: Fault = proxy.holdReply(
        (request) => request.watch && targetOf(request).plural === fault.resource.plural,
      );
      this.#lift = () => this.#settle({ allowFailures: true }, fault.resource).then(hold.release);
      return;
    }
    await (await this.#replica!).crash();
    // Users could change nothing while a webhook is down, so a replica that can write nothing serves it.
    if (this.#stage.plan.declarations.webhooks) await this.#restart({ canWrite: false });
    this.#lift = () => this.#restart();
  }

  async #endStep(options?: SettleOptions): Promise<void> {
    // A write can set off its fault while the operator settles.
    let objects = this.#lift ? undefined : await this.#settle(options);
    if (this.#lift) {
      const lift = this.#lift;
      this.#lift = undefined;
      await lift();
      objects = await this.#settle(options);
    }
    const changed = new Set(changesBetween(this.#objects, objects!).map(([, { resource }]) => resource));
    if (this.#step > 0 && changed.size > 0) this.#steps.set(this.#step, [...changed]);
    this.#objects = objects!;
  }

  #settle(options?: SettleOptions, stale?: Resource): Promise<Objects> {
    const { world, plan, loan, script } = this.#stage;
    const { collectsGarbage } = loan.installer;
    const subject = {
      world,
      elects: Boolean(plan.declarations.leaderElection),
      collectsGarbage,
      stale,
      replica: () => this.#replica!,
    };
    return settle(subject, { signal: script.signal, ...options });
  }

  /** The current life ends at once, without releasing its Lease. */
  #restart({ canWrite = true, spared }: { canWrite?: boolean; spared?: RequestRecord } = {}): Promise<Replica> {
    const { module, plan, loan } = this.#stage;
    const ended = this.#lives.at(-1)?.crash(spared);
    const begin = async () => {
      await ended;
      const logger = plan.settings.logger ?? createLogger({ level: 'silent' });
      const replica = await Replica.create(module, plan, loan, { logger, shutdownGraceMs: CRASH_GRACE_MS });
      this.#lives.push(replica);
      if (canWrite) this.#intercept(replica);
      else replica.proxy.reset((request) => request.method !== 'GET' && !targetOf(request).plural.endsWith('reviews'));
      replica.manager.intercept((operation, call) => this.#disturbCall(replica, operation, call), ['external']);
      await replica.start();
      return replica;
    };
    this.#replica = begin();
    // Whoever next asks for the replica hears of it.
    this.#replica.catch(() => {});
    return this.#replica;
  }

  #intercept({ proxy }: Replica): void {
    const fault = this.#fault;
    const points = new WeakMap<RequestRecord, Point>();
    const isAt = (request: RequestRecord, type: string) =>
      fault.type === type && 'at' in fault && fault.at.id === points.get(request)!.id;
    const [due, landed] = [defer(), defer()];
    proxy.intercept(isWrite, {
      beforeServer: async (request) => {
        const { operation, text } = targetOf(request);
        points.set(request, this.#nextPoint(operation, text));
        if (!isAt(request, 'late-write')) return;
        void this.#restart({ spared: request });
        this.#lift = () =>
          this.#settle({ allowFailures: true })
            .then(() => due.resolve())
            .then(() => landed.promise);
        await due.promise;
      },
      beforeCaller: async (request) => {
        if ((request.status ?? 500) < 300) await this.#afterWrite(request, points.get(request)!);
        if (isAt(request, 'late-write')) landed.resolve();
        if (isAt(request, 'crash')) void this.#restart();
        return isAt(request, 'lost-reply') ? 'drop' : undefined;
      },
    });
  }

  /** A crash just before a call is the crash after the write that precedes it. */
  async #disturbCall<T>(replica: Replica, { name, attributes }: Operation, call: () => Promise<T>): Promise<T> {
    const crashed = new Error('the operator has crashed');
    if (replica.hasCrashed) throw crashed;
    const point = { ...this.#nextPoint(name, `the call to ${name} for ${String(attributes.key)}`), isCall: true };
    const type = 'at' in this.#fault && this.#fault.at.id === point.id ? this.#fault.type : 'none';
    if (type === 'late-write') {
      let landed: Promise<unknown> | undefined;
      const land = (this.#landLateCall = () => (landed ??= call().catch(() => {})));
      this.#lift = () => this.#settle({ allowFailures: true }).then(land);
      void this.#restart();
      throw crashed;
    }
    const result = await call();
    if (this.#step < Infinity) this.#writes.push(point);
    // The worst moment that is still within `settleMs`: just after the next leader has looked.
    await this.#landLateCall?.();
    if (type === 'slow-reply') await this.#touch(attributes);
    if (type === 'crash') void this.#restart();
    if (replica.hasCrashed) throw crashed;
    if (type === 'lost-reply') throw new Error('the reply was lost');
    return result;
  }

  /** Gives an object a new version, and leaves no trace. */
  async #touch({ resource: name, key }: Operation['attributes']): Promise<void> {
    const { plan, loan } = this.#stage;
    const { resource } = plan.declarations.finalizers.find((each) => resourceName(each.resource) === name)!;
    for (const value of ['edited', null])
      await loan.admin.patch(resource, parseKey(String(key)), {
        metadata: { labels: { 'keelson.dev/explore': value } },
      });
  }

  #nextPoint(operation: string, text: string): Point {
    const series = `${this.#step}:${operation}`;
    this.#ordinals.set(series, (this.#ordinals.get(series) ?? 0) + 1);
    return { id: `${series}:${this.#ordinals.get(series)}`, text: `${text} in step ${this.#step}` };
  }

  async #afterWrite(request: RequestRecord, point: Point): Promise<void> {
    const { script, loan } = this.#stage;
    this.#tally.add(request);
    if (this.#step < Infinity) this.#writes.push(point);
    try {
      await script.invariant?.({ client: loan.admin, namespace: this.#namespace });
    } catch (error) {
      this.#problems.add(`the invariant is broken after ${point.text}: ${toError(error).message}`);
    }
  }

  /** Tries a call again that a crash has left with no webhook to ask, as a user would. */
  #patientClient(): Client {
    const { admin } = this.#stage.loan;
    const patiently =
      (call: (...given: unknown[]) => Promise<unknown>) =>
      async (...given: unknown[]) => {
        for (;;) {
          const before = await this.#replica!;
          try {
            return await call.apply(admin, given);
          } catch (error) {
            if (!(before.hasCrashed && error instanceof ApiError && error.message.includes('webhook'))) throw error;
            if ((await this.#replica!) === before) throw error;
          }
        }
      };
    const CALLS = ['get', 'find', 'list', 'create', 'update', 'patch', 'apply', 'delete'];
    return new Proxy(admin, {
      get(target, name) {
        const member = Reflect.get(target, name) as (...given: unknown[]) => Promise<unknown>;
        return CALLS.includes(String(name))
          ? patiently(member)
          : typeof member === 'function'
            ? member.bind(target)
            : member;
      },
    });
  }
}
