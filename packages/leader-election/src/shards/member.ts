// The protocol of a group. What makes it safe:
//   1. Every write of a member tests and changes its own entry, and its terms last for `renewDeadlineMs` from sending one.
//   2. A seat is freed only by its holder, after its work has ended, or by an eviction.
//   3. An eviction tests an entry that the evictor has seen unchanged for longer than that.
//   4. A take tests that the seat is free, and raises `leaseTransitions`, which numbers the term.
// Everything else, such as who takes what, is only about balance.
import { ApiError } from '@keelson/client';
import { backoffDelay, linkSignals, onAbort, pause, type Clock, type LinkedSignal } from '@keelson/lifecycle';
import { RETRY_BACKOFF, toError } from '@keelson/lifecycle/internal';
import type { LeaseView } from '../lease-view.js';
import { acquired, durationOf, holderOf } from '../record.js';
import type { TermController } from '../term.js';
import type { Timings } from '../timings.js';
import { assign, nextLayout } from './assignment.js';
import {
  formed,
  free,
  GROUP,
  held,
  layoutAnnotations,
  memberKey,
  patchOf,
  readRecord,
  seatKey,
  seatsOf,
} from './record.js';
import type { Change, Entry, GroupRecord, Layout, Seat } from './record.js';

/** How a seat's work has ended. */
export interface Ending {
  /** For the next holder. */
  readonly hint?: unknown;
  /** It could not be started, so others should get to try. */
  readonly failed?: boolean;
  /** Its term is over, but some of it runs on. This member avoids the seat until then. */
  readonly stuck?: Promise<unknown>;
}

export interface MemberHost {
  /** Unique to this process, and fit for the name of an annotation. */
  readonly id: string;
  readonly identity: string;
  readonly layout: Layout;
  readonly maxShards: number | undefined;
  /** How long a member that is leaving works on, while those who will take its shards load them. */
  readonly lingerMs: number;
  readonly timings: Timings;
  readonly clock: Clock;
  /** The first term of a new group, which is at least `next`. */
  qualify(next: number): Promise<number>;
  /** These shards are held or about to be, and no others. The host calls `wake` when it has loaded one. */
  load(count: number, shards: readonly number[]): void;
  isLoaded(shard: number): boolean;
  createTerm(seat: Seat, number: number, count: number): TermController;
  /** Does the seat's work until `ending` aborts, and resolves when it has ended, and the term too. It never rejects. */
  work(seat: Seat, controller: TermController, ending: AbortSignal, hint: unknown): Promise<Ending>;
  /** After each look at the record. `due` is what this member should hold. */
  onProgress(record: GroupRecord | undefined, due: readonly Seat[], error?: Error): void;
}

interface Tenancy {
  readonly controller: TermController;
  readonly ending: LinkedSignal;
  ended?: Ending;
}

/** A write, and what to do if it is stored. */
interface Step extends Change {
  onStored?(sentAt: number): void;
}

/** All annotations of an object may take 256 KiB. */
const HINT_BYTES = { leader: 32 * 1024, shards: 96 * 1024 };
const QUIET_RACES = 5;
/** Seats whose work ends together are freed by one write, and so taken by one. */
const GATHER_MS = 5;

export class Member {
  readonly #view: LeaseView;
  readonly #host: MemberHost;
  readonly #tenancies = new Map<Seat, Tenancy>();
  /** Until when, and how many times in a row it has failed. */
  readonly #avoided = new Map<Seat, { until: number; readonly failures: number }>();
  /** Each other member's entry, and since when it has been that. */
  #heard = new Map<string, { readonly text: string | undefined; readonly since: number }>();
  #beat = 0;
  #beatAt = -Infinity;
  #hasJustBeaten = false;
  #joinedAt = -Infinity;
  #leavingSince: number | undefined;
  #waiting: LinkedSignal | undefined;

  constructor(view: LeaseView, host: MemberHost) {
    this.#view = view;
    this.#host = host;
    view.onChange = this.wake;
  }

  readonly wake = (): void => this.#waiting?.abort();

