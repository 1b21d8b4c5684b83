import { isDeepStrictEqual } from 'node:util';
import type { Condition, KubeObject, MergePatch } from '@keelson/client';
import { merge, toPatch, type Fields } from '../merge.js';
import { PASS_ENDED } from '../pass-scope.js';
import type { ReconciledObject } from '../reconciled-object.js';
import { statusOf, type StatusEndpoint } from './endpoint.js';

type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

/** Collects changes to the status. They are written in one request when the pass ends, even by a throw, if any differ. */
export type StatusWriter<T> = StatusCalls<T> & (HasStatus<T> extends true ? unknown : { set: never; condition: never });

/** Of a bare `KubeObject`, nothing is known. */
type HasStatus<T> = 'status' extends keyof T ? true : keyof T extends keyof KubeObject ? true : false;

interface StatusCalls<T> {
  /** Merges, as a merge patch does. `null` or `undefined` removes a field. */
  set(fields: MergePatch<StatusOf<T>>): void;
  /** Sets `observedGeneration`, and moves `lastTransitionTime` only when the status of the condition changes. */
  condition(type: string, status: boolean | 'Unknown', reason: string, message?: string): void;
  /** Writes now, conditional on the object's version. Throws unless every field was stored, and then drops the changes. */
  flush(): Promise<void>;
}

type Change = (status: Fields) => Fields;

const REASON = /^[A-Za-z]([\w,:]{0,1022}\w)?$/;
const MAX_MESSAGE_LENGTH = 32_768;
const FINAL_WRITE_TRIES = 3;

export function createStatusWriter(reconciled: ReconciledObject, endpoint: StatusEndpoint) {
  let changes: Change[] = [];
  let writing = Promise.resolve();
  let finished = false;

  function record(change: Change): void {
    if (finished) throw new Error(PASS_ENDED);
    changes.push(change);
  }

  /** One write at a time, each from the version that the last one left. */
  function write(call: 'flush' | 'finish'): Promise<void> {
    // Nothing can be stored on an object that is gone, and its clean-up must not fail for that.
    const pending = reconciled.place === 'gone' ? [] : changes;
    changes = [];
    const written = writing.then(async () => {
      const before = statusOf(reconciled.object);
      const status = pending.reduce((current, change) => change(current), before);
      for (let left = call === 'flush' ? 1 : FINAL_WRITE_TRIES; pending.length > 0; left--) {
        try {
          return await endpoint.write(reconciled, status, { strict: call === 'flush' });
        } catch (error) {
          if (left === 1) throw error;
          // An edit to the spec or the labels takes nothing from a status that says which generation it describes.
          await reconciled.rebase(error, (latest) => isDeepStrictEqual(statusOf(latest), before));
        }
      }
    });
    writing = written.catch(() => {});
    return written;
  }

  const status: StatusWriter<unknown> = {
    set(fields) {
      const patch = toPatch(fields);
      record((current) => merge(current, patch));
    },
    condition(type, value, reason, message = '') {
      if (!type || typeof type !== 'string') throw new TypeError('a condition needs a type, such as "Ready"');
      if (typeof value !== 'boolean' && value !== 'Unknown') {
        throw new TypeError(`the status of the condition ${type} must be true, false or 'Unknown'`);
      }
      if (!REASON.test(reason ?? '')) {
        throw new TypeError(
          `the reason of the condition ${type} must be one CamelCase word, got ${JSON.stringify(reason)}`,
        );
      }
      const condition = {
        type,
        status: value === 'Unknown' ? value : value ? ('True' as const) : ('False' as const),
        reason,
        // Through a Buffer, so that half a surrogate pair is what the server would store, and settles.
        message: Buffer.from(message.slice(0, MAX_MESSAGE_LENGTH)).toString(),
      };
      record((current) => {
        const { last } = reconciled.generations;
        const next = { ...condition, ...(last !== undefined && { observedGeneration: last }) };
        return withCondition(current, statusOf(reconciled.object), next);
      });
    },
    flush: () => (finished ? Promise.reject(new Error(PASS_ENDED)) : write('flush')),
  };

  return {
    status,
    finish(): Promise<void> {
      finished = true;
      return changes.length > 0 ? write('finish') : writing;
    },
  };
}

/** The transition is judged against what is stored, so a condition that flips and flips back within a pass stays put. */
function withCondition(status: Fields, stored: Fields, next: Omit<Condition, 'lastTransitionTime'>): Fields {
  const listOf = (fields: Fields) => (fields.conditions ?? []) as Condition[];
  const was = listOf(stored).find(({ type }) => type === next.type);
  const kept = was?.status === next.status ? was.lastTransitionTime : undefined;
  const condition = { lastTransitionTime: kept ?? `${new Date().toISOString().slice(0, 19)}Z`, ...next };
  // Fields that the server or another program added to an equal condition stay, or it would never settle.
  const isSame = kept && was?.reason === next.reason && (was.message ?? '') === next.message;
  const { observedGeneration } = next;
  const index = listOf(status).findIndex(({ type }) => type === next.type);
  const entry = isSame ? { ...was, ...(observedGeneration !== undefined && { observedGeneration }) } : condition;
  return { ...status, conditions: index < 0 ? [...listOf(status), entry] : listOf(status).with(index, entry) };
}
