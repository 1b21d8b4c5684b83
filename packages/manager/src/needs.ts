import type { Informer } from '@keelson/cache';
import type { Prerequisite } from '@keelson/lifecycle';
import type { Checkpoints } from './checkpoints.js';

export type RunOn = 'every-replica' | 'leader';

/** The order in which things come up. */
const STAGES = { informer: { 'every-replica': 1, leader: 3 }, runnable: { 'every-replica': 2, leader: 4 } };

/** The last stage that is up by the time that a hook or a runnable runs. */
const REACHED: Record<keyof Checkpoints | RunOn, number> = {
  beforeCacheSync: 0,
  afterCacheSync: 1,
  'every-replica': 2,
  beforeLeaderCacheSync: 2,
  afterLeaderCacheSync: 3,
  leader: 4,
  leadershipEnded: 2,
  beforeShutdown: 2,
  afterShutdown: 0,
};

/** Refuses a wait that could never end. `runnables` says where each of the manager's own runs. */
export function checkNeeds(
  dependent: string,
  at: keyof Checkpoints | RunOn,
  needs: readonly Prerequisite[] | undefined,
  runnables: ReadonlyMap<Prerequisite, RunOn>,
): void {
  // Whatever is no list of prerequisites is refused further on, in better words.
  for (const need of Array.from(needs ?? []).filter((each) => each?.name)) {
    const runOn = runnables.get(need);
    const stage = runOn ? STAGES.runnable[runOn] : STAGES.informer[(need as Informer).runOn ?? 'every-replica'];
    if (stage > REACHED[at]) throw new TypeError(`${dependent} cannot need ${need.name}, which is not running by then`);
  }
}
