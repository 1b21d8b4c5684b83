import {
  ApiError,
  ConnectionError,
  ExpiredError,
  InvalidReplyError,
  isOutage,
  ResourceNotServedError,
  type Client,
  type KubeObject,
  type Resource,
  type WatchEvent,
} from '@keelson/client';
import { hasReached, isResourceVersion, resourceName, type Selection } from '@keelson/client/internal';
import { abortable, backoffDelay, linkSignals, pause, type Clock, type LinkedSignal } from '@keelson/lifecycle';
import { defer, toError, type Deferred, type Backoff } from '@keelson/lifecycle/internal';
import type { Listing, DeltaProcessor } from './deltas.js';
import type { Semaphore } from './semaphore.js';

export interface ReflectorOptions {
  readonly client: Client;
  readonly resource: Resource;
  readonly selection: Selection;
  readonly watchDurationMs: number;
  readonly pageSize: number | undefined;
  readonly clock: Clock;
  /** Limits the lists of an informer's namespaces, which all at once could starve each other of the server's seats. */
  readonly lists: Semaphore;
  /** What one namespace has learned of the server holds for the others. */
  readonly server: { canStream: boolean };
  /** Called after each failure, and when a watch has opened again. */
  onChange(): void;
  /** No event is applied, and nothing is listed, until it has resolved. */
  onFirstWatch(): Promise<void>;
}

interface WatchOutcome {
  /** When a watch that the server accepted was asked for. */
  askedAt?: number;
  /** Whether it ended cleanly with no event. */
  empty?: boolean;
}

const BACKOFF: Backoff = { initialMs: 250, maxMs: 10_000, jitter: 0.5 };
/** A CRD that comes late must be in use within five seconds, and its first watch is put off for one. */
const NOT_SERVED_BACKOFF: Backoff = { ...BACKOFF, maxMs: 2_000 };
/** A watch that lasted this long worked, whatever ended it. */
const STEADY_WATCH_MS = 900;
/** This many brief watches in a row, the last with nothing to say, are no accident. */
const MAX_EMPTY_WATCHES = 3;
/** No server is restored and started again within this time. */
const MAX_UNSEEN_MS = 500;
const ON_TIME_MS = 1_500;
const STREAMING_LIST_MS = 600_000;
const STREAMING_SILENCE_MS = 25_000;

/** Keeps a store current by list and watch, through any fault, until it is stopped. */
export class Reflector {
  /** When the list that the store rests on was asked for. Absent until there is one. */
  listedAt: number | undefined;
  failure: Error | undefined;
  /** By the wall clock, since it is only shown. */
  lastContact: number | undefined;
  readonly #deltas: DeltaProcessor;
  readonly #options: ReflectorOptions;
  #step: LinkedSignal | undefined;
  #next: 'list' | 'watch' = 'list';
  /** A promise while `onFirstWatch` runs. */
  #firstWatch: 'not yet' | Promise<void> | 'done' = 'not yet';
  /** Events up to this version are known to add up to no change. */
  #skipped: string | undefined;
  #nextList: Deferred<Error | undefined> | undefined;

  constructor(deltas: DeltaProcessor, options: ReflectorOptions) {
    this.#deltas = deltas;
    this.#options = options;
  }

