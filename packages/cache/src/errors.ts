import type { Frozen, KubeObject } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { causesOf } from '@keelson/lifecycle/internal';

/** `get` found an object whose spec does not fit the resource's schema, as after the schema was tightened. */
export class InvalidObjectError extends Error {
  override readonly name = 'InvalidObjectError';
  /** Such as `spec.size does not fit the schema: …`. */
  readonly reason: string;
  /** As it is stored. It is not enumerable, so that no log shows it. */
  declare readonly object: Frozen<KubeObject>;

  constructor(kind: string, object: Frozen<KubeObject>, reason: string) {
    super(`${kind} ${formatKey(object.metadata)} is invalid: ${reason}`);
    this.reason = reason;
    Object.defineProperty(this, 'object', { value: object });
  }
}

/** An informer was read while it was still trying to sync, or by a hook before it had caught up. Trying again can help. */
export class CacheBehindError extends Error {
  override readonly name = 'CacheBehindError';
}

export const isBehind = (error: unknown) => causesOf(error).some((cause) => cause instanceof CacheBehindError);
