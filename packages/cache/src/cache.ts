import type { Access, Client, KubeObject, Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import { linkSignals, onAbort, type FailurePolicy, type Scope, type Telemetry, type Verdict } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, standaloneScope, startTogether } from '@keelson/lifecycle/internal';
import { define, isSameDefinition, type DeclaredOptions, type Definition } from './definition.js';
import { Entry } from './entry.js';
import type { Informer, InformerOptions } from './informer.js';
import { SharedInformer, type CatchUp } from './shared-informer.js';
import type { User } from './users.js';
import { isWatermark, type Watermark } from './watermark.js';
import { WriteLedger } from './writes.js';

export interface CacheOptions {
  /** Writes through this client, and through those derived from it, show in reads at once. */
  readonly client: Client;
  /** For informers that have no policy of their own. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  /** How long a `'fail'` informer keeps trying. @defaultValue 120_000 */
  readonly syncTimeoutMs?: number;
  /** How long each watch request lasts. A dead connection is noticed within 5 s more. @defaultValue 20_000 */
  readonly watchDurationMs?: number;
  /** Objects per request, where the server cannot stream a list. @defaultValue 2_000 */
  readonly pageSize?: number;
  readonly telemetry?: Partial<Telemetry>;
}

export interface Informers {
  /** `transform` shapes each object before it is cached. It may change its argument, but not the object's identity. */
  informer<T extends KubeObject, Shaped extends KubeObject>(
    resource: Resource<T>,
    options: InformerOptions & { readonly metadataOnly?: false; readonly transform: (object: T) => Shaped },
  ): Informer<Shaped>;
  /** Declares an informer, or joins the one with the same scope. It starts with the cache, or at once if that runs. */
  informer<T extends KubeObject>(
    resource: Resource<T>,
    options?: InformerOptions & { readonly metadataOnly?: false },
  ): Informer<T>;
  informer(resource: Resource, options: InformerOptions): Informer<KubeObject>;
}

/** What the cache needs to know of a term. */
export interface Inheritance {
  /** When the Lease was won, by the cache's clock. Without it, nobody else can have led since the cache started. */
  readonly wonAt?: number;
  /** What the previous leader's `endTerm` returned. */
  readonly hint?: unknown;
}

export interface Cache extends Informers, AsyncDisposable {
  /** Resolves when every `'fail'` informer has synced, and every other has synced or first failed. */
  start(scope?: Scope): Promise<void>;
  /**
   * Starts the leader's informers, and waits in the same way until the others hold every write that earlier leaders
   * committed. Resolves with a verdict if one could not in time: the term should then be given up.
   */
  beginTerm(inheritance: Inheritance, scope?: Scope): Promise<Verdict | undefined>;
  /** Stops the leader's informers. Call it when no more is written; resolves with a hint, as JSON, for the next leader. */
  endTerm(signal?: AbortSignal): Promise<unknown>;
  stop(): Promise<void>;
  /** The rights that the informers need. */
  access(): Access[];
}

