import { AsyncResource } from 'node:async_hooks';
import type { ControllerView } from '@keelson/cache/internal';
import type { Client, Frozen, KubeObject } from '@keelson/client';
import type { Clock, Logger } from '@keelson/lifecycle';
import { abortError, createLogLimit, toError } from '@keelson/lifecycle/internal';
import { digest } from '../apply/child.js';
import { isStaleVersion } from '../failures.js';
import { heldId, type Holds } from './holds.js';

interface Host {
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly shard: { readonly index: number; readonly count: number } | undefined;
}

/**
 * Lets go of held objects, for one run of a controller. That is no part of a pass, since it must come after the owner's
 * finalizer has gone, when a crash would leave no pass to try again.
 */
export class HoldReleaser {
  readonly #holds: Holds;
  readonly #host: Host;
  readonly #stopped = new AbortController();
  readonly #client: Client;
  readonly #logLimit: ReturnType<typeof createLogLimit>;
  readonly #due = new Set<string>();
  /** Those that failed, and those whose deletion waits for an owner whose end this run may not hear of. */
  readonly #later = new Set<string>();
  #working: Promise<void> | undefined;

  constructor(holds: Holds, host: Host) {
    this.#holds = holds;
    this.#host = host;
    this.#client = host.client.derive({ signal: this.#stopped.signal });
    this.#logLimit = createLogLimit(host.clock);
  }

  get isBusy(): boolean {
    return this.#working !== undefined;
  }

  /** It runs in the async context of the controller's start, and not in that of a pass. */
  readonly consider = AsyncResource.bind((ids: Iterable<string>): void => {
    for (const id of ids) this.#due.add(id);
    if (this.#due.size > 0) this.#working ??= this.#work();
  });

  /** With shards, each held object is looked after by one of them. */
  hear(view: ControllerView, { metadata }: Frozen<KubeObject>): void {
    if (!metadata.finalizers?.includes(this.#holds.finalizer)) return;
    const { index = 0, count = 1 } = this.#host.shard ?? {};
    const id = heldId(view, metadata);
    if (parseInt(digest(id).slice(0, 8), 16) % count === index) this.consider([id]);
  }

  sweep(): void {
    this.consider(this.#later);
  }

  async stop(): Promise<void> {
    this.#stopped.abort(abortError('the controller is stopping'));
    await this.#working;
  }

  async #work(): Promise<void> {
    for (const id of this.#due) {
      this.#due.delete(id);
      const isUnfinished = await this.#holds.release(id, this.#client).catch((err: unknown) => {
        const fields = !this.#stopped.signal.aborted && !isStaleVersion(toError(err)) && this.#logLimit();
        if (fields) this.#host.log.error({ ...fields, err, held: id }, 'could not release a held object');
        return true;
      });
      if (isUnfinished) this.#later.add(id);
      else this.#later.delete(id);
    }
    this.#working = undefined;
  }
}
