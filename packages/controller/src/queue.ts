import type { Clock } from '@keelson/lifecycle';

/** New objects go first, then changes, then the initial list and resyncs. */
export type Priority = 'created' | 'changed' | 'background';

const PRIORITIES: readonly Priority[] = ['created', 'changed', 'background'];
const LANES = PRIORITIES.length;
/** Whose turn it is. A turn that nobody wants goes to the most urgent, so no priority can starve another. */
const TURNS: readonly Priority[] = ['created', 'changed', 'created', 'changed', 'background'];

/** A lane's arrays are cut when this many of their places, and half of them, have been passed. */
const MIN_PASSED = 1_024;

/** First in, first out, with removal from anywhere. It has no map and no object per key: both slow down in the millions. */
class Lane {
  size = 0;
  /** The place of the first key. Places only count up, so they stay valid when the arrays are cut. */
  first = 0;
  /** The place at index 0. */
  #base = 0;
  /** A key that was removed leaves a gap, until the front of the lane has passed it. */
  #keys: (string | undefined)[] = [];
  #addedAt: number[] = [];

  /** Returns the key's place. */
  push(key: string, addedAt: number): number {
    this.size++;
    this.#addedAt.push(addedAt);
    return this.#base + this.#keys.push(key) - 1;
  }

  keyAt(place: number): string {
    return this.#keys[place - this.#base]!;
  }

  /** Returns when the key was added. */
  remove(place: number): number {
    const addedAt = this.#addedAt[place - this.#base]!;
    this.#keys[place - this.#base] = undefined;
    this.size--;
    let passed = this.first - this.#base;
    while (passed < this.#keys.length && this.#keys[passed] === undefined) passed++;
    this.first = this.#base + passed;
    if (passed >= MIN_PASSED && passed * 2 >= this.#keys.length) {
      this.#keys = this.#keys.slice(passed);
      this.#addedAt = this.#addedAt.slice(passed);
      this.#base = this.first;
    }
    return addedAt;
  }
}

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
  const lanes = { created: new Lane(), changed: new Lane(), background: new Lane() };
  /** The ticket of each key: its place times the number of lanes, plus the rank of its lane. */
  const waiting = new Map<string, number>();
  /** Keys that are out, and the priority at which each is to come back, if it is. */
  const taken = new Map<string, Priority | undefined>();
  const timers = new Map<string, () => void>();
  const hasKeys = (priority: Priority) => lanes[priority].size > 0;
  let turn = 0;

  function add(key: string, priority: Priority = 'changed'): boolean {
    const rank = PRIORITIES.indexOf(priority);
    if (taken.has(key)) {
      const before = taken.get(key);
      if (!before || rank < PRIORITIES.indexOf(before)) taken.set(key, priority);
      return !before;
    }
    const ticket = waiting.get(key);
    if (ticket !== undefined && ticket % LANES <= rank) return false;
    const addedAt = ticket === undefined ? clock.now() : withdraw(ticket);
    waiting.set(key, lanes[priority].push(key, addedAt) * LANES + rank);
    if (ticket === undefined) onAdd();
    return ticket === undefined;
  }

  /** Returns when its key was added. */
  function withdraw(ticket: number): number {
    return lanes[PRIORITIES[ticket % LANES]!].remove(Math.floor(ticket / LANES));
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
      const priority = hasKeys(TURNS[turn]!) ? TURNS[turn] : PRIORITIES.find(hasKeys);
      if (!priority) return undefined;
      turn = (turn + 1) % TURNS.length;
      const lane = lanes[priority];
      const key = lane.keyAt(lane.first);
      waiting.delete(key);
      taken.set(key, undefined);
      cancelTimer(key);
      return { key, waitedMs: clock.now() - lane.remove(lane.first) };
    },
    done(key) {
      const again = taken.get(key);
      taken.delete(key);
      if (again) add(key, again);
    },
    depth: (priority) => (priority ? lanes[priority].size : waiting.size),
    clear() {
      for (const key of timers.keys()) cancelTimer(key);
      for (const priority of PRIORITIES) lanes[priority] = new Lane();
      waiting.clear();
      taken.clear();
    },
  };
}
