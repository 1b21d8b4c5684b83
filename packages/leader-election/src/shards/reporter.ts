import type { Lease } from '@keelson/client';
import { onAbort, type Telemetry } from '@keelson/lifecycle';
import { trackComponent, type ComponentReporter, type ComponentState } from '@keelson/lifecycle/internal';
import type { FenceState } from '../fence.js';
import { LeadershipReporter } from '../leadership-reporter.js';
import { holderOf } from '../record.js';
import type { Term } from '../term.js';
import type { Timings } from '../timings.js';
import { GROUP, type GroupRecord, type Layout, type Seat } from './record.js';

interface Sight {
  readonly id: string;
  /** The one that this replica asks for. */
  readonly layout: Layout;
  readonly lease: Lease | undefined;
  readonly record: GroupRecord | undefined;
  readonly due: readonly Seat[];
  readonly error: Error | undefined;
}

const trouble = (reason: string, message: string) => Object.assign(new Error(message), { reason });

/** Tells the status, the metrics and the log who holds what. */
export class GroupReporter {
  readonly #name: string;
  readonly #timings: Timings;
  readonly #telemetry: Telemetry;
  readonly #leadership: LeadershipReporter;
  readonly #election: ComponentReporter;
  readonly #shards: ComponentReporter;
  /** The seats on which this replica has a term, and whether their work has started. */
  readonly #held = new Map<Seat, boolean>();
  #sight: Sight | undefined;
  #fenceFault: Error | undefined;
  #unheld: { readonly shards: readonly number[]; readonly since: number } | undefined;

  constructor(name: string, identity: string, timings: Timings, telemetry: Telemetry) {
    this.#name = name;
    this.#timings = timings;
    this.#telemetry = telemetry;
    this.#leadership = new LeadershipReporter(name, identity, telemetry);
    const details = () => this.#leadership.details();
    this.#election = trackComponent(telemetry, { name: 'leader-election', kind: 'elector', details });
    this.#shards = trackComponent(telemetry, { name: 'shards', kind: 'elector' });
    const unheld = { name: 'keelson_shards_unheld', help: 'Shards that no replica holds.', labels: { name } };
    telemetry.metrics.gauge(unheld, () => this.#unheld?.shards.length ?? 0);
  }

  readonly cannotJoin = (cause: Error): void => {
    const error = new Error(`cannot take part in the group: ${cause.message}`, { cause });
    this.#election.set({ state: 'retrying', error });
  };

  readonly showFence = (state: FenceState): void => {
    this.#fenceFault = state.type === 'not enforced' ? state.error : undefined;
    this.#leadership.showFence(state);
  };

  /** Returns what to call when the seat's work has started. */
  begin(seat: Seat, term: Term): () => void {
    const { log, metrics } = this.#telemetry;
    this.#held.set(seat, seat === 'leader');
    onAbort(term.signal, () => this.#held.delete(seat));
    if (seat === 'leader') this.#leadership.lead(term);
    else {
      const labels = { name: this.#name, shard: String(seat) };
      onAbort(
        term.signal,
        metrics.gauge(
          { name: 'keelson_shard_term', help: 'The term of each shard that this replica holds.', labels },
          () => term.number,
        ),
      );
      log.debug({ shard: seat, term: term.number }, 'holding a shard');
      onAbort(term.signal, () =>
        log[term.reason === 'stopped' ? 'debug' : 'warn'](
          { shard: seat, reason: term.reason },
          (term.signal.reason as Error).message,
        ),
      );
    }
    return () => {
      if (!term.signal.aborted) this.#held.set(seat, true);
      if (this.#sight) this.#shards.set(this.#stateOfShards(this.#sight));
    };
  }

  show(sight: Sight): void {
    const { id, lease, record, error } = (this.#sight = sight);
    const identityOf = (seat: Seat) => {
      const member = record?.seats.get(seat)?.member;
      return member && (record.members.get(member)?.identity ?? member);
    };
    const shards = Array.from({ length: record?.layout.count ?? 0 }, (_, index) => ({
      index,
      holder: identityOf(index),
      term: record!.seats.get(index)!.term,
    }));
    const unheld = shards.flatMap(({ index, holder }) => (holder ? [] : index));
    this.#unheld =
      unheld.length > 0 ? { shards: unheld, since: this.#unheld?.since ?? this.#telemetry.clock.now() } : undefined;
    this.#telemetry.status.shards(shards);
    if (!this.#held.has('leader'))
      this.#leadership.follow(identityOf('leader') ?? (holderOf(lease) === GROUP ? '' : holderOf(lease)));

    const fault = error ?? this.#fenceFault;
    if (error && !record?.members.has(id)) this.cannotJoin(error);
    else
      this.#election.set(
        fault ? { state: 'degraded', error: fault } : { state: this.#held.has('leader') ? 'running' : 'standby' },
      );
    this.#shards.set(this.#stateOfShards(sight));
  }

  stop(): void {
    for (const component of [this.#election, this.#shards]) component.set({ state: 'stopped' });
  }

  #stateOfShards({ id, layout, record, due }: Sight): ComponentState {
    if (!record?.members.has(id)) return { state: 'standby' };
    const error = this.#disagreement(layout, record) ?? this.#vacancy();
    if (error) return { state: 'degraded', error };
    return { state: due.every((seat) => this.#held.get(seat)) ? 'running' : 'starting' };
  }

  #disagreement(own: Layout, { layout, members }: GroupRecord): Error | undefined {
    const asked = [own, ...[...members.values()].flatMap((entry) => (entry && !entry.leaving ? entry : []))];
    if (asked.some(({ key }) => key !== layout.key)) {
      const who = own.key === layout.key ? 'another replica has' : 'this replica has';
      return trouble(
        'ShardKeysDiffer',
        `${who} other shardBy ids than the group, and holds nothing until all have the same`,
      );
    }
    const other = asked.find(({ count }) => count !== layout.count);
    return (
      other &&
      trouble(
        'ShardCountsDiffer',
        `a replica asks for ${other.count} shards, and the group keeps ${layout.count} until all ask for the same`,
      )
    );
  }

  /** Every move leaves a shard free for a moment. */
  #vacancy(): Error | undefined {
    const { shards = [], since = Infinity } = this.#unheld ?? {};
    if (this.#telemetry.clock.now() - since < 2 * this.#timings.retryPeriodMs) return undefined;
    return trouble('ShardsUnheld', `${shards.length} of the shards have no holder, such as shard ${shards[0]}`);
  }
}