  /** Whether the store follows a watch, rather than awaiting a list. */
  get following(): boolean {
    return this.#next === 'watch';
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, lists, watchDurationMs } = this.#options;
    let attempt = 0;
    let resumed = false;
    while (!signal.aborted) {
      const step = (this.#step = linkSignals(signal));
      const watch: WatchOutcome = {};
      let error: Error | undefined;
      try {
        resumed &&= this.following;
        if (!this.following) await lists.run(step.signal, () => this.#list(step.signal));
        await this.#watch(step.signal, watch);
      } catch (thrown) {
        error = toError(thrown);
      }
      if (!step.signal.aborted) {
        const lastedMs = clock.now() - (watch.askedAt ?? Infinity);
        const steady = lastedMs >= STEADY_WATCH_MS;
        // Any break can hide a restore of etcd, and a watch from a version in the server's future hears not even a bookmark.
        if (resumed && steady && watch.empty) this.#next = 'list';
        resumed = error !== undefined || Math.abs(lastedMs - watchDurationMs) > ON_TIME_MS;
        attempt = steady ? 0 : attempt + 1;
        if (watch.empty && attempt >= MAX_EMPTY_WATCHES) error = this.#emptyWatchError();
        if (error && needsList(error, watch.askedAt !== undefined)) this.#next = 'list';
        // Versions expire in the ordinary course of things.
        if (error && !(error instanceof ExpiredError && attempt <= 1)) this.#fail(error);
        const delayMs = error || !steady ? retryDelay(error, Math.max(attempt, 1)) : 0;
        // Unless the server itself sent us away, it may be going down, and a long pause would hide that.
        if (delayMs > MAX_UNSEEN_MS && !(error instanceof ApiError)) this.#next = 'list';
        if (delayMs > 0) await pause(delayMs, step.signal, clock);
      }
      step.unlink();
    }
  }

  /** Resolves when the store has been replaced by a list that begins after this call. */
  async relist(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const listed = (this.#nextList ??= defer());
    this.#next = 'list';
    this.#step?.abort();
    const error = await abortable(listed.promise, signal);
    if (error) throw error;
  }

  /** Skips the events up to `version`, which the caller knows to add up to no change. */
  skipTo(version: string): void {
    this.#deltas.store.advance(version);
    this.#skipped = version;
  }

  async #list(signal: AbortSignal): Promise<void> {
    const listedAt = this.#options.clock.now();
    try {
      const { listing, version } = (await this.#stream(signal)) ?? (await this.#page(signal));
      this.#checkVersion(version);
      this.lastContact = Date.now();
      await listing.commit(version, listedAt, () => {
        this.listedAt = listedAt;
        // An interruption means that someone wants a later list.
        this.#next = signal.aborted ? 'list' : 'watch';
        this.#skipped = undefined;
      });
      // Only now, so that state which handlers keep has caught up too.
      if (!signal.aborted) this.#announceList(undefined);
    } catch (error) {
      if (error instanceof ResourceNotServedError) await this.#emptyIfGone(listedAt, signal);
      throw error;
    } finally {
      this.#deltas.store.discard();
    }
  }

  /** A streaming list costs the server least. Resolves with nothing where an ordinary list has to do. */
  async #stream(signal: AbortSignal): Promise<{ listing: Listing; version: string } | undefined> {
    if (!this.#options.server.canStream) return undefined;
    const { client, resource, selection } = this.#options;
    const listing = this.#deltas.beginListing();
    const options = { sendInitialEvents: true, durationMs: STREAMING_LIST_MS, timeoutMs: STREAMING_SILENCE_MS };
    try {
      for await (const event of client.watch(resource, { ...selection, ...options, signal })) {
        if (event.type === 'ADDED') listing.add(event.object);
        // A server that does not know the option sends an ordinary watch, which has no end marker.
        else if (event.type !== 'BOOKMARK') break;
        else if (event.initialEventsEnd) return { listing, version: event.resourceVersion };
      }
      this.#options.server.canStream = false;
    } catch (error) {
      // Silence, or a watch cache that cannot get current, need not keep a list from working.
      const stalled = error instanceof ExpiredError || (error instanceof ConnectionError && error.reason === 'Timeout');
      if (signal.aborted || error instanceof ResourceNotServedError || (isOutage(error) && !stalled)) throw error;
      if (error instanceof ApiError && [400, 422, 500].includes(error.code)) this.#options.server.canStream = false;
    }
    return undefined;
  }

  async #page(signal: AbortSignal, pageSize = this.#options.pageSize): Promise<{ listing: Listing; version: string }> {
    const { client, resource, selection } = this.#options;
    const listing = this.#deltas.beginListing();
    try {
      return { listing, version: await client.listEach(resource, listing.add, { ...selection, pageSize, signal }) };
    } catch (error) {
      // One request cannot expire half-way.
      if (error instanceof ExpiredError && pageSize !== 0) return this.#page(signal, 0);
      throw error;
    }
  }

  /** A CRD takes its objects with it. A 404 may come from a proxy, though, so discovery has to agree. */
  async #emptyIfGone(listedAt: number, signal: AbortSignal): Promise<void> {
    const { client, resource } = this.#options;
    const { store } = this.#deltas;
    if (store.table.objects.size + store.pendingCount === 0 || (await client.serves(resource, { signal }))) return;
    await this.#deltas.beginListing().commit(store.version, listedAt, () => {});
  }

