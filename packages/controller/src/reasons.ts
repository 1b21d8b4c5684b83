import type { ObjectKey } from '@keelson/client';
import { formatKey, parseKey } from '@keelson/client/internal';

/** Why a pass runs. It names the object behind it, which is the pass's own unless the type is `child` or `watch`. */
export interface Reason extends ObjectKey {
  /**
   * - `change`: the object was created, changed or deleted.
   * - `child`: so was one of its children.
   * - `watch`: so was an object of `watches`, or one that the last pass `read`; or an optional kind came or went.
   * - `trigger`: `trigger()` was called.
   * - `timer`: a `requeueAfter` or a resync was due.
   * - `retry`: the last pass failed.
   * - `term`: the controller has started, as it does in each term.
   */
  readonly type: 'change' | 'child' | 'watch' | 'trigger' | 'timer' | 'retry' | 'term';
  readonly kind: string;
}

/** A type alone stands for the key's own object, so that queueing every object allocates nothing for each. */
export type Cause = Reason | Reason['type'];

const MAX_REASONS = 10;

/** The causes of each queued key. */
export class Causes {
  readonly #byKey = new Map<string, Cause | Cause[]>();

  add(key: string, cause: Cause): void {
    const before = this.#byKey.get(key);
    if (!before) return void this.#byKey.set(key, cause);
    const all = Array.isArray(before) ? before : [before];
    if (all.length < MAX_REASONS && !all.some((other) => isSame(other, cause))) this.#byKey.set(key, [...all, cause]);
  }

  take(key: string): readonly Cause[] {
    const causes = this.#byKey.get(key) ?? [];
    this.#byKey.delete(key);
    return Array.isArray(causes) ? causes : [causes];
  }

  clear(): void {
    this.#byKey.clear();
  }
}

function isSame(a: Cause, b: Cause): boolean {
  if (typeof a === 'string' || typeof b === 'string') return a === b;
  return a.type === b.type && a.kind === b.kind && a.name === b.name && a.namespace === b.namespace;
}

export function reasonsOf(causes: readonly Cause[], kind: string, key: string): Reason[] {
  return causes.map((cause) => (typeof cause === 'string' ? { type: cause, kind, ...parseKey(key) } : cause));
}

/** As in `retry`, or `child Secret shop/login`. */
export const describeCause = (cause: Cause) =>
  typeof cause === 'string' ? cause : `${cause.type} ${cause.kind} ${formatKey(cause)}`;
