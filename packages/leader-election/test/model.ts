// The real members and the real unsharded elector, on a manual clock, against a Lease that is kept in memory.
import { AlreadyExistsError, ApiError, ConflictError, NotFoundError } from '@keelson/client';
import { createManualClock, linkSignals, onAbort, pause, whenAborted } from '@keelson/lifecycle';
import { resolveTelemetry } from '@keelson/lifecycle/internal';
import jsonPatch from 'fast-json-patch';
import { vi } from 'vitest';
import { acquire } from '../src/acquire.js';
import { keepRenewing } from '../src/hold.js';
import { LeaseView } from '../src/lease-view.js';
import { release } from '../src/release.js';
import { Member } from '../src/shards/member.js';
import { readRecord } from '../src/shards/record.js';
import { TermController } from '../src/term.js';
import { resolveTimings } from '../src/timings.js';

const KEY = { namespace: 'a', name: 'a' };
const TIMINGS = resolveTimings({ leaseDurationMs: 3_000, renewDeadlineMs: 2_000, retryPeriodMs: 800 });

function randomFrom(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    return (((mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed) >>> 0) / 2 ** 32;
  };
}

/** Whether two terms could write for one key. An unsharded term has every key, and the leader's work too. */
function overlap(a, b) {
  if (a.seat === 'all' || b.seat === 'all') return true;
  if (a.seat === 'leader' || b.seat === 'leader') return a.seat === b.seat;
  return a.key !== b.key || ((a.seat + 1) * b.count > b.seat * a.count && (b.seat + 1) * a.count > a.seat * b.count);
}

/** `flaw` breaks the members' settings, to show that the checks can fail. */
export function createModel(seed, flaw = {}) {
  const random = randomFrom(seed);
  // The electors' jitter too, so that a seed is one run.
  vi.spyOn(Math, 'random').mockImplementation(randomFrom(~seed)).mockClear();
  const clock = createManualClock();
  const sleep = (ms) => new Promise((resolve) => clock.setTimer(ms, resolve));
  const [watchers, replicas, terms, violations] = [new Set(), new Set(), [], []];
  const faults = { rate: 0, slowMs: 0, loadMs: 200, maxDrainMs: 200 };
  let lease;
  let version = 0;
  let made = 0;

  const refusal = (Kind, code) => new Kind('refused', { code });
  function store(next) {
    lease = structuredClone({ ...next, metadata: { ...next.metadata, uid: 'u', resourceVersion: String(++version) } });
    for (const watcher of watchers) watcher(lease);
    return lease;
  }
  const server = {
    find: () => lease,
    create: (draft) => (lease ? Promise.reject(refusal(AlreadyExistsError, 409)) : store(draft)),
    update: (draft) =>
      draft.metadata.resourceVersion === lease.metadata.resourceVersion
        ? store(draft)
        : Promise.reject(refusal(ConflictError, 409)),
    patch(_, operations) {
      if (!lease) throw refusal(NotFoundError, 404);
      try {
        return store(jsonPatch.applyPatch(lease, operations, true, false).newDocument);
      } catch {
        throw refusal(ApiError, 422);
      }
    },
  };

  /** A term has begun. No other that overlaps it may still be able to write, or have a higher number. */
  function begin(term) {
    for (const other of terms.filter((each) => overlap(each, term))) {
      const canWrite = !other.replica.isDead && !other.controller.term.signal.aborted && clock.now() < other.deadline;
      if (canWrite)
        violations.push(`${term.seat} began at ${clock.now()} ms, beside ${other.seat} of ${other.replica.id}`);
      if (other.controller.term.number >= term.controller.term.number)
        violations.push(`the terms of ${term.seat} fell`);
    }
    terms.push(term);
  }

  function createReplica() {
    const replica = { id: `r${made++}`, isDead: false, pausedUntil: 0, leave: new AbortController() };
    /** Nothing of a paused process runs, though its time goes on. Nothing of a dead one ever does. */
    const inProcess = (callback) => {
      if (replica.isDead) return;
      if (clock.now() < replica.pausedUntil)
        clock.setTimer(replica.pausedUntil - clock.now(), () => inProcess(callback));
      else callback();
    };
    replica.clock = {
      now: clock.now,
      setTimer(ms, callback) {
        let isDue = true;
        const cancel = clock.setTimer(ms, () => inProcess(() => isDue && callback()));
        return () => ((isDue = false), cancel());
      },
    };
    /** A request may be slow, lost, or land long after its sender gave up, and so may its reply. */
    const request =
      (verb) =>
      (_, ...given) =>
        new Promise((resolve, reject) => {
          const delay = () =>
            random() < faults.rate ? (random() < 0.5 ? 1e9 : random() * 8_000) : faults.slowMs + random() * 30;
          const cancel = replica.clock.setTimer(TIMINGS.requestTimeoutMs, () => reject(new Error('timed out')));
          void sleep(delay()).then(async () => {
            const outcome = Promise.resolve().then(() => server[verb](...given));
            await outcome.catch(() => {}).then(() => sleep(delay()));
            inProcess(() => (cancel(), resolve(outcome)));
          });
        });
    const client = {
      ...Object.fromEntries(Object.keys(server).map((verb) => [verb, request(verb)])),
      derive: () => client,
      async *watch(_, { onOpen, signal }) {
        const events = lease ? [lease] : [];
        let wake = () => {};
        const watcher = (object) => (events.push(object), wake());
        watchers.add(watcher);
        onOpen();
        for (; !signal.aborted; await new Promise((resolve) => (wake = resolve))) {
          while (events.length > 0) {
            await pause(random() < faults.rate ? random() * 4_000 : random() * 20, signal, replica.clock);
            yield { type: 'MODIFIED', object: events.splice(0).at(-1) };
          }
        }
        watchers.delete(watcher);
      },
    };
    const over = new AbortController();
    const telemetry = resolveTelemetry({ clock: replica.clock });
    const view = new LeaseView(client, KEY, { highestTerm: -1, existed: false }, TIMINGS, telemetry);
    void view.watch(over.signal);
    replica.termOf = (seat, number, layout?) => {
      const controller = new TermController(number, client, replica.clock);
      const term = { replica, seat, controller, deadline: -Infinity, ...layout };
      const extend = controller.extend.bind(controller);
      controller.extend = (deadline) => {
        const isFirst = term.deadline === -Infinity;
        extend(deadline);
        term.deadline = deadline;
        if (isFirst && deadline > clock.now()) begin(term);
      };
      return controller;
    };
    replica.run = (life) => void life.then(() => (over.abort(), replicas.delete(replica)));
    replicas.add(replica);
    return { replica, view, telemetry };
  }

  function joinSharded(layout) {
    const { replica, view } = createReplica();
    const loaded = new Map();
    const member = new Member(view, {
      ...{ id: replica.id, identity: replica.id, layout, clock: replica.clock, timings: { ...TIMINGS, ...flaw } },
      lingerMs: 1_000,
      qualify: async (next) => next,
      load(count, shards) {
        for (const shard of loaded.keys()) if (!shards.includes(shard)) loaded.delete(shard);
        for (const shard of shards.filter((each) => !loaded.has(each))) {
          loaded.set(shard, clock.now() + faults.loadMs);
          replica.clock.setTimer(faults.loadMs, member.wake);
        }
      },
      isLoaded: (shard) => loaded.get(shard) <= clock.now(),
      createTerm: (seat, number, count) => replica.termOf(seat, number, { count, key: layout.key }),
      async work(_, controller, ending) {
        const failed = random() < faults.rate;
        if (!failed) await whenAborted(ending);
        await pause(random() * faults.maxDrainMs, new AbortController().signal, replica.clock);
        controller.end('stopped', 'drained');
        return { failed };
      },
      onProgress() {},
    });
    replica.run(member.run(replica.leave.signal, new AbortController().signal));
    return replica;
  }

  function joinUnsharded() {
    const { replica, view, telemetry } = createReplica();
    const { signal } = replica.leave;
    const candidate = {
      identity: replica.id,
      timings: TIMINGS,
      clock: replica.clock,
      qualify: async (next) => next,
      onBid() {},
      onProgress() {},
    };
    async function serve() {
      for (let win; (win = await acquire(view, candidate, signal).catch(() => {}));) {
        const controller = replica.termOf('all', win.lease.spec.leaseTransitions);
        const holding = linkSignals(signal, controller.term.signal);
        onAbort(holding.signal, () => controller.end('stopped', 'drained'));
        await keepRenewing({ ...candidate, view, win, controller }, holding.signal, () => {});
        holding.abort();
        await release(view, { identity: replica.id, log: telemetry.log }, new AbortController().signal);
      }
    }
    replica.run(serve());
    return replica;
  }

  return {
    ...{ clock, random, faults, replicas, terms, violations, joinSharded, joinUnsharded },
    crash: (replica) => ((replica.isDead = true), replicas.delete(replica)),
    record: () => readRecord(lease),
    /** Who works on each seat now. */
    holders: () =>
      new Map(
        terms
          .filter(({ replica, controller }) => !replica.isDead && !controller.term.signal.aborted)
          .map(({ seat, replica }) => [seat, replica.id]),
      ),
  };
}

