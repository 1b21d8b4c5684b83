import type { Informer } from '@keelson/cache';
import type { Frozen, KubeObject } from '@keelson/client';
import type { KeyStory } from '@keelson/lifecycle/internal';
import type { Filter } from './filter.js';

type Standing = Pick<KeyStory, 'state' | 'message'>;

/** What the workers know of a key. */
export type WorkState = Omit<KeyStory, 'state'> & { readonly state?: KeyStory['state'] };

interface Facts {
  readonly work: WorkState;
  readonly object: Frozen<KubeObject> | undefined;
  readonly informer: Informer;
  readonly filter: Filter;
  /** Why no pass can run in its namespace, if none can. */
  readonly blocked: string | undefined;
  isOurs(object: Frozen<KubeObject>): boolean;
}

/** Where one key stands. */
export function storyOf(facts: Facts): KeyStory {
  const { deletionTimestamp, finalizers = [] } = facts.object?.metadata ?? {};
  const deletion = deletionTimestamp ? { since: deletionTimestamp, finalizers } : undefined;
  return { ...facts.work, ...standingOf(facts), deletion };
}

function standingOf({ work, object, informer, filter, blocked, isOurs }: Facts): Standing {
  const { state, message, passes } = work;
  if (state === 'running') return { state, message };
  if (blocked) return { state: 'blocked', message: blocked };
  if (state === 'queued' || state === 'backing-off') return { state, message };
  if (!object)
    return { state: 'unknown', message: "it does not exist, or is outside the controller's namespaces or selectors" };
  if (!isOurs(object))
    return { state: 'filtered-out', message: "the controller's select or filter has not let it through" };
  if (filter.isPaused(object)) return { state: 'paused' };
  const invalid = informer.whyInvalid(object);
  if (invalid && !object.metadata.deletionTimestamp) return { state: 'invalid', message: invalid };
  if (state) return { state, message };
  const waitingFor = passes[0]?.waitingFor;
  return waitingFor ? { state: 'waiting', message: waitingFor } : { state: 'idle' };
}