/** Starts nothing until `start`. */
export function createCache(options: CacheOptions): Cache {
  checkOptions('createCache', options, {
    client: option.required(option.object),
    onFailure: option.policy,
    syncTimeoutMs: option.duration,
    watchDurationMs: option.duration,
    pageSize: option.count,
    telemetry: option.object,
  });
  const { client, onFailure = 'fail', syncTimeoutMs = 120_000, watchDurationMs = 20_000, pageSize } = options;
  const telemetry = resolveTelemetry(options.telemetry);
  const settings = { client, syncTimeoutMs, watchDurationMs, pageSize, telemetry };
  const ledger = new WriteLedger(() => entries.map(({ shared }) => shared));
  const released = new Set<Promise<void>>();
  const stopped = linkSignals();
  let entries: Entry[] = [];
  let running: Scope | undefined;
  let term: (CatchUp & { end(): void }) | undefined;

  function create(definition: Definition, critical: boolean | undefined): Entry {
    const plain = `informer:${resourceName(definition.resource)}`;
    let name = plain;
    for (let count = 2; entries.some(({ shared }) => shared.name === name); count++) name = `${plain}:${count}`;
    const entry = new Entry(new SharedInformer(name, definition, critical, settings));
    entries = [...entries, entry];
    return entry;
  }

  /** Brings an informer in line with who uses it now. */
  function adjust(entry: Entry): void {
    if (entry.users.length === 0) {
      entries = entries.filter((other) => other !== entry);
      const stopping = entry.shared.stop('stopped').finally(() => released.delete(stopping));
      released.add(stopping);
      entry.shared.subscribers.close();
      entry.shared.remove();
    } else if (running && !entry.failed) {
      if (entry.leaderOnly && !term) void entry.shared.stop('standby');
      else entry.launch(running);
    }
  }

  function informer(resource: Resource, given: DeclaredOptions = {}): Informer {
    const definition = define(resource, given);
    if (stopped.signal.aborted)
      throw new Error(`cannot add an informer of ${resourceName(resource)}: the cache has stopped`);
    const { signal, usedBy: component, onFailure: policy = onFailure, runOn } = given;
    const entry =
      entries.find(({ shared }) => isSameDefinition(shared.definition, definition)) ??
      create(definition, given.critical);
    const user: User & { lasting: boolean } = { component, policy, leaderOnly: runOn === 'leader', lasting: !signal };
    // Looking an informer up again, on each reconcile say, is no new use.
    const isRepeat = (other: Partial<typeof user>) =>
      other.lasting && other.component === component && other.policy === policy && other.leaderOnly === user.leaderOnly;
    if (entry.users.some(isRepeat)) return entry.view;

    entry.users = [...entry.users, user];
    entry.failed = false;
    adjust(entry);
    if (signal) {
      const use = linkSignals(signal, stopped.signal);
      onAbort(use.signal, () => {
        if (stopped.signal.aborted) return;
        entry.users = entry.users.filter((other) => other !== user);
        adjust(entry);
      });
    }
    return entry.view;
  }

  async function start(scope = standaloneScope('the cache')): Promise<void> {
    if (running || stopped.signal.aborted) throw new Error('a cache can be started only once');
    onAbort(stopped.signal, client.observeWrites(ledger.observe));
    const starting = linkSignals(scope.signal, stopped.signal);
    await startTogether({ ...scope, signal: starting.signal }, telemetry, (gathering) => {
      running = scope;
      for (const entry of entries) if (entry.leaderOnly) adjust(entry);
      return entries.filter((entry) => !entry.leaderOnly).map((entry) => entry.launch(gathering));
    }).finally(starting.unlink);
  }

  async function beginTerm({ wonAt = -Infinity, hint }: Inheritance, scope = standaloneScope('the term')) {
    if (!running || term) throw new Error('a term needs a running cache, and the last one to have ended');
    const hints = new Map(
      Object.entries<unknown>(Object(hint)).filter((pair): pair is [string, Watermark] => isWatermark(pair[1])),
    );
    const { signal, abort } = linkSignals(stopped.signal);
    const current = (term = { since: wonAt, hints, signal, end: abort });
    ledger.forget();
    let overdue: Verdict | undefined;
    await startTogether(scope, telemetry, (gathering) =>
      entries
        .filter((entry) => !entry.failed)
        .map((entry) => {
          entry.launch(gathering);
          return entry.catchUp(current, (verdict) => (overdue ??= verdict));
        }),
    );
    return overdue;
  }

  async function endTerm(signal = stopped.signal): Promise<unknown> {
    const hint: Record<string, Watermark> = {};
    const marking = entries
      .filter((entry) => term && entry.caughtUp && entry.shared.synced)
      .flatMap(({ shared }) =>
        shared.partitions.map(async (partition, at) => {
          const mark = await partition.watermark(signal);
          if (mark && ledger.isDefinite(resourceName(shared.resource))) hint[shared.definition.scopeKeys[at]!] = mark;
        }),
      );
    await Promise.all(marking);
    term?.end();
    term = undefined;
    for (const entry of entries) {
      entry.caughtUp = false;
      if (entry.leaderOnly) adjust(entry);
    }
    return Object.keys(hint).length > 0 ? hint : undefined;
  }

  async function stop(): Promise<void> {
    stopped.abort();
    running = undefined;
    for (const { shared } of entries) shared.subscribers.close();
    const stopping = entries.map(({ shared, failed }) => (failed ? shared.ended : shared.stop('stopped')));
    await Promise.all([...stopping, ...released]);
  }

  const access = (): Access[] =>
    entries.map(({ shared: { resource, definition } }) => {
      return { resource, verbs: ['list', 'watch'], namespaces: definition.namespaces };
    });

  return {
    informer: informer as Informers['informer'],
    start,
    beginTerm,
    endTerm,
    stop,
    access,
    [Symbol.asyncDispose]: stop,
  };
}
