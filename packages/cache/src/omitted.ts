import type { KubeObject, ObjectMeta } from '@keelson/client';

/**
 * Takes the place in the store of an object that the transform threw on. Readers never see it, but it is counted and
 * versioned like any other, so that it cannot hold up a catch-up.
 */
export class Omitted implements KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
  readonly error: Error;
  /** What handlers last got. They hear of no deletion, on which they would free what the object still holds. */
  lastShown: KubeObject | undefined;

  constructor({ apiVersion, kind, metadata }: KubeObject, error: Error) {
    this.apiVersion = apiVersion;
    this.kind = kind;
    this.metadata = metadata;
    this.error = error;
  }
}

export const isShown = (object: KubeObject | undefined): object is KubeObject =>
  object !== undefined && !(object instanceof Omitted);

/** The object as handlers know it. */
export const lastShown = (object: KubeObject | undefined) => (object instanceof Omitted ? object.lastShown : object);
