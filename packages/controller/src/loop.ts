import type { ControllerView } from '@keelson/cache/internal';
import type { Client, Frozen, KubeObject, ObjectKey } from '@keelson/client';
import { formatKey, parseKey, resourceName } from '@keelson/client/internal';
import { repeat, type ComponentDetails } from '@keelson/lifecycle';
import { createLogLimit, type HotLoop, type KeyStory } from '@keelson/lifecycle/internal';
import { Deletions } from './deletions.js';
import { EventHandlers } from './event-handlers.js';
import { Failures } from './failures.js';
import { Filter } from './filter.js';
import { HotLoops } from './hot-loops.js';
import { KeyPasses } from './key-passes.js';
import { findCached, isOurs, type LoopState } from './loop-state.js';
import { NamespaceGate, namespaceOf, type Admission } from './namespace-gate.js';
import { HoldReleaser } from './outside/hold-releaser.js';
import { OwedCleanups } from './owed-cleanups.js';
import { OwnWrites } from './own-writes.js';
import { readCached } from './reads.js';
import { References } from './references.js';
import { StatusEndpoint } from './status/endpoint.js';
import { storyOf } from './story.js';
import type { Wiring } from './wiring.js';
import { Workers, type WorkersOptions } from './workers.js';

type Settings = Omit<WorkersOptions, 'work' | 'admit' | 'throttledMs' | 'failures' | 'hotLoops'>;

const MAX_NAMED = 20;
const SWEEP_MS = 5_000;

/** One run of a controller: it joins the event handlers, the workers and the passes. Nothing in it outlives a term. */
export class Loop {
  readonly workers: Workers;
  readonly shard: number | undefined;
  readonly #state: LoopState;
  readonly #settings: Settings;
  readonly #gate: NamespaceGate;
  readonly #failures: Failures;
  readonly #handlers: EventHandlers;
  readonly #stopSweeping: () => void;
  /** These last through the drain, so that no namespace is dropped under a pass. */
  readonly #unlistens: (() => void)[];
  #timeout: Error | undefined;
  #outdatedCrd: Error | undefined;
  #shown: Error | undefined;

  constructor(wiring: Wiring, group: { readonly client: Client }, settings: Settings) {
    const { resource, informer, views, recorder, options, holds, throttles, shard } = wiring;
    const { clock, log, tracer } = settings;
    const releaser = holds && new HoldReleaser(holds, { client: group.client, clock, log, shard });
    const logLimit = createLogLimit(clock);
    const onHotLoop = (found: HotLoop) => {
      const fields = logLimit();
      if (fields) log.warn({ ...fields, ...found }, 'a hot loop: each pass rewrites an object, and so causes the next');
    };
    const hotLoops = new HotLoops(clock, (key) => this.workers.queue.has(key), onHotLoop);
    const state: LoopState = {
      ...wiring,
      clock,
      tracer,
      releaser,
      hotLoops,
      filter: new Filter(options, informer),
      references: new References(wiring.reads),
      owed: new OwedCleanups(),
      ownWrites: new OwnWrites(),
      deletions: new Deletions(),
      lostChild: new Set(),
      knowledge: new Map(),
      statusEndpoint: new StatusEndpoint(resource, clock, log),
    };
    this.shard = shard?.index;
    this.#state = state;
    this.#settings = settings;
    this.#gate = new NamespaceGate(views, { inTerm: 'term' in group });
    const warnOwner = (key: string, reason: string, note: string) => {
      const object = findCached(state, parseKey(key));
      if (object) recorder?.about(object).warning(reason, note);
    };
    this.#failures = new Failures({ resource, clock, warnOwner });
    const sweep = () => [hotLoops, throttles, releaser].forEach((each) => each?.sweep());
    this.#stopSweeping = repeat(SWEEP_MS, sweep, clock);
    this.workers = new Workers({
      ...settings,
      hotLoops,
      failures: this.#failures,
      admit: (key) => this.#admit(key),
      throttledMs: (key) => {
        const object = !throttles.isEmpty && findCached(state, parseKey(key));
        return object ? throttles.remainingMs(object) : 0;
      },
      work: (key, pass) => passes.run(key, pass),
      degraded: (timeout) => {
        this.#timeout = timeout;
        this.showTrouble();
      },
    });
    const passes = new KeyPasses(state, this.workers, group);
    this.#handlers = new EventHandlers(state, this.workers);
    this.#unlistens = views.map((each) => this.#follow(each));
  }