/** Random joins, stops, crashes, pauses and changes of the settings, and then calm. Resolves with what went wrong. */
export async function runModel(seed, flaw?) {
  const model = createModel(seed, flaw);
  const { clock, random, faults, replicas, violations } = model;
  const pick = (items) => items[Math.floor(random() * items.length)];
  const layouts = [3, 4, 7].map((count) => ({ count, key: 'a' }));
  let layout = layouts[0];
  const join = () => replicas.size < 6 && (layout ? model.joinSharded(layout) : model.joinUnsharded());
  const any = (act) => () => replicas.size > 0 && act(pick([...replicas]));
  const events = [
    ...[join, join, join, join],
    ...[any((replica) => replica.leave.abort()), any((replica) => replica.leave.abort()), any(model.crash)],
    any((replica) => (replica.pausedUntil = clock.now() + random() * 6_000)),
    () => (layout = pick([...layouts, { count: 4, key: 'b' }, undefined])),
    () => (faults.rate = pick([0, 0.02, 0.1, 0.3])),
  ];
  for (let step = 0; step < 25; step++) {
    pick(events)();
    await clock.advance(random() * 1_500);
  }

  // A rolling update to one layout must end with every seat held, and evenly.
  faults.rate = 0;
  const old = [...replicas];
  const final = pick(layouts);
  const ids = [0, 1].map(() => model.joinSharded(final).id);
  for (const replica of old) replica.leave.abort();
  const isDone = () => {
    const holders = model.holders();
    const shares = ids.map((id) => [...holders].filter(([seat, holder]) => seat !== 'leader' && holder === id).length);
    return (
      holders.has('leader') &&
      shares[0] + shares[1] === final.count &&
      Math.abs(shares[0] - shares[1]) <= 1 &&
      model.record().layout.count === final.count
    );
  };
  for (let seconds = 0; seconds < 40 && !isDone(); seconds++) await clock.advance(1_000);
  if (!isDone()) violations.push(`it has not come to rest: ${JSON.stringify([...model.holders()])}`);
  return { violations, terms: model.terms.length };
}
