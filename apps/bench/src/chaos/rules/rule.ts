import type { Note } from '../notes.js';
import type { Change, Stored } from '../objects.js';

export interface Violation {
  readonly rule:
    | 'held twice'
    | 'changed'
    | 'outside its pool'
    | 'wrong ConfigMap'
    | 'ConfigMap lost'
    | 'invalid claim served'
    | 'wrong finalizer'
    | 'wrong condition'
    | 'not served'
    | 'left behind'
    | 'stalled'
    | 'term number'
    | 'two leaders'
    | 'not fenced'
    | 'wrong exit';
  readonly message: string;
}

export type Flag = (rule: Violation['rule'], what: string) => void;

/** Judges one side of a history. */
export interface Rule {
  /** The state already holds the change. `previous` is the version before it, under the same uid. */
  onWrite?(change: Change, previous: Stored | undefined): void;
  onNote?(note: Note): void;
  onEnd?(): void;
}

export const title = (kind: string, { metadata }: Stored): string => `${kind} ${metadata.name} (${metadata.uid})`;
