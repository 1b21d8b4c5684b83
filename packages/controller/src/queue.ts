import type { Clock } from '@keelson/lifecycle';

/** New objects go first, then changes, then the initial list and resyncs. */
export type Priority = 'created' | 'changed' | 'background';

const RANK: Record<Priority, number> = { created: 0, changed: 1, background: 2 };
/** Whose turn it is. A turn that nobody wants goes to the most urgent, so no priority can starve another. */
const TURNS: readonly Priority[] = ['created', 'changed', 'created', 'changed', 'background'];

/** First in, first out, with removal from anywhere. */
class Lane {
  readonly addedAt = new Map<string, number>();
  /** Kept between calls: a new iterator would first have to step over every entry taken so far. */
  #cursor: MapIterator<string> | undefined;

  first(): string {
    return (this.#cursor ??= this.addedAt.keys()).next().value!;
  }

  remove(key: string): number {
    const addedAt = this.addedAt.get(key)!;
    this.addedAt.delete(key);
    if (this.addedAt.size === 0) this.#cursor = undefined;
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
  const priorities = Object.keys(lanes) as Priority[];
  /** Keys that are out, and the priority at which each is to come back, if it is. */
  const taken = new Map<string, Priority | undefined>();
  const timers = new Map<string, () => void>();
  let turn = 0;

  function add(key: string, priority: Priority = 'changed'): boolean {
    const isOut = taken.has(key);
    const current = isOut ? taken.get(key) : priorities.find((other) => lanes[other].addedAt.has(key));
    if (current && RANK[current] <= RANK[priority]) return false;
    if (isOut) taken.set(key, priority);
    else lanes[priority].addedAt.set(key, current ? lanes[current].remove(key) : clock.now());
    if (!isOut && !current) onAdd();
    return !current;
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
      const priority = [TURNS[turn]!, ...priorities].find((candidate) => lanes[candidate].addedAt.size > 0);
      if (!priority) return undefined;
      turn = (turn + 1) % TURNS.length;
      const key = lanes[priority].first();
      taken.set(key, undefined);
      cancelTimer(key);
      return { key, waitedMs: clock.now() - lanes[priority].remove(key) };
    },
    done(key) {
      const again = taken.get(key);
      taken.delete(key);
      if (again) add(key, again);
    },
    depth: (priority) => (priority ? [priority] : priorities).reduce((sum, lane) => sum + lanes[lane].addedAt.size, 0),
    clear() {
      for (const key of timers.keys()) cancelTimer(key);
      for (const priority of priorities) lanes[priority] = new Lane();
      taken.clear();
    },
  };
}
