import type { Clock } from '@keelson/lifecycle';

/** New objects go first, then changes, then the initial list and what timers bring. */
export type Priority = 'created' | 'changed' | 'background';

const PRIORITIES: readonly Priority[] = ['created', 'changed', 'background'];
/** The background goes next once this many others have gone before it, so that no priority can starve another. */
const MAX_PASSED_OVER = 4;

const isMoreUrgent = (a: Priority, b: Priority) => PRIORITIES.indexOf(a) < PRIORITIES.indexOf(b);

/** When one key is due, or the first of all. */
export function earliest(byKey: ReadonlyMap<string, { readonly dueAt: number }>, key: string | undefined): number {
  if (key !== undefined) return byKey.get(key)?.dueAt ?? Infinity;
  let first = Infinity;
  for (const { dueAt } of byKey.values()) first = Math.min(first, dueAt);
  return first;
}

/** The keys of one priority, oldest first. */
class Lane {
  readonly addedAt = new Map<string, number>();
  /** Kept between calls: a new iterator would first have to step over every entry taken so far. */
  #front: MapIterator<[string, number]> | undefined;

  /** It must not be empty. */
  shift(): [key: string, addedAt: number] {
    const entry = (this.#front ??= this.addedAt.entries()).next().value!;
    this.addedAt.delete(entry[0]);
    if (this.addedAt.size === 0) this.#front = undefined;
    return entry;
  }
}

export interface WorkQueue {
  /** A key that is waiting already stays one entry, at the more urgent priority. Returns whether the key is new. */
  add(key: string, priority?: Priority): boolean;
  /** Adds the key after a delay, unless it is taken before. Replaces an earlier delay of that key. */
  addAfter(key: string, delayMs: number, priority?: Priority, onDue?: () => void): void;
  /** Whether it is waiting to be taken. */
  has(key: string): boolean;
  /** When the delay of a key ends, or the first of all. Infinity if there is none. */
  dueAt(key?: string): number;
  /** The key is not handed out again until `done`. If it is added meanwhile, it waits for that. */
  take(): { key: string; priority: Priority; waitedMs: number } | undefined;
  done(key: string): void;
  depth(priority?: Priority): number;
  /** Drops every key and timer. */
  clear(): void;
}

/** Holds at most one entry and one timer for each key. `onAdd` is called whenever there is something new to take. */
export function createWorkQueue(clock: Clock, onAdd: () => void): WorkQueue {
  const lanes = { created: new Lane(), changed: new Lane(), background: new Lane() };
  /** Keys that are out, and the priority at which each is to come back, if it is. */
  const taken = new Map<string, Priority | undefined>();
  const timers = new Map<string, { readonly dueAt: number; cancel(): void }>();
  let passedOver = 0;
  /** New objects and changes take turns. */
  let turn: Priority = 'created';

  function add(key: string, priority: Priority = 'changed'): boolean {
    if (taken.has(key)) {
      const before = taken.get(key);
      if (!before || isMoreUrgent(priority, before)) taken.set(key, priority);
      return !before;
    }
    const before = PRIORITIES.find((other) => lanes[other].addedAt.has(key));
    if (before && !isMoreUrgent(priority, before)) return false;
    lanes[priority].addedAt.set(key, before ? lanes[before].addedAt.get(key)! : clock.now());
    if (before) lanes[before].addedAt.delete(key);
    else onAdd();
    return !before;
  }

  function cancelTimer(key: string): void {
    timers.get(key)?.cancel();
    timers.delete(key);
  }

  return {
    add,
    addAfter(key, delayMs, priority, onDue) {
      cancelTimer(key);
      const fire = () => {
        timers.delete(key);
        onDue?.();
        add(key, priority);
      };
      timers.set(key, { dueAt: clock.now() + delayMs, cancel: clock.setTimer(delayMs, fire) });
    },
    has: (key) => PRIORITIES.some((priority) => lanes[priority].addedAt.has(key)),
    dueAt: (key) => earliest(timers, key),
    take() {
      const first = passedOver === MAX_PASSED_OVER ? 'background' : turn;
      const priority = [first, ...PRIORITIES].find((next) => lanes[next].addedAt.size > 0);
      if (!priority) return undefined;
      passedOver = priority === 'background' || lanes.background.addedAt.size === 0 ? 0 : passedOver + 1;
      if (priority !== 'background') turn = priority === 'created' ? 'changed' : 'created';
      const [key, addedAt] = lanes[priority].shift();
      taken.set(key, undefined);
      cancelTimer(key);
      return { key, priority, waitedMs: clock.now() - addedAt };
    },
    done(key) {
      const again = taken.get(key);
      taken.delete(key);
      if (again) add(key, again);
    },
    depth: (priority) => (priority ? [priority] : PRIORITIES).reduce((sum, each) => sum + lanes[each].addedAt.size, 0),
    clear() {
      for (const key of timers.keys()) cancelTimer(key);
      for (const priority of PRIORITIES) lanes[priority] = new Lane();
      taken.clear();
    },
  };
}
