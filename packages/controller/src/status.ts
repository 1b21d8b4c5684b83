import { isDeepStrictEqual } from 'node:util';
import type { Condition, MergePatch } from '@keelson/client';
import { difference, merge, toPatch, type Fields } from './merge.js';
import type { Subject } from './subject.js';

type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : never;

/** Collects changes to the status. They are written in one request when the pass ends, even by a throw, if any differ. */
export interface StatusWriter<T> {
  /** Merges, as a merge patch does. `null` or `undefined` removes a field. */
  set(fields: MergePatch<StatusOf<T>>): void;
  /** Sets `observedGeneration`, and moves `lastTransitionTime` only when the status of the condition changes. */
  condition(type: string, status: boolean | 'Unknown', reason: string, message?: string): void;
  /** Writes now, conditional on the object's version. If it throws, the changes so far are dropped. */
  flush(): Promise<void>;
}

type Change = (status: Fields) => Fields;

const REASON = /^[A-Za-z]([\w,:]{0,1022}\w)?$/;
const MAX_MESSAGE_LENGTH = 32_768;
const FINAL_WRITE_TRIES = 3;

const statusOf = (object: object): Fields => (object as { status?: Fields }).status ?? {};

export function createStatusWriter(subject: Subject): { status: StatusWriter<unknown>; finish(): Promise<void> } {
  const { generation } = subject.object.metadata;
  let changes: Change[] = [];
  let writing = Promise.resolve();
  let finished = false;

  function record(change: Change): void {
    if (finished) throw new Error('the pass has ended, so this status would never be written: await what sets it');
    changes.push(change);
  }

  /** One write at a time, each from the version that the last one left. */
  function write(tries: number): Promise<void> {
    const pending = changes;
    changes = [];
    const written = writing.then(async () => {
      const before = statusOf(subject.object);
      const status = difference(
        before,
        pending.reduce((current, change) => change(current), before),
      );
      for (let left = tries; status; left--) {
        try {
          return await subject.patch({ status }, 'status');
        } catch (error) {
          if (left === 1) throw error;
          // An edit to the spec or the labels takes nothing from a status that says which generation it describes.
          await subject.rebase(error, (latest) => isDeepStrictEqual(statusOf(latest), before));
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
        ...(generation !== undefined && { observedGeneration: generation }),
      };
      record((current) => withCondition(current, statusOf(subject.object), condition));
    },
    flush: () => write(1),
  };

  return {
    status,
    finish() {
      finished = true;
      return changes.length > 0 ? write(FINAL_WRITE_TRIES) : writing;
    },
  };
}

/** The transition is judged against what is stored, so a condition that flips and flips back within a pass stays put. */
function withCondition(status: Fields, stored: Fields, next: Omit<Condition, 'lastTransitionTime'>): Fields {
  const listOf = (fields: Fields) => (fields.conditions ?? []) as Condition[];
  const was = listOf(stored).find(({ type }) => type === next.type);
  const kept = was?.status === next.status ? was.lastTransitionTime : undefined;
  const condition = { lastTransitionTime: kept ?? `${new Date().toISOString().slice(0, 19)}Z`, ...next };
  // Some CRDs, and most built-in kinds, drop an empty message or the generation. Writing those again would never settle.
  const isSame =
    kept &&
    was?.reason === next.reason &&
    (was.message ?? '') === next.message &&
    (was.observedGeneration ?? next.observedGeneration) === next.observedGeneration;
  const index = listOf(status).findIndex(({ type }) => type === next.type);
  const entry = isSame ? was : condition;
  return { ...status, conditions: index < 0 ? [...listOf(status), entry] : listOf(status).with(index, entry) };
}
