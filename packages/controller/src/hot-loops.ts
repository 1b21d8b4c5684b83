import type { Frozen, KubeObject } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import type { Clock } from '@keelson/lifecycle';
import type { HotLoop } from '@keelson/lifecycle/internal';
import { changedPaths, isInStatus } from './changed-paths.js';

const PASSES_IN_A_ROW = 50;
const PACE_MS = 500;
/** How long the event of a write is waited for, by a key that is not queued. */
const ECHO_MS = 10_000;
/** For each key, of writes, of events and of objects. */
const MAX_TRACKED = 1_000;

/** An event that has queued a key. Without `previous`, the object was created or deleted. */
export interface Change {
  readonly kind: string;
  readonly object: Frozen<KubeObject>;
  readonly previous?: Frozen<KubeObject>;
}

/** The passes of one key since something other than its own writes last caused one. */
interface Row {
  /** The versions that its passes wrote, and whether a change to the status counts as a rewrite. */
  readonly written: Map<string, boolean>;
  /** For each object, in how many passes it was rewritten, and the latest of them that was counted. */
  readonly rewrites: Map<string, { count: number; pass: number }>;
  /** While a pass runs, since an event can overtake the reply that would identify it. */
  undecided: Change[] | undefined;
  passes: number;
  startedAt: number;
  hasWritten: boolean;
}

/** Finds the keys that keep themselves busy: each pass rewrites an object, and the event of that write brings the next. */
export class HotLoops {
  /** Oldest first, by when the last pass began. */
  readonly #rows = new Map<string, Row>();
  readonly #hot = new Map<string, HotLoop>();
  readonly #clock: Clock;
  readonly #isQueued: (key: string) => boolean;
  readonly #onFound: (found: HotLoop) => void;

  constructor(clock: Clock, isQueued: (key: string) => boolean, onFound: (found: HotLoop) => void) {
    this.#clock = clock;
    this.#isQueued = isQueued;
    this.#onFound = onFound;
  }

  get all(): ReadonlyMap<string, HotLoop> {
    return this.#hot;
  }

  /** How much longer the key has to wait for its next pass. */
  delayMs(key: string): number {
    return this.#hot.has(key) ? this.#rows.get(key)!.startedAt + PACE_MS - this.#clock.now() : 0;
  }

  begin(key: string): void {
    const { written = new Map<string, boolean>(), rewrites = new Map(), passes = 0 } = this.#rows.get(key) ?? {};
    const startedAt = this.#clock.now();
    this.#rows.delete(key);
    this.#rows.set(key, { written, rewrites, undecided: [], passes: passes + 1, startedAt, hasWritten: false });
  }

  wrote(key: string, kind: string, version: string, isStatus: boolean): void {
    const row = this.#rows.get(key);
    if (!row) return;
    row.hasWritten = true;
    if (row.written.size === MAX_TRACKED) row.written.delete(row.written.keys().next().value!);
    row.written.set(`${kind} ${version}`, isStatus);
  }

  /**
   * `goesOn` says that the pass has asked for the next one at once. `lostRace` says that it failed on a stale version, as a
   * loop often does against a workload's own controller.
   */
  end(key: string, { goesOn, lostRace }: { readonly goesOn: boolean; readonly lostRace: boolean }): void {
    const row = this.#rows.get(key);
    if (!row || !(row.hasWritten || lostRace) || goesOn) return this.forget(key);
    const { undecided = [] } = row;
    row.undecided = undefined;
    for (const change of undecided) this.hear(key, change);
  }

  hear(key: string, change: Change): void {
    const row = this.#rows.get(key);
    if (!row) return;
    if (row.undecided && row.undecided.length < MAX_TRACKED) return void row.undecided.push(change);
    const { kind, object, previous } = change;
    const version = `${kind} ${object.metadata.resourceVersion}`;
    const wasToStatus = row.written.get(version);
    const isEcho = wasToStatus !== undefined;
    if (!previous) return isEcho ? undefined : this.#restart(key, row);
    const paths = changedPaths(previous, object).filter((path) => wasToStatus || !isInStatus(path));
    const name = `${kind} ${formatKey(object.metadata)}`;
    // A workload's controller answers each rewrite with a status of its own.
    const isOpaque =
      isEcho && object.kind === 'PartialObjectMetadata' && object.metadata.generation !== previous.metadata.generation;
    if (isOpaque && paths.length === 0) paths.push('spec');
    if (paths.length === 0 && (isEcho || row.rewrites.has(name))) return;
    if (!isEcho) return this.#restart(key, row);

    if (row.rewrites.size === MAX_TRACKED) row.rewrites.clear();
    const { count = 0, pass = 0 } = row.rewrites.get(name) ?? {};
    if (pass !== row.passes) row.rewrites.set(name, { count: count + 1, pass: row.passes });
    if (row.rewrites.get(name)!.count < PASSES_IN_A_ROW || this.#hot.has(key)) return;
    this.#hot.set(key, { key, object: name, paths });
    this.#onFound(this.#hot.get(key)!);
  }

  /** Something other than an event has queued the key. A timer is no change, and so does not end a loop that has been found. */
  interrupt(key: string, { isTimer }: { readonly isTimer: boolean }): void {
    const row = this.#rows.get(key);
    if (row && !(isTimer && this.#hot.has(key))) this.#restart(key, row);
  }

  forget(key: string): void {
    this.#rows.delete(key);
    this.#hot.delete(key);
  }

  /** Forgets the keys whose last writes have brought no pass. */
  sweep(): void {
    for (const [key, { startedAt, undecided }] of this.#rows) {
      if (this.#clock.now() - startedAt < ECHO_MS) return;
      if (!undecided && !this.#isQueued(key)) this.forget(key);
    }
  }

  #restart(key: string, row: Row): void {
    row.rewrites.clear();
    this.#hot.delete(key);
  }
}
