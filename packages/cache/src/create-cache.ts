import type { Access, Client, Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import { linkSignals, onAbort, type FailurePolicy, type Scope, type Telemetry, type Verdict } from '@keelson/lifecycle';
import { checkOptions, option, resolveTelemetry, standaloneScope, startTogether } from '@keelson/lifecycle/internal';
import type { Cache, Informers, Inheritance } from './cache.js';
import { define, isSameDefinition, type DeclaredOptions, type Definition } from './definition.js';
import { Entry } from './entry.js';
import { composeHint, readHint } from './hints.js';
import type { Informer } from './informer.js';
import { SharedInformer, type CatchUp } from './shared-informer.js';
import { StrictReads } from './strict-reads.js';
import type { User } from './users.js';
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
  const strict = new StrictReads();
  const released = new Set<Promise<void>>();
  const stopped = linkSignals();
  let entries: Entry[] = [];
  let running: Scope | undefined;
  let term: (CatchUp & { end(): void }) | undefined;
  // From now, since a write that is sent before the start can land after the first list.
  onAbort(stopped.signal, client.observeWrites(ledger.observe));

  function create(definition: Definition): Entry {
    const plain = `informer:${resourceName(definition.resource)}`;
    let name = plain;
    for (let count = 2; entries.some(({ shared }) => shared.name === name); count++) name = `${plain}:${count}`;
    const entry = new Entry(new SharedInformer(name, definition, settings), strict);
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
    const { signal, usedBy: component, runOn } = given;
    const existing = entries.find(({ shared }) => isSameDefinition(shared.definition, definition));
    const entry = existing ?? create(definition);
    if (given.critical) entry.shared.makeCritical();
    entry.shared.intake.keepFieldsOf(given.fieldManagers ?? []);

    const isLookUp = running && existing && !component;
    const policy = given.onFailure ?? (isLookUp ? undefined : onFailure);
    const user: User & { lasting: boolean } = { component, policy, leaderOnly: runOn === 'leader', lasting: !signal };
    // Looking an informer up again, on each reconcile say, is no new use.
    const isRepeat = entry.users.some(
      (other: Partial<typeof user>) =>
        other.lasting &&
        other.component === component &&
        other.policy === policy &&
        other.leaderOnly === user.leaderOnly,
    );
    if (isRepeat && !entry.failed) return entry.view;

    if (!isRepeat) entry.users = [...entry.users, user];
    entry.failed = false;
    adjust(entry);
    if (signal && !isRepeat) {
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
    const starting = linkSignals(scope.signal, stopped.signal);
    await startTogether({ ...scope, signal: starting.signal }, telemetry, (gathering) => {
      running = scope;
      for (const entry of entries) if (entry.leaderOnly) adjust(entry);
      return entries.filter((entry) => !entry.leaderOnly).map((entry) => entry.launch(gathering));
    }).finally(starting.unlink);
  }

  async function beginTerm({ wonAt = -Infinity, hint }: Inheritance, scope = standaloneScope('the term')) {
    if (!running || term) throw new Error('a term needs a running cache, and the last one to have ended');
    const { signal, abort } = linkSignals(stopped.signal);
    const current = (term = { since: wonAt, hints: readHint(hint), signal, end: abort });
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
    const caughtUp = entries
      .filter((entry) => term && entry.caughtUp && entry.shared.synced)
      .map(({ shared }) => shared);
    const hint = await composeHint(caughtUp, ledger, signal);
    // Not at the next `beginTerm`: a term has already written by then.
    ledger.forget();
    term?.end();
    term = undefined;
    for (const entry of entries) {
      entry.caughtUp = false;
      if (entry.leaderOnly) adjust(entry);
    }
    return hint;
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
    readStrictly: (build) => strict.run(build),
    endTerm,
    stop,
    access,
    [Symbol.asyncDispose]: stop,
  };
}
