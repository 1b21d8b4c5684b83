import type { KubeObject, Resource } from '@keelson/client';
import { onAbort, type Prerequisite } from '@keelson/lifecycle';
import {
  defer,
  Instances,
  trackComponent,
  type ComponentReporter,
  type ComponentState,
} from '@keelson/lifecycle/internal';
import type { Definition } from './definition.js';
import { CacheBehindError } from './errors.js';
import type { Goal, HoldUp, Namespace } from './hold-up.js';
import { InformerRun, type InformerSettings, type RunHost } from './informer-run.js';
import { addGauges, detailsOf } from './metrics.js';
import { isShown } from './omitted.js';
import type { Partition } from './partition.js';
import { Problems } from './problems.js';
import type { SelectedNamespaces } from './selected-namespaces.js';
import { ShardFilter } from './shard-filter.js';
import { Subscribers } from './subscribers.js';
import type { IndexValues } from './table.js';
import { Transformer } from './transformer.js';

/** It is `failed` when nobody waits for it any more, until it is declared again. */
type State =
  | { readonly type: 'pending' | 'standby' | 'stopped' }
  | { readonly type: 'failed'; readonly error: Error }
  | { readonly type: 'running'; readonly run: InformerRun; readonly ended: AbortController };

/** An informer as it was declared: its definition, indexes and handlers, which outlast each run. It has no failure policy. */
export class SharedInformer {
  readonly name: string;
  readonly resource: Resource;
  readonly definition: Definition;
  readonly selected: SelectedNamespaces | undefined;
  readonly transformer: Transformer;
  readonly filter: ShardFilter | undefined;
  readonly settings: InformerSettings;
  readonly problems: Problems;
  readonly subscribers: Subscribers;
  readonly indexes = new Set<IndexValues>();
  state: State = { type: 'pending' };
  readonly #host: RunHost;
  readonly #runs = new Instances<'run'>();
  readonly #listeners = new Set<(namespace: Namespace) => void>();
  readonly #undos: ((() => void) | undefined)[];
  #reporter: ComponentReporter;
  #critical = false;

