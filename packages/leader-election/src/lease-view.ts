import { ExpiredError, ForbiddenError, Lease, type Client, type Draft, type ObjectKey } from '@keelson/client';
import { hasReached, type JsonPatch } from '@keelson/client/internal';
import { abortable, pause, type Telemetry } from '@keelson/lifecycle';
import { defer } from '@keelson/lifecycle/internal';
import { durationOf, holderOf, transitionsOf } from './record.js';
import type { Timings } from './timings.js';

/** A right that is missing is seldom granted soon, and each refusal lands in the audit log. */
const FORBIDDEN_PAUSE_MS = 60_000;

/** What one campaign leaves to the next. */
export interface LeaseMemory {
  readonly highestTerm: number;
  /** Whether the Lease was there when it was last heard of. */
  readonly existed: boolean;
}

/** The latest that this replica has heard of the Lease, from replies and from a watch, and when it heard it. */
export class LeaseView {
  readonly key: Required<ObjectKey>;
  lease: Lease | undefined;
  /** When its holder's time is up, by the local monotonic clock. The Lease's own timestamps are never trusted. */
  expiresAt = -Infinity;
  /** Outlives a deleted Lease, so that term numbers go on rising. */
  highestTerm: number;
  watching = false;
  onChange = () => {};
  readonly #client: Client;
  readonly #timings: Timings;
  readonly #telemetry: Telemetry;
  readonly #seen = defer();
  #existed: boolean;
  #version = '0';
  #events = 0;

  constructor(client: Client, key: Required<ObjectKey>, memory: LeaseMemory, timings: Timings, telemetry: Telemetry) {
    this.key = key;
    this.highestTerm = memory.highestTerm;
    this.#existed = memory.existed;
    this.#client = client;
    this.#timings = timings;
    this.#telemetry = telemetry;
  }

  get memory(): LeaseMemory {
    return { highestTerm: this.highestTerm, existed: this.#existed };
  }

  get timeoutMs(): number {
    return this.#timings.requestTimeoutMs;
  }

  read(signal: AbortSignal): Promise<Lease | undefined> {
    return this.#ask((timeoutMs) => this.#client.find(Lease, this.key, { signal, timeoutMs }));
  }

  /** Conditional on the version that the draft was made from; one without a version is a create. */
  write(draft: Draft<Lease>, signal: AbortSignal): Promise<Lease> {
    const verb = draft.metadata?.resourceVersion ? 'update' : 'create';
    return this.#ask((timeoutMs) => this.#client[verb](Lease, draft, { signal, timeoutMs }));
  }

  patch(operations: JsonPatch, signal: AbortSignal): Promise<Lease> {
    return this.#ask((timeoutMs) =>
      this.#client.patch(Lease, this.key, operations, { signal, timeoutMs, managedFields: false }),
    );
  }

  /** Only ever makes things faster: without it, a standby polls and a leader learns from its renewals. */
  async watch(signal: AbortSignal): Promise<void> {
    const { log, clock } = this.#telemetry;
    const { namespace, name } = this.key;
    const options = { namespace, fieldSelector: `metadata.name=${name}`, signal };
    const onOpen = () => (this.watching = true);
    // From a known version, since on an older etcd the server fails a watch that has none.
    await abortable(this.#seen.promise, signal).catch(() => {});
    let warned = false;
    while (!signal.aborted) {
      let nextAt = clock.now() + this.#timings.retryPeriodMs;
      try {
        for await (const event of this.#client.watch(Lease, { ...options, resourceVersion: this.#version, onOpen })) {
          if (event.type === 'BOOKMARK' || hasReached(this.#version, event.object.metadata.resourceVersion)) continue;
          this.#events++;
          this.#accept(event.type === 'DELETED' ? undefined : event.object, event.object.metadata.resourceVersion);
        }
      } catch (err) {
        // Only a Lease that nobody renews has a version that old, and it is about to be taken.
        const expected = signal.aborted || err instanceof ExpiredError;
        if (!expected && !warned) log.warn({ err }, 'cannot watch the Lease, so polling it');
        warned ||= !expected;
        if (err instanceof ForbiddenError) nextAt += FORBIDDEN_PAUSE_MS;
      }
      this.watching = false;
      this.onChange();
      await pause(nextAt - clock.now(), signal, clock);
    }
  }

  /** A reply is the truth, even one with a lower version after a restore, unless the watch has overtaken it. */
  async #ask<T extends Lease | undefined>(request: (timeoutMs: number) => Promise<T>): Promise<T> {
    const events = this.#events;
    const lease = await request(this.timeoutMs);
    const version = lease?.metadata.resourceVersion ?? this.#version;
    if (events === this.#events || !hasReached(this.#version, version)) this.#accept(lease, version);
    return lease;
  }

  #accept(lease: Lease | undefined, version: string): void {
    // A Lease that vanishes is waited out in full: its holder may have just renewed it, and not have noticed yet.
    const record = lease ?? this.lease;
    if (record && JSON.stringify(lease?.spec) !== JSON.stringify(this.lease?.spec)) {
      this.expiresAt = holderOf(record) ? this.#telemetry.clock.now() + durationOf(record, this.#timings) : -Infinity;
      this.highestTerm = Math.max(this.highestTerm, transitionsOf(record));
    }
    // So is one that went while this replica was cut off, since anyone may have held it by then.
    if (!record && this.#existed) this.expiresAt = this.#telemetry.clock.now() + this.#timings.leaseDurationMs;
    this.#existed = lease !== undefined;
    if (lease) this.#seen.resolve();
    this.lease = lease;
    this.#version = version;
    this.onChange();
  }
}
