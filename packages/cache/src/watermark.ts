import type { KubeObject } from '@keelson/client';
import { hasReached, isResourceVersion } from '@keelson/client/internal';

/**
 * Sums up a collection as it stood at `version`. A copy that has seen everything up to `newest` holds each of its objects,
 * and can differ only by objects deleted since. So if the counts agree too, the copy is that very state, even though a
 * quiet watch would never reach `version` by itself.
 */
export interface Watermark {
  readonly version: string;
  /** The highest version among the objects. */
  readonly newest: string;
  readonly count: number;
}

export class Tally {
  newest = '0';
  count = 0;

  add({ metadata: { resourceVersion } }: KubeObject): void {
    if (hasReached(resourceVersion, this.newest)) this.newest = resourceVersion;
    this.count++;
  }

  at(version: string): Watermark {
    return { version, newest: this.newest, count: this.count };
  }
}

export function isWatermark(value: unknown): value is Watermark {
  const { version, newest, count } = Object(value) as Partial<Watermark>;
  return isResourceVersion(version) && isResourceVersion(newest) && Number.isInteger(count);
}
