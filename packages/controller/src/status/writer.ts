import type { KubeObject, MergePatch } from '@keelson/client';
import { merge, toPatch, type Fields } from '../merge.js';
import { PASS_ENDED } from '../pass-scope.js';
import type { ReconciledObject } from '../reconciled-object.js';
import { checkConditionType, toCondition, withCondition, withoutCondition, type NewCondition } from './conditions.js';
import type { StatusEndpoint } from './endpoint.js';
import { standardConditions, type Outcome } from './standard.js';

type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

/** Collects changes to the status. They are written in one request when the pass ends, even by a throw, if any differ. */
export type StatusWriter<T> = StatusCalls<T> &
  (HasStatus<T> extends true ? unknown : { set: never; condition: never; removeCondition: never });

/** Of a bare `KubeObject`, nothing is known. */
type HasStatus<T> = 'status' extends keyof T ? true : keyof T extends keyof KubeObject ? true : false;

interface StatusCalls<T> {
  /** Merges, as a merge patch does. `null` or `undefined` removes a field. */
  set(fields: MergePatch<StatusOf<T>>): void;
  /** Sets `observedGeneration`, and moves `lastTransitionTime` only when the status of the condition changes. */
  condition(type: string, status: boolean | 'Unknown', reason: string, message?: string): void;
  removeCondition(type: string): void;
  /** Writes now, conditional on the object's version. Throws unless every field was stored, and then drops the changes. */
  flush(): Promise<void>;
}

type Change = (status: Fields) => Fields;

const FINAL_WRITE_TRIES = 3;

export function createStatusWriter(reconciled: ReconciledObject, endpoint: StatusEndpoint, { standard = false } = {}) {
  let changes: Change[] = [];
  let writing = Promise.resolve();
  let finished = false;
  let authorsReady: NewCondition | undefined;

  const setting =
    (condition: NewCondition): Change =>
    (current) =>
      withCondition(current, reconciled.status, condition, reconciled.generations.last);

  function record(change: Change): void {
    if (finished) throw new Error(PASS_ENDED);
    changes.push(change);
  }

  function write(call: 'flush' | 'finish'): Promise<void> {
    // Nothing can be stored on an object that is gone, and its clean-up must not fail for that.
    const pending = reconciled.place === 'gone' ? [] : changes;
    changes = [];
    const written = reconciled.inTurn(async () => {
      if (pending.length === 0) return;
      await reconciled.loadStatus();
      const status = pending.reduce((current, change) => change(current), reconciled.status);
      for (let left = call === 'flush' ? 1 : FINAL_WRITE_TRIES; ; left--) {
        try {
          return await endpoint.write(reconciled, status, { strict: call === 'flush' });
        } catch (error) {
          if (left === 1) throw error;
          // An edit to the spec or the labels takes nothing from a status that says which generation it describes.
          await reconciled.rebase(error);
        }
      }
    });
    writing = written.catch(() => {});
    return written;
  }

  const status: StatusWriter<unknown> = {
    set(fields) {
      const patch = toPatch(fields);
      const taken = standard && ['conditions', 'observedGeneration', 'createdOnce'].find((name) => name in patch);
      if (taken)
        throw new TypeError(
          `with standardStatus, the runtime keeps status.${taken}: set fields of your own, or use status.condition()`,
        );
      record((current) => merge(current, patch));
    },
    condition(...given) {
      const condition = toCondition(...given);
      const isReady = standard && condition.type === 'Ready';
      // A flush must not say that it is ready before the pass has shown so.
      record(isReady && condition.status === 'True' ? (current) => current : setting(condition));
      if (isReady) authorsReady = condition;
    },
    removeCondition(type) {
      checkConditionType(type);
      record((current) => withoutCondition(current, type));
      if (type === 'Ready') authorsReady = undefined;
    },
    flush: () => (finished ? Promise.reject(new Error(PASS_ENDED)) : write('flush')),
  };

  return {
    status,
    isStandard: standard,
    /** Only the first call writes. With `standardStatus`, it adds the outcome. */
    finish(outcome: Outcome | undefined): Promise<void> {
      if (standard && outcome && !finished) {
        const observedGeneration = reconciled.generations.last;
        changes.push(...standardConditions(outcome, authorsReady).map(setting));
        if (observedGeneration !== undefined) changes.push((current) => ({ ...current, observedGeneration }));
      }
      finished = true;
      return changes.length > 0 ? write('finish') : writing;
    },
  };
}
