import { describeError } from '@keelson/lifecycle/internal';

/** A hook threw, timed out, or never got what it needs. */
export class HookError extends Error {
  override readonly name = 'HookError';
  readonly checkpoint: string;
  readonly hook: string;

  constructor(checkpoint: string, hook: string, cause: Error) {
    super(`hook "${hook}" at ${checkpoint} failed: ${describeError(cause)}`, { cause });
    this.checkpoint = checkpoint;
    this.hook = hook;
  }
}