  /** Takes part until `leave` aborts and its seats have been handed on. With `abandon`, they are left to run out. */
  async run(leave: AbortSignal, abandon: AbortSignal): Promise<void> {
    const { clock, timings, onProgress } = this.#host;
    const view = this.#view;
    const unlistens = [
      onAbort(leave, () => {
        this.#leavingSince = clock.now();
        this.wake();
      }),
      onAbort(abandon, () => this.#endAll('stopped', 'this replica has run out of time to stop')),
    ];
    for (let failures = 0, mustRead = true; !abandon.aborted;) {
      const before = view.lease;
      try {
        if (mustRead) await view.read(abandon);
        const waiting = (this.#waiting = linkSignals(abandon));
        const next = await this.#step(abandon);
        failures = 0;
        if (next !== 'left' && next !== 'wrote') await pause(next.waitMs, waiting.signal, clock);
        waiting.unlink();
        if (next === 'left') break;
        mustRead = next !== 'wrote' && !view.watching;
      } catch (thrown) {
        this.#waiting?.unlink();
        // A test that fails only means that the record has moved on. It proves no loss: a newer record tells.
        const isRace = thrown instanceof ApiError && [404, 409, 422].includes(thrown.code) && failures < QUIET_RACES;
        failures++;
        mustRead = !isRace || view.lease === before;
        if (isRace || abandon.aborted) continue;
        for (const { controller } of this.#tenancies.values()) controller.trouble = toError(thrown);
        onProgress(readRecord(view.lease), [], toError(thrown));
        if (this.#leavingSince !== undefined && !this.#isWorking() && failures > 1) break;
        await pause(timings.retryPeriodMs / 4, abandon, clock);
      }
    }
    for (const unlisten of unlistens) unlisten();
  }

  /** Looks at the record, and makes one write at most. */
  async #step(signal: AbortSignal): Promise<'left' | 'wrote' | { readonly waitMs: number }> {
    const { id, timings, clock } = this.#host;
    const record = readRecord(this.#view.lease);
    const wait = { waitMs: timings.retryPeriodMs / (this.#view.watching ? 4 : 1) };
    if (!record?.members.has(id)) {
      const lease = this.#view.lease;
      this.#endAll(
        lease ? 'usurped' : 'deleted',
        !lease
          ? 'the Lease was deleted'
          : record
            ? 'this replica was evicted'
            : `the Lease went to "${holderOf(lease)}"`,
      );
      this.#host.load(this.#host.layout.count, []);
      this.#host.onProgress(record, []);
      if (this.#leavingSince !== undefined) return 'left';
      if (!record && this.#view.expiresAt > clock.now()) return wait;
      await (record ? this.#send(record, this.#joining(record), signal) : this.#form(signal));
      this.#joinedAt = clock.now();
      return 'wrote';
    }

    const targets = assign(record);
    const due = [...targets].flatMap(([seat, target]) => (target === id ? seat : []));
    this.#follow(record, targets, due);
    const beat = this.#releasing(record, due);
    const change =
      this.#evicting(record) ?? this.#taking(record, due) ?? this.#reshaping(record) ?? this.#leaving(record);
    // On a slow server the next beat is due as soon as the last is answered, so beats and changes take turns.
    const step = this.#hasJustBeaten ? (change ?? beat) : (beat ?? change);
    this.#hasJustBeaten = false;
    if (!step) return { waitMs: Math.min(wait.waitMs, this.#beatAt + timings.retryPeriodMs - clock.now()) };
    await this.#send(
      record,
      { ...step, set: { [memberKey(id)]: JSON.stringify(this.#nextEntry(record, due)), ...step.set } },
      signal,
    );
    this.#hasJustBeaten = step === beat;
    return 'wrote';
  }

  async #send(record: GroupRecord, step: Step, signal: AbortSignal): Promise<void> {
    const sentAt = this.#host.clock.now();
    await this.#view.patch(patchOf(record, step), signal);
    this.#beatAt = sentAt;
    for (const { controller } of this.#tenancies.values()) {
      controller.extend(sentAt + this.#host.timings.renewDeadlineMs);
      controller.trouble = undefined;
    }
    step.onStored?.(sentAt);
  }

  async #form(signal: AbortSignal): Promise<void> {
    const { id, timings, qualify } = this.#host;
    const { lease, key, highestTerm } = this.#view;
    const bid = acquired(lease, key, GROUP, await qualify(highestTerm + 1), timings.leaseDurationMs);
    if (this.#view.lease === lease) await this.#view.write(formed(bid, id, this.#nextEntry(undefined, [])), signal);
  }

  #joining({ lease }: GroupRecord): Step {
    const { id, timings } = this.#host;
    // An unsharded replica must wait for the most patient member.
    const leaseDurationSeconds = Math.ceil(Math.max(timings.leaseDurationMs, durationOf(lease, timings)) / 1_000);
    const set = { [memberKey(id)]: JSON.stringify(this.#nextEntry(undefined, [])) };
    return { set, transitions: this.#view.highestTerm + 1, spec: { leaseDurationSeconds } };
  }

  /** Tells the host what to load, and the work of each seat that is to move when to end. */
  #follow(record: GroupRecord, targets: ReadonlyMap<Seat, string>, due: readonly Seat[]): void {
    const { id, lingerMs, clock } = this.#host;
    const hasWaitedEnough = clock.now() - (this.#leavingSince ?? Infinity) > lingerMs;
    for (const [seat, { controller, ending, ended }] of this.#tenancies) {
      const [{ member, term } = {}, target] = [record.seats.get(seat), targets.get(seat)];
      if (member !== id || term !== controller.term.number) {
        controller.end('usurped', 'the record no longer gives it to this replica');
        if (ended) this.#tenancies.delete(seat);
      }
      const isAwaited = !target || seat === 'leader' || record.members.get(target)?.ready?.includes(seat);
      if (target !== id && (isAwaited || hasWaitedEnough)) ending.abort();
    }
    const shards = new Set([...due, ...this.#tenancies.keys()].filter((seat) => seat !== 'leader'));
    this.#host.load(record.layout.count, this.#hasSettledIn() ? [...shards] : []);
    this.#host.onProgress(record, due);
  }

  /** Frees the seats that are in this member's name and have no work, or else only beats. No other member's write fails it. */
  #releasing(record: GroupRecord, due: readonly Seat[]): Step | undefined {
    const { id, timings, clock } = this.#host;
    const idle = [...record.seats].filter(
      ([seat, { member }]) => member === id && (this.#tenancies.get(seat)?.ended ?? !this.#tenancies.has(seat)),
    );
    const isNews =
      JSON.stringify({ ...record.members.get(id), beat: 0 }) !==
      JSON.stringify({ ...this.#entry(record, due), beat: 0 });
    if (idle.length === 0 && !isNews && clock.now() < this.#beatAt + timings.retryPeriodMs) return undefined;
    const freed = (seat: Seat) => {
      const text = free(this.#tenancies.get(seat)?.ended?.hint);
      return text.length <= (seat === 'leader' ? HINT_BYTES.leader : HINT_BYTES.shards / record.layout.count)
        ? text
        : free();
    };
    return { set: Object.fromEntries(idle.map(([seat]) => [seatKey(seat), freed(seat)])) };
  }

  /** A holder whose entry someone has deleted is waited out like one that is silent. */
  #evicting({ lease, members, seats }: GroupRecord): Step | undefined {
    const { id, timings, clock } = this.#host;
    const others = new Set([...members.keys(), ...[...seats.values()].flatMap(({ member }) => member ?? [])]);
    others.delete(id);
    this.#heard = new Map(
      [...others].map((other) => {
        const [last, text] = [this.#heard.get(other), lease.metadata.annotations![memberKey(other)]];
        return [other, last && last.text === text ? last : { text, since: clock.now() }];
      }),
    );
    const isSilent = (other: string) =>
      clock.now() - this.#heard.get(other)!.since > (members.get(other)?.durationMs ?? durationOf(lease, timings));
    const silent = [...others].find(isSilent);
    if (!silent) return undefined;
    const freed = [...seats].flatMap(([seat, { member }]) =>
      member === silent ? [[seatKey(seat), free()] as const] : [],
    );
    return { set: { ...(members.has(silent) && { [memberKey(silent)]: undefined }), ...Object.fromEntries(freed) } };
  }

  #taking({ seats, layout }: GroupRecord, due: readonly Seat[]): Step | undefined {
    const { id, timings, isLoaded, createTerm } = this.#host;
    const isReady = (seat: Seat) =>
      !seats.get(seat)!.member &&
      !this.#tenancies.has(seat) &&
      !this.#avoids(seat) &&
      (seat === 'leader' || isLoaded(seat));
    const first = this.#view.highestTerm + 1;
    const taken = this.#hasSettledIn() && this.#leavingSince === undefined ? due.filter(isReady) : [];
    if (taken.length === 0) return undefined;
    return {
      set: Object.fromEntries(taken.map((seat, at) => [seatKey(seat), held(first + at, id)])),
      transitions: first + taken.length - 1,
      onStored: (sentAt) =>
        taken.forEach((seat, at) => {
          const controller = createTerm(seat, first + at, layout.count);
          controller.extend(sentAt + timings.renewDeadlineMs);
          controller.checkDeadline();
          void this.#work(seat, controller, seats.get(seat)!.hint);
        }),
    };
  }

  async #work(seat: Seat, controller: TermController, hint: unknown): Promise<void> {
    const { clock, timings } = this.#host;
    const tenancy: Tenancy = { controller, ending: linkSignals(controller.term.signal) };
    this.#tenancies.set(seat, tenancy);
    const ended = await this.#host.work(seat, controller, tenancy.ending.signal, hint);
    const failures = ended.failed ? (this.#avoided.get(seat)?.failures ?? 0) + 1 : 0;
    const restMs = failures && timings.retryPeriodMs + backoffDelay(RETRY_BACKOFF, failures);
    const avoided = { failures, until: ended.stuck ? Infinity : clock.now() + restMs };
    this.#avoided.set(seat, avoided);
    void ended.stuck?.then(() => (avoided.until = 0));
    tenancy.ended = ended;
    clock.setTimer(GATHER_MS, this.wake);
  }

  /** A key's shard depends on the layout, so that changes only while nothing is held. */
  #reshaping(record: GroupRecord): Step | undefined {
    const layout = nextLayout(record);
    if (!layout || [...record.seats.values()].some(({ member }) => member)) return undefined;
    const dropped = Object.fromEntries(seatsOf(record.layout).map((seat) => [seatKey(seat), undefined]));
    return { set: { ...dropped, ...layoutAnnotations(layout) }, transitions: this.#view.highestTerm + 1 };
  }

  /** Only the last member releases the Lease. */
  #leaving({ members, seats }: GroupRecord): Step | undefined {
    if (this.#leavingSince === undefined || this.#tenancies.size > 0) return undefined;
    const isLast = members.size === 1 && [...seats.values()].every(({ member }) => !member);
    const spec = isLast ? { holderIdentity: '', leaseDurationSeconds: 1 } : undefined;
    return { set: { [memberKey(this.#host.id)]: undefined }, transitions: this.#view.highestTerm + 1, spec };
  }

  #entry(record: GroupRecord | undefined, due: readonly Seat[]): Entry {
    const { id, identity, layout, maxShards: max, timings, isLoaded } = this.#host;
    const isAwaited = (seat: Seat): seat is number =>
      seat !== 'leader' && (record?.seats.get(seat)?.member ?? id) !== id && isLoaded(seat);
    const [ready, avoids] = [due.filter(isAwaited), [...this.#avoided.keys()].filter((seat) => this.#avoids(seat))];
    return {
      ...{ identity, beat: this.#beat, durationMs: timings.leaseDurationMs, count: layout.count, key: layout.key, max },
      ...(this.#leavingSince !== undefined && { leaving: true }),
      ...(ready.length > 0 && { ready }),
      ...(avoids.length > 0 && { avoids }),
    };
  }

  #nextEntry(record: GroupRecord | undefined, due: readonly Seat[]): Entry {
    this.#beat++;
    return this.#entry(record, due);
  }

  #avoids(seat: Seat): boolean {
    return this.#host.clock.now() < (this.#avoided.get(seat)?.until ?? 0);
  }

  /** Replicas that start together would otherwise each take shards only to hand them on. */
  #hasSettledIn(): boolean {
    return this.#host.clock.now() - this.#joinedAt >= this.#host.timings.retryPeriodMs / 2;
  }

  #isWorking(): boolean {
    return [...this.#tenancies.values()].some(({ ended }) => !ended);
  }

  #endAll(...cause: Parameters<TermController['end']>): void {
    for (const { controller } of this.#tenancies.values()) controller.end(...cause);
  }
}
