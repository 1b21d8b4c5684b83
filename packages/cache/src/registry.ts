import { Namespace, type Access, type Namespaces, type Resource } from '@keelson/client';
import { accessIn, formatLabelSelector, isSelection, resourceName } from '@keelson/client/internal';
import { linkSignals, onAbort, type FailurePolicy, type LinkedSignal, type Scope } from '@keelson/lifecycle';
import { Waiter, type Launch, type Verdict } from '@keelson/lifecycle/internal';
import { define, isSameDefinition, type DeclaredOptions, type Definition } from './definition.js';
import { composeHint } from './hints.js';
import type { InformerSettings } from './informer-run.js';
import { InformerView } from './informer-view.js';
import type { Informer } from './informer.js';
import { SelectedNamespaces } from './selected-namespaces.js';
import { SharedInformer } from './shared-informer.js';
import type { StrictReads } from './strict-reads.js';
import { WriteLedger } from './writes.js';

export interface RegistryOptions extends InformerSettings {
  /** Goes before the name of each informer. Only a cluster other than the operator's own has one. */
  readonly prefix: string;
  readonly namespaces: Namespaces | undefined;
  /** For each waiter that is given none. */
  readonly onFailure: FailurePolicy | undefined;
  readonly patienceMs?: number;
  readonly strict: StrictReads;
}

/** One call of `informer()`. An informer runs for as long as it has a use. */
interface Use {
  /** What tells it from another use, unless it has a signal. */
  readonly given: readonly unknown[];
  readonly leaderOnly: boolean;
  /** Absent where the cache uses the informer itself. */
  readonly waiter: Waiter | undefined;
  /** A controller's use lasts until it is removed. Any other ends when its waiter gives up. */
  readonly outlastsWaiter: boolean;
  readonly ended: LinkedSignal;
}

interface Entry {
  readonly informer: SharedInformer;
  readonly view: InformerView;
  readonly uses: Set<Use>;
  readonly removed: AbortController;
}

/** The informers of one cluster. It shares each among its uses, and runs it while it has any. */
export class InformerRegistry {
  readonly #options: RegistryOptions;
  readonly #entries = new Set<Entry>();
  readonly #selections = new WeakMap<SharedInformer, SelectedNamespaces>();
  readonly ledger: WriteLedger;
  readonly #closing = new Set<Promise<void>>();
  readonly #stopped = new AbortController();
  #informers: readonly SharedInformer[] = [];
  /** Present while it runs. */
  #scope: Scope | undefined;