  trigger(key: ObjectKey): void {
    this.#handlers.trigger(key);
  }

  explain(key: string): KeyStory {
    const { informer, fights } = this.#state;
    const isBlocked = this.#gate.admit(namespaceOf(key)) === 'wait';
    const ofKey = fights.all.filter((fight) => fight.key === key);
    return storyOf({
      work: { ...this.workers.explain(key), fights: ofKey.length > 0 ? ofKey : undefined },
      object: findCached(this.#state, parseKey(key)),
      informer,
      filter: this.#state.filter,
      blocked: isBlocked ? (this.#gate.trouble?.message ?? 'the cache of its namespace is catching up') : undefined,
      isOurs: (object) => isOurs(this.#state, object),
    });
  }

  troubles() {
    return {
      ...this.#failures.totals(),
      hotLoops: this.#state.hotLoops.all.size,
      fights: this.#state.fights.all.length,
    };
  }

  showTrouble(): void {
    const trouble = this.#gate.trouble ?? this.#timeout ?? this.#outdatedCrd;
    if (trouble !== this.#shown) this.#settings.degraded((this.#shown = trouble));
  }

  readonly showCrd = (outdated: Error | undefined): void => {
    this.#outdatedCrd = outdated;
    this.showTrouble();
  };

  details(): ComponentDetails {
    const lists = {
      namespaces: this.#gate.list(),
      hotLoops: [...this.#state.hotLoops.all.values()].slice(0, MAX_NAMED),
      fights: this.#state.fights.all.slice(0, MAX_NAMED),
    };
    const work = this.workers.details();
    return {
      ...work,
      queueDepth: work.queueDepth! + Number(this.#state.releaser?.isBusy ?? false),
      ...Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0)),
    };
  }

  async stop(): Promise<void> {
    this.#stopSweeping();
    this.#handlers.stop();
    await this.workers.drain();
    await this.#state.releaser?.stop();
    for (const unlisten of this.#unlistens) unlisten();
    const { finalizers: all = this.#state.view } = this.#state;
    const isGone = ({ metadata }: Frozen<KubeObject>) =>
      all.canRead(metadata.namespace) && readCached(all.informer, metadata)?.metadata.uid !== metadata.uid;
    this.#reportLost(this.#state.owed.all().filter(isGone), 'stopping');
  }

  #follow(view: ControllerView): () => void {
    let wasServed = view.isServed;
    const onChange = (namespace: string | undefined) => {
      const admission = this.#gate.admit(namespace);
      if (admission !== 'wait') this.workers.release(namespace);
      // Keys that are backing off come up at once, to be dropped.
      if (admission === 'drop' && namespace) {
        for (const key of this.#failures.keys()) if (namespaceOf(key) === namespace) this.workers.add(key, 'retry');
      }
      if (view.isServed !== wasServed)
        this.#handlers.wakeAll({ type: 'watch', kind: 'CustomResourceDefinition', name: resourceName(view.resource) });
      wasServed = view.isServed;
      this.showTrouble();
    };
    return view.listen(onChange, (namespace) => this.workers.settled(namespace));
  }

  /** A deletion that was heard before its namespace left still reaches `onDeleted`, once. */
  #admit(key: string): Admission {
    const admission = this.#gate.admit(namespaceOf(key));
    if (admission !== 'drop') return admission;
    const lost = this.#state.owed.besides(key, undefined).filter((object) => this.#state.owed.wasDeleted(object));
    for (const object of lost) this.#state.owed.forget(object);
    this.#reportLost(lost, 'leaving their namespace');
    this.#state.references.begin(key)();
    this.#state.lostChild.delete(key);
    this.#state.knowledge.delete(key);
    return this.#state.deletions.of(key).length > 0 ? 'run' : 'drop';
  }

  #reportLost(lost: readonly Frozen<KubeObject>[], what: string): void {
    if (lost.length === 0) return;
    const objects = lost.slice(0, MAX_NAMED).map(({ metadata }) => ({ key: formatKey(metadata), uid: metadata.uid }));
    this.#settings.log.error(
      { objects, count: lost.length },
      `${what} before the clean-up of objects that are already gone`,
    );
  }
}
