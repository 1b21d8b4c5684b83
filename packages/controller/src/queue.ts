import type { Clock } from '@keelson/lifecycle';
import { Lane } from './lane.js';
import { TicketIndex } from './ticket-index.js';

/** New objects go first, then changes, then the initial list and resyncs. */
export type Priority = 'created' | 'changed' | 'background';

const PRIORITIES: readonly Priority[] = ['created', 'changed', 'background'];
const LANES = PRIORITIES.length;
/** Whose turn it is. A turn that nobody wants goes to the most urgent, so no priority can starve another. */
const TURNS: readonly Priority[] = ['created', 'changed', 'created', 'changed', 'background'];

export interface WorkQueue {
  /** A key that is waiting already stays one entry, at the more urgent priority. Returns whether the key is new. */
  add(key: string, priority?: Priority): boolean;
  /** Adds the key after a delay, unless it is taken before. Replaces an earlier delay of that key. */
  addAfter(key: string, delayMs: number, priority?: Priority): void;
  /** The key is not handed out again until `done`. If it is added meanwhile, it waits for that. */
  take(): { key: string; waitedMs: number } | undefined;
  done(key: string): void;
  depth(priority?: Priority): number;
  /** Drops every key and timer. */
  clear(): void;
}

/** Holds at most one entry and one timer for each key. `onAdd` is called whenever there is something new to take. */
export function createWorkQueue(clock: Clock, onAdd: () => void): WorkQueue {
  let lanes = PRIORITIES.map(() => new Lane());
  // A ticket says where a key waits: its place times the number of lanes, plus the rank of its lane.
  const laneOf = (ticket: number) => lanes[ticket % LANES]!;
  const placeOf = (ticket: number) => Math.floor(ticket / LANES);
  const keyOf = (ticket: number) => laneOf(ticket).keyAt(placeOf(ticket));
  let waiting = new TicketIndex(keyOf);
  /** Keys that are out, and the priority at which each is to come back, if it is. */
  const taken = new Map<string, Priority | undefined>();
  const timers = new Map<string, () => void>();
  let turn = 0;

  function add(key: string, priority: Priority = 'changed'): boolean {
    const rank = PRIORITIES.indexOf(priority);
    if (taken.has(key)) {
      const before = taken.get(key);
      if (!before || rank < PRIORITIES.indexOf(before)) taken.set(key, priority);
      return !before;
    }
    const hash = waiting.hash(key);
    const ticket = waiting.find(hash, key);
    if (ticket !== undefined && ticket % LANES <= rank) return false;
    const addedAt = ticket === undefined ? clock.now() : withdraw(hash, ticket);
    waiting.insert(hash, lanes[rank]!.push(key, addedAt) * LANES + rank);
    if (ticket === undefined) onAdd();
    return ticket === undefined;
  }

  /** Returns when its key was added. */
  function withdraw(hash: number, ticket: number): number {
    waiting.remove(hash, ticket);
    return laneOf(ticket).remove(placeOf(ticket));
  }

  function cancelTimer(key: string): void {
    timers.get(key)?.();
    timers.delete(key);
  }

  return {
    add,
    addAfter(key, delayMs, priority) {
      cancelTimer(key);
      const fire = () => {
        timers.delete(key);
        add(key, priority);
      };
      timers.set(key, clock.setTimer(delayMs, fire));
    },
    take() {
      if (waiting.size === 0) return undefined;
      const due = PRIORITIES.indexOf(TURNS[turn]!);
      const rank = lanes[due]!.size > 0 ? due : lanes.findIndex(({ size }) => size > 0);
      turn = (turn + 1) % TURNS.length;
      const ticket = lanes[rank]!.first * LANES + rank;
      const key = keyOf(ticket);
      taken.set(key, undefined);
      cancelTimer(key);
      return { key, waitedMs: clock.now() - withdraw(waiting.hash(key), ticket) };
    },
    done(key) {
      const again = taken.get(key);
      taken.delete(key);
      if (again) add(key, again);
    },
    depth: (priority) => (priority ? lanes[PRIORITIES.indexOf(priority)]!.size : waiting.size),
    clear() {
      for (const key of timers.keys()) cancelTimer(key);
      lanes = PRIORITIES.map(() => new Lane());
      waiting = new TicketIndex(keyOf);
      taken.clear();
    },
  };
}