  constructor(options: RegistryOptions) {
    this.#options = options;
    this.ledger = new WriteLedger(() => this.#informers, options.telemetry.clock);
    // From now, since a write that is sent before the start can land after the first list.
    onAbort(this.#stopped.signal, options.client.observeWrites(this.ledger.observe));
  }

  get informers(): readonly SharedInformer[] {
    return this.#informers;
  }

  readonly informer = (resource: Resource, given: DeclaredOptions = {}): Informer => {
    const { namespaces, onFailure, patienceMs, telemetry } = this.#options;
    const definition = define(resource, given, namespaces, this.#options.sharding.isOn);
    if (definition.sharded && this.#options.prefix)
      throw new TypeError("an informer of another cluster cannot have runOn: 'shard'");
    if (this.#stopped.signal.aborted) {
      throw new Error(`cannot add an informer of ${resourceName(resource)}: the cache has stopped`);
    }
    const { signal, usedBy: runnable, runOn } = given;
    const existing = this.#find(definition);
    const entry = existing ?? this.#create(definition);
    if (given.role) entry.informer.serveAs(given.role);
    if (given.critical) entry.informer.makeCritical();
    entry.informer.transformer.keepFieldsOf(given.fieldManagers ?? []);

    // Looking an informer up, on each reconcile say, must not make it fatal, nor add a use each time.
    const policy = given.onFailure ?? (this.#scope && existing && !runnable ? 'retry' : onFailure);
    const leaderOnly = runOn === 'leader';
    const identity = [signal, policy, leaderOnly];
    if (!signal && [...entry.uses].some((use) => use.given.every((part, at) => part === identity[at])))
      return entry.view;
    const waiter = new Waiter({ runnable, policy, patienceMs, clock: telemetry.clock });
    this.#use(entry, {
      given: identity,
      leaderOnly,
      waiter,
      outlastsWaiter: Boolean(runnable),
      ended: linkSignals(signal),
    });
    return entry.view;
  };

  /** `gathering` hears of the failures of the first syncs, and `scope` of later ones. */
  start(scope: Scope, gathering: Scope): Launch[] {
    this.#scope = scope;
    return [...this.#entries].flatMap((entry) => this.#adjust(entry, entry.uses, gathering));
  }

  /** Starts the leader's informers, and lets the others catch up. The waits end with `signal`. */
  beginTerm(scope: Scope, signal: AbortSignal, onOverdue: (verdict: Verdict) => void): Launch[] {
    for (const informer of this.#informers) informer.run?.followTerm();
    return [...this.#entries].flatMap((entry) => {
      if (!entry.informer.run) return this.#adjust(entry, entry.uses, scope);
      const current = entry.informer.prerequisite('current', 'healthy');
      return [...entry.uses].flatMap(({ waiter, ended }) => {
        const wait = linkSignals(signal, ended.signal);
        const launch = waiter?.awaitAgain(current, wait.signal, onOverdue);
        void (launch?.started ?? Promise.resolve()).then(() => wait.abort());
        return launch ?? [];
      });
    });
  }

  /** What the next leader can catch up to without a list. */
  hint(signal: AbortSignal): Promise<unknown> {
    return composeHint(this.#informers, this.ledger, signal);
  }

  endTerm(): void {
    // Not at the next `beginTerm`: a term has already written by then.
    this.ledger.forget();
    for (const entry of this.#entries) {
      this.#adjust(entry, [], this.#scope);
      entry.informer.run?.followTerm();
    }
  }

  /** With `leaving`, the cluster is being removed: handlers hear of that, and the informers leave the status. */
  async stop({ leaving }: { readonly leaving: boolean }): Promise<void> {
    this.#stopped.abort();
    this.#scope = undefined;
    for (const { informer, uses } of this.#entries) {
      for (const { ended } of uses) ended.unlink();
      this.#close(informer, leaving);
      if (leaving) informer.remove();
    }
    await Promise.all(this.#closing);
  }

  async lagging(signal: AbortSignal | undefined): Promise<Resource[]> {
    const lags = async ({ resource, partitions, subscribers }: SharedInformer) => {
      // One that is in trouble says so in the status.
      const healthy = partitions.filter(({ reflector }) => !reflector.failure);
      const answers = await Promise.all(healthy.map((partition) => partition.isUpToDate(signal)));
      return answers.includes(false) || subscribers.isBusy ? [resource] : [];
    };
    return (await Promise.all(this.#informers.map(lags))).flat();
  }

  access(): Access[] {
    return this.#informers.map(({ resource, definition: { namespaces } }) => {
      return { resource, verbs: ['list', 'watch'], ...accessIn(namespaces) };
    });
  }

  #find(definition: Definition): Entry | undefined {
    return [...this.#entries].find(({ informer }) => isSameDefinition(informer.definition, definition));
  }

  #create(definition: Definition): Entry {
    const { prefix, telemetry, strict } = this.#options;
    const removed = new AbortController();
    const selected = isSelection(definition.namespaces)
      ? this.#select(definition.namespaces, removed.signal)
      : undefined;
    const plain = `${prefix}informer:${resourceName(definition.resource)}`;
    const isTaken = (name: string) =>
      telemetry.status.has(name) || this.#informers.some((other) => other.name === name);
    let name = plain;
    for (let count = 2; isTaken(name); count++) name = `${plain}:${count}`;
    const informer = new SharedInformer(name, definition, selected, this.#options);
    const uses = new Set<Use>();
    const isLeaderOnly = () => uses.size > 0 && [...uses].every((use) => use.leaderOnly);
    const entry = {
      informer,
      view: new InformerView(informer, { strict, cluster: prefix, isLeaderOnly }),
      uses,
      removed,
    };
    this.#entries.add(entry);
    this.#informers = [...this.#informers, informer];
    return entry;
  }

  /** Uses the informer of the Namespaces that match until the signal aborts. */
  #select(namespaces: Extract<Namespaces, { labelSelector: unknown }>, signal: AbortSignal): SelectedNamespaces {
    const labelSelector = formatLabelSelector(namespaces.labelSelector);
    const definition = define(Namespace, { labelSelector, metadataOnly: true }, undefined);
    const entry = this.#find(definition) ?? this.#create(definition);
    const { informer } = entry;
    let selected = this.#selections.get(informer);
    if (!selected) {
      selected = new SelectedNamespaces((goal) => (informer.run ? informer.run.holdUp(goal, 'all') : {}));
      informer.subscribers.add(selected.hear, {});
      informer.onChange(selected.changed);
      this.#selections.set(informer, selected);
    }
    this.#use(entry, {
      given: [signal],
      leaderOnly: false,
      waiter: undefined,
      outlastsWaiter: true,
      ended: linkSignals(signal),
    });
    return selected;
  }

  #use(entry: Entry, use: Use): void {
    entry.uses.add(use);
    if (!use.ended.signal.aborted) this.#adjust(entry, [use], this.#scope);
    onAbort(use.ended.signal, () => {
      entry.uses.delete(use);
      if (entry.uses.size > 0) this.#adjust(entry, [], this.#scope);
      else this.#remove(entry);
    });
  }

  /** Brings an informer in line with its uses. Those that are `added` begin to wait for it, as all do when it starts. */
  #adjust(entry: Entry, added: Iterable<Use>, scope: Scope | undefined): Launch[] {
    const { informer, view, uses } = entry;
    if (!scope || uses.size === 0) return [];
    if (view.runOn === 'leader' && !this.#options.term()) {
      void informer.stop({ type: 'standby' });
      return [];
    }
    const waiting = [...(informer.run ? added : uses)];
    const stopped = informer.start();
    return waiting.flatMap((use) => {
      const wait = linkSignals(stopped, use.ended.signal);
      const giveUp = (error: Error) => {
        if (use.outlastsWaiter || !uses.delete(use)) return;
        if (uses.size === 0) void informer.stop({ type: 'failed', error });
        else this.#adjust(entry, [], this.#scope);
      };
      return use.waiter?.awaitStart(informer.prerequisite('synced'), wait.signal, scope, giveUp) ?? [];
    });
  }

  #remove(entry: Entry): void {
    const { informer } = entry;
    if (this.#stopped.signal.aborted || !this.#entries.delete(entry)) return;
    this.#informers = this.#informers.filter((other) => other !== informer);
    this.#close(informer, false);
    informer.remove();
    entry.removed.abort();
  }

  #close(informer: SharedInformer, leaving: boolean): void {
    const closing = informer.close({ leaving }).finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
  }
}
