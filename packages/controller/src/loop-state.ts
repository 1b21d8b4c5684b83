import type { Frozen, KubeObject, ObjectKey } from '@keelson/client';
import type { Deletions } from './deletions.js';
import type { HotLoops } from './hot-loops.js';
import type { OwnWrites } from './own-writes.js';
import { hasFinalizer, type PassTools } from './pass.js';
import { readCached } from './reads.js';
import type { Wiring } from './wiring.js';

/** What the event handlers and the passes of one run of a controller share. */
export type LoopState = Wiring &
  PassTools & {
    readonly hotLoops: HotLoops;
    readonly ownWrites: OwnWrites;
    readonly deletions: Deletions;
    /** Queued keys, one of whose children has been deleted. */
    readonly lostChild: Set<string>;
  };

/** Nothing in a namespace that cannot be read, whose objects will come as events if it ever can. */
export function findCached({ view, informer }: LoopState, key: ObjectKey): Frozen<KubeObject> | undefined {
  return view.canRead(key.namespace) ? readCached(informer, key) : undefined;
}

export function needsCleanup(state: LoopState, object: Frozen<KubeObject>): boolean {
  return hasFinalizer(state, object) || state.owed.has(object);
}

/** Whether the controller has anything to do with the object. */
export function isOurs(state: LoopState, object: Frozen<KubeObject>): boolean {
  return state.filter.hasAdmitted(object) || needsCleanup(state, object);
}
