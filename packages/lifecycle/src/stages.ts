import type { Prerequisite } from './prerequisite.js';

/** The order in which the parts of an operator come up. */
export const Stage = { nothing: 0, informers: 1, runnables: 2, leaderInformers: 3, leaderWork: 4 } as const;

/** Refuses a wait that could never end. `reached` is the last stage that is up when the dependent runs. */
export function checkNeeds(dependent: string, reached: number, needs: readonly Prerequisite[] = []): void {
  const late = needs.find(({ stage = Stage.informers }) => stage > reached);
  if (late) throw new TypeError(`${dependent} cannot need ${late.name}, which is not running by then`);
}
