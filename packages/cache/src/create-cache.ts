import type { Client, Namespaces } from '@keelson/client';
import { namespacesOption } from '@keelson/client/internal';
import { linkSignals, type FailurePolicy, type Scope, type Telemetry } from '@keelson/lifecycle';
import {
  checkOptions,
  option,
  resolveTelemetry,
  standaloneScope,
  startTogether,
  type Verdict,
} from '@keelson/lifecycle/internal';
import type { Cache, Informers, Inheritance, Staleness } from './cache.js';
import { readHint, type CatchUp } from './hints.js';
import { InformerRegistry } from './registry.js';
import { ShardTerms } from './shard-terms.js';
import { Sharding, type ShardCatchUp } from './sharding.js';
import { StrictReads } from './strict-reads.js';

export interface CacheOptions {
  /** Writes through this client, and through those derived from it, show in reads at once. */
  readonly client: Client;
  /** For the informers of namespaced kinds that name none. @defaultValue 'all' */
  readonly namespaces?: Namespaces;
  /** What happens if an informer that has no policy of its own cannot sync. @defaultValue 'fail' */
  readonly onFailure?: FailurePolicy;
  /** How long a `'fail'` informer keeps trying. @defaultValue 120_000 */
  readonly syncTimeoutMs?: number;
  /** How long each watch request lasts. A dead connection is noticed within 5 s more. @defaultValue 20_000 */
  readonly watchDurationMs?: number;
  /** Objects per request, where the server cannot stream a list. @defaultValue 2_000 */
  readonly pageSize?: number;
  readonly telemetry?: Partial<Telemetry>;
}

/** A cache that can also hold the informers of other clusters, which start, catch up and stop with it. */
export interface MultiClusterCache extends Cache {
  readonly sharding: Sharding;
  readonly shards: ShardTerms;
  readStrictly<T>(build: () => T, staleness?: Staleness, shard?: ShardCatchUp): Promise<Awaited<T>>;
  addCluster(
    name: string,
    options: Pick<CacheOptions, 'client' | 'namespaces'> & { readonly telemetry: Telemetry },
  ): Informers & { remove(): Promise<void> };
}

/** How long a start or a term waits for another cluster that does not answer. */
const OTHER_CLUSTER_PATIENCE_MS = 2_000;

/** Starts nothing until `start`. */
export const createCache: (options: CacheOptions) => Cache = (options) => createMultiClusterCache(options);

export function createMultiClusterCache(options: CacheOptions, { sharded = false } = {}): MultiClusterCache {
  checkOptions('createCache', options, {
    client: option.required(option.object),
    namespaces: namespacesOption,
    onFailure: option.policy,
    syncTimeoutMs: option.duration,
    watchDurationMs: option.duration,
    pageSize: option.count,
    telemetry: option.object,
  });
  const { client, namespaces, onFailure, syncTimeoutMs = 120_000, watchDurationMs = 20_000, pageSize } = options;
  const telemetry = resolveTelemetry(options.telemetry);
  const strict = new StrictReads();
  const stopped = new AbortController();
  let running: Scope | undefined;
  /** Hints are about the cluster of the Lease. Another one's name may mean something else to the next leader. */
  let term: { readonly own: CatchUp; readonly others: CatchUp; end(): void } | undefined;

  const sharding = new Sharding(sharded);
  const settings = { syncTimeoutMs, watchDurationMs, pageSize, strict, sharding };
  const own = new InformerRegistry({
    ...settings,
    client,
    namespaces,
    onFailure,
    telemetry,
    prefix: '',
    term: () => term?.own,
  });
  const registries = new Set([own]);

  const addCluster: MultiClusterCache['addCluster'] = (name, { client, namespaces, telemetry }) => {
    const registry = new InformerRegistry({
      ...settings,
      client,
      namespaces,
      telemetry,
      prefix: `${name}/`,
      term: () => term?.others,
      onFailure: 'retry',
      patienceMs: OTHER_CLUSTER_PATIENCE_MS,
    });
    registries.add(registry);
    if (running) registry.start(running, running);
    return {
      informer: registry.informer as Informers['informer'],
      remove: () => registry.stop({ leaving: true }).finally(() => registries.delete(registry)),
    };
  };

  async function start(scope = standaloneScope('the cache')): Promise<void> {
    if (running || stopped.signal.aborted) throw new Error('a cache can be started only once');
    // Objects are placed from here on.
    void sharding.keyId;
    const starting = linkSignals(scope.signal, stopped.signal);
    await startTogether({ ...scope, signal: starting.signal }, telemetry, (gathering) => {
      running = scope;
      return [...registries].flatMap((registry) => registry.start(scope, gathering));
    }).finally(starting.unlink);
  }

  async function beginTerm({ wonAt = -Infinity, hint }: Inheritance, scope = standaloneScope('the term')) {
    if (!running || term) throw new Error('a term needs a running cache, and the last one to have ended');
    const { signal, abort } = linkSignals(stopped.signal);
    const others = { since: wonAt, hints: new Map(), signal };
    term = { own: { ...others, hints: readHint(hint) }, others, end: abort };
    let overdue: Verdict | undefined;
    await startTogether(scope, telemetry, (gathering) =>
      [...registries].flatMap((registry) => registry.beginTerm(gathering, signal, (verdict) => (overdue ??= verdict))),
    );
    return overdue;
  }

  async function endTerm(signal = stopped.signal): Promise<unknown> {
    const hint = term && (await own.hint(signal));
    term?.end();
    term = undefined;
    for (const registry of registries) registry.endTerm();
    return hint;
  }

  async function stop(): Promise<void> {
    stopped.abort();
    running = undefined;
    await Promise.all([...registries].map((registry) => registry.stop({ leaving: false })));
  }

  return {
    informer: own.informer as Informers['informer'],
    addCluster,
    start,
    beginTerm,
    readStrictly: (build, outdated, shard?: ShardCatchUp) => strict.run(build, outdated, shard),
    sharding,
    shards: new ShardTerms(sharding, own, telemetry.clock),
    endTerm,
    lagging: async (signal) => (await Promise.all([...registries].map((each) => each.lagging(signal)))).flat(),
    stop,
    access: () => own.access(),
    [Symbol.asyncDispose]: stop,
  };
}