  async #watch(signal: AbortSignal, watch: WatchOutcome): Promise<void> {
    const { client, resource, selection, watchDurationMs, clock, onChange, onFirstWatch } = this.#options;
    const askedAt = clock.now();
    const onOpen = () => {
      watch.askedAt = askedAt;
      this.lastContact = Date.now();
      const hasRecovered = this.failure !== undefined;
      this.failure = undefined;
      if (this.#firstWatch === 'not yet')
        this.#firstWatch = onFirstWatch().then(() => void (this.#firstWatch = 'done'));
      else if (hasRecovered) onChange();
    };
    const resourceVersion = this.#deltas.store.version;
    const options = { ...selection, resourceVersion, durationMs: watchDurationMs, onOpen, signal };
    const apply = (event: WatchEvent<KubeObject>) =>
      this.#firstWatch instanceof Promise ? this.#firstWatch.then(() => this.#apply(event)) : this.#apply(event);
    await client.watchEach(resource, apply, options).finally(() => this.#firstWatch);
    watch.empty = this.#deltas.store.version === resourceVersion;
  }

  #apply(event: WatchEvent<KubeObject>): void {
    const version = event.type === 'BOOKMARK' ? event.resourceVersion : event.object.metadata.resourceVersion;
    this.lastContact = Date.now();
    this.#checkVersion(version);
    if (this.#skipped && hasReached(this.#skipped, version)) return;
    this.#skipped = undefined;
    this.#deltas.apply(event);
  }

  #checkVersion(version: string): void {
    if (isResourceVersion(version)) return;
    const name = resourceName(this.#options.resource);
    throw new InvalidReplyError(
      `cannot cache ${name}: its resource versions have no order, so read it with the client`,
    );
  }

  #emptyWatchError(): Error {
    const name = resourceName(this.#options.resource);
    return new InvalidReplyError(`cannot watch ${name}: each watch ends at once. Does a proxy cut long requests?`);
  }

  #fail(error: Error): void {
    this.failure = error;
    this.#announceList(error);
    this.#options.onChange();
  }

  #announceList(error: Error | undefined): void {
    this.#nextList?.resolve(error);
    this.#nextList = undefined;
  }
}

/** A broken watch is resumed. But a server that was away may be back with an older etcd, which no watch would reveal. */
function needsList(error: Error, opened: boolean): boolean {
  if (error instanceof ConnectionError) return !opened || error.reason === 'Timeout';
  if (error instanceof ApiError && error.code >= 500) return true;
  return error instanceof ExpiredError || error instanceof ResourceNotServedError || error instanceof InvalidReplyError;
}

function retryDelay(error: Error | undefined, attempt: number): number {
  const delayMs = backoffDelay(error instanceof ResourceNotServedError ? NOT_SERVED_BACKOFF : BACKOFF, attempt);
  // Added to what the server asks for, so that lists which were refused together do not come back together.
  return delayMs + Math.min(60_000, (error instanceof ApiError && error.retryAfterMs) || 0);
}
