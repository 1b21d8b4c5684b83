import { ResourceNotServedError, type KubeObject, type Resource } from '@keelson/client';
import { hasReached, type Selection } from '@keelson/client/internal';
import { backoffDelay, linkSignals, pause, type Clock } from '@keelson/lifecycle';
import { RETRY_BACKOFF, toError } from '@keelson/lifecycle/internal';
import type { DeltaHost, DeltaProcessor } from './deltas.js';
import { CacheBehindError } from './errors.js';
import type { CatchUp } from './hints.js';
import type { Reflector, ReflectorOptions } from './reflector.js';
import type { UnknownOutcomes } from './unknown-outcomes.js';
import { Tally, type Watermark } from './watermark.js';

interface Host extends Pick<ReflectorOptions, 'client' | 'pageSize' | 'lists'>, Pick<DeltaHost, 'progress'> {
  readonly resource: Resource;
  readonly selection: Selection;
  readonly scopeKey: string;
  readonly deltas: DeltaProcessor;
  readonly reflector: Reflector;
  readonly unknown: UnknownOutcomes;
  readonly clock: Clock;
  /** Aborts when the partition has stopped. */
  readonly left: AbortSignal;
}

/** How long a watch gets to deliver what is known to be on its way, before a list settles the matter. */
const WATCH_PATIENCE_MS = 200;
const POLL_MS = 2;

/** The ways to make sure that a partition's store is not behind the server: by a hint, by a list of metadata, or by a relist. */
export class Consistency {
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Tries until the store holds every write that was committed before the term, or the term has ended. */
  async catchUp(
    term: CatchUp,
    confirm: (signal: AbortSignal) => Promise<void>,
    onResult: (failure?: Error) => void,
  ): Promise<void> {
    const hint = term.hints.get(this.#host.scopeKey);
    const { signal, unlink } = linkSignals(term.signal, this.#host.left);
    for (let attempt = 1; !signal.aborted; attempt++) {
      try {
        const hasListed = this.#host.reflector.listedAt! >= term.since;
        if (!hasListed && !(hint && (await this.#reach(hint, signal)))) await confirm(signal);
        if (!signal.aborted) onResult();
        break;
      } catch (cause) {
        if (signal.aborted) break;
        const failure = new CacheBehindError(`cannot catch up with the last leader: ${toError(cause).message}`, {
          cause,
        });
        onResult(failure);
        await pause(backoffDelay(RETRY_BACKOFF, attempt), signal, this.#host.clock);
      }
    }
    unlink();
  }

  /** Resolves when the store holds every write that was committed before this call. */
  async confirm(signal: AbortSignal): Promise<void> {
    const { client, resource, selection, clock, pageSize, lists, progress } = this.#host;
    const { store } = this.#host.deltas;
    const [askedAt, versionBefore, tally] = [clock.now(), store.version, new Tally()];
    const count = (item: KubeObject) => {
      progress.made = true;
      tally.add(item);
    };
    try {
      const options = { ...selection, metadataOnly: true, managedFields: false, pageSize, signal };
      const list = () => client.listEach(resource, count, options);
      const version = this.#host.reflector.following && (await lists.run(signal, list));
      // A version that went backwards means that etcd was restored.
      const current = version && hasReached(version, versionBefore) && (await this.#reach(tally.at(version), signal));
      if (!current) await this.#host.reflector.relist(signal);
    } catch (error) {
      this.unlessGone(error);
    }
    store.forgetBefore(askedAt);
    this.#host.unknown.dropBefore(askedAt);
  }

  #reach(mark: Watermark, signal: AbortSignal): Promise<boolean> {
    return this.patiently(() => this.hasReached(mark), signal);
  }

  hasReached(mark: Watermark): boolean {
    if (!this.#host.reflector.following) return false;
    if (hasReached(this.#host.deltas.store.version, mark.version)) return true;
    if (!this.#host.deltas.equals(mark)) return false;
    // Objects that came and went in between must not be replayed to a cache that counts as caught up.
    this.#host.reflector.skipTo(mark.version);
    return true;
  }

  async patiently(done: () => boolean, signal: AbortSignal): Promise<boolean> {
    const { clock } = this.#host;
    const deadline = clock.now() + WATCH_PATIENCE_MS;
    while (!done()) {
      if (signal.aborted || clock.now() >= deadline) return false;
      await pause(POLL_MS, signal, clock);
    }
    return true;
  }

  /** An empty store is the truth about a kind that is not served. */
  unlessGone(error: unknown): void {
    if (!(error instanceof ResourceNotServedError) || this.#host.deltas.store.table.objects.size > 0) throw error;
  }
}