  constructor(
    name: string,
    definition: Definition,
    selected: SelectedNamespaces | undefined,
    settings: InformerSettings,
  ) {
    const { telemetry } = settings;
    const { resource } = definition;
    this.name = name;
    this.resource = resource;
    this.definition = definition;
    this.selected = selected;
    this.settings = settings;
    this.filter = definition.sharded ? new ShardFilter(settings.sharding, resource) : undefined;
    const transformer = (this.transformer = new Transformer(definition));
    const problems = (this.problems = new Problems(name, telemetry, () => this.#show()));
    const subscribers = (this.subscribers = new Subscribers({
      clock: telemetry.clock,
      resource,
      problems,
      snapshot: () =>
        ([] as KubeObject[]).concat(...this.readable.map(({ deltas }) => deltas.store.allWatched())).filter(isShown),
      latest: ({ metadata }) => {
        const object = this.partitionFor(metadata.namespace)?.deltas.store.watched(metadata);
        return isShown(object) ? object : undefined;
      },
    }));
    const onChange = (namespace?: Namespace) => this.#changed(namespace);
    const { indexes } = this;
    this.#host = {
      ...settings,
      definition,
      selected,
      transformer,
      filter: this.filter,
      problems,
      subscribers,
      indexes,
      lastSeen: new Map(),
      onChange,
    };
    this.#reporter = this.#track();
    this.#undos = [
      addGauges(telemetry.metrics, name, () => this.partitions),
      selected?.listen({ onDrop: (namespace) => void this.#forget(namespace) }),
    ];
  }

  get run(): InformerRun | undefined {
    return this.state.type === 'running' ? this.state.run : undefined;
  }

  get partitions(): Partition[] {
    return [...(this.run?.partitions ?? [])];
  }

  get readable(): Partition[] {
    return this.partitions.filter((partition) => partition.readable);
  }

  partitionFor(namespace: Namespace): Partition | undefined {
    return this.run?.partitions.get(this.definition.namespaces === 'all' ? undefined : namespace);
  }

  /** Returns the undo. */
  addIndex(valuesOf: IndexValues): () => void {
    this.indexes.add(valuesOf);
    for (const { deltas } of this.partitions) deltas.store.addIndex(valuesOf);
    return () => {
      this.indexes.delete(valuesOf);
      for (const { deltas } of this.partitions) deltas.store.removeIndex(valuesOf);
    };
  }

  /** Calls back when anything about its readiness may have changed, with the namespace if it was about one. */
  onChange(listener: (namespace: Namespace) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Which namespaces must have reached a goal for the informer to count as ready. */
  get required(): 'all' | 'healthy' {
    return this.selected ? 'healthy' : 'all';
  }

  /** A wait for a goal. Each new failure on the way is a setback, and so is the end of the sync timeout. */
  prerequisite(goal: Goal, of: Parameters<InformerRun['holdUp']>[1] = this.required): Prerequisite {
    const whenReady: Prerequisite['whenReady'] = async (signal, onSetback) => {
      const outcome = defer();
      let told: { error?: Error; overdue: boolean; attempt: number } = { overdue: false, attempt: 0 };
      const check = () => {
        const { state } = this;
        if (state.type === 'stopped') return outcome.reject(new Error(`${this.name} has been stopped`));
        if (state.type === 'failed') return outcome.reject(state.error);
        if (state.type !== 'running') return;
        const holdUp = state.run.holdUp(goal, of);
        if (!holdUp) return outcome.resolve();
        const { overdue } = state.run;
        const isNews = (holdUp.error && holdUp.error !== told.error) || (overdue && !told.overdue);
        told = { error: holdUp.error, overdue, attempt: told.attempt + (isNews ? 1 : 0) };
        if (isNews) onSetback?.({ ...told, error: this.#explain(holdUp, overdue), transient: holdUp.transient });
      };
      const undos = [onAbort(signal, () => outcome.reject(signal.reason)), this.onChange(check)];
      check();
      await outcome.promise.finally(() => undos.forEach((undo) => undo()));
    };
    return { name: this.name, whenReady };
  }

  /** Returns a signal that aborts when it next stops. */
  start(): AbortSignal {
    if (this.state.type === 'running') return this.state.ended.signal;
    const run: InformerRun = new InformerRun({
      ...this.#host,
      onChange: (at) => this.run === run && this.#changed(at),
    });
    const { ended } = (this.state = { type: 'running', run, ended: new AbortController() });
    this.#changed(undefined);
    this.#runs.join('run', (leaving) => run.run(leaving));
    return ended.signal;
  }

  async stop(next: Exclude<State, { type: 'running' }>): Promise<void> {
    const last = this.state;
    this.state = next;
    if (last.type === 'running') last.ended.abort();
    this.subscribers.suspend();
    const stopped = this.#runs.leave('run');
    this.#changed(undefined);
    await stopped;
  }

  /** Stops it for good. If it is `leaving`, handlers hear that each object has left. */
  async close({ leaving }: { readonly leaving: boolean }): Promise<void> {
    if (!leaving) this.subscribers.close();
    await this.stop(this.state.type === 'failed' ? this.state : { type: 'stopped' });
    await Promise.all([...this.#host.lastSeen.keys()].map((namespace) => this.#forget(namespace)));
    this.subscribers.finish();
  }

  /** A new role changes which objects are stored. */
  serveAs(role: 'reconciled' | 'owned'): void {
    const flag = role === 'owned' ? 'isOwned' : 'isReconciled';
    if (!this.filter || this.filter[flag]) return;
    this.filter[flag] = true;
    for (const partition of this.partitions) partition.followSlots({ anew: true });
  }

  makeCritical(): void {
    if (this.#critical) return;
    this.#critical = true;
    this.#reporter.remove();
    this.#reporter = this.#track();
    this.#show();
  }

  /** Frees its name and its series. */
  remove(): void {
    this.#reporter.remove();
    for (const undo of this.#undos) undo?.();
  }

  async #forget(namespace: Namespace): Promise<void> {
    const { lastSeen } = this.#host;
    const objects = lastSeen.get(namespace);
    if (objects && lastSeen.delete(namespace)) await this.subscribers.leave(objects);
  }

  #explain({ error: cause, transient }: HoldUp, overdue: boolean): Error {
    if (cause && (transient || !overdue)) return cause;
    const why = cause?.message ?? `the list of ${this.resource.kind} objects has not come`;
    const message = `not ${transient ? 'caught up' : 'synced'} within ${this.#host.syncTimeoutMs} ms: ${why}`;
    const error = new (transient ? CacheBehindError : Error)(message, { cause });
    return cause ? error : Object.assign(error, { reason: 'SyncTimeout' });
  }

  #changed(namespace: Namespace): void {
    this.#show();
    for (const listener of [...this.#listeners]) listener(namespace);
  }

  #track(): ComponentReporter {
    const details = () => detailsOf(this.partitions, this.problems);
    const declaration = { name: this.name, kind: 'informer', critical: this.#critical, details };
    return trackComponent(this.#host.telemetry, declaration);
  }

  #show(): void {
    this.#reporter.set(this.#componentState());
  }

  #componentState(): ComponentState {
    const { state } = this;
    if (state.type === 'failed') return { state: 'failed', error: state.error };
    if (state.type !== 'running') return { state: state.type };
    const { trouble, stage, overdue } = state.run;
    if (stage === 'synced') return trouble ? { state: 'degraded', error: trouble } : { state: 'running' };
    const error = trouble ?? (overdue && this.#explain({}, true));
    return error ? { state: 'retrying', error } : { state: 'starting' };
  }
}
