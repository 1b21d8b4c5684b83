import type { Frozen, KubeObject, ObjectMeta } from '@keelson/client';
import type { Logger } from '@keelson/lifecycle';
import type { Denial } from './denial.js';

/** A patch or an apply arrives as the `CREATE` or `UPDATE` that it amounts to. */
export type Operation = 'CREATE' | 'UPDATE' | 'DELETE';

export interface UserInfo {
  readonly username?: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

interface RequestFields {
  readonly uid: string;
  /** Missing while the server has yet to generate it. */
  readonly name?: string;
  readonly namespace?: string;
  readonly userInfo: UserInfo;
  /** Nothing will be stored, so the handler must cause no side effect. */
  readonly dryRun: boolean;
}

interface ObjectsOf<Created, Updated, Stored> {
  CREATE: { readonly operation: 'CREATE'; readonly object: Created; readonly oldObject?: undefined };
  UPDATE: { readonly operation: 'UPDATE'; readonly object: Updated; readonly oldObject: Stored };
  DELETE: { readonly operation: 'DELETE'; readonly object?: undefined; readonly oldObject: Stored };
}

/** What a validating handler judges. The object has passed its schema; a new one has no `resourceVersion` yet. */
export type AdmissionRequest<T extends KubeObject, Op extends Operation = Operation> = RequestFields &
  ObjectsOf<Frozen<T>, Frozen<T>, Frozen<T>>[Op];

type Unstored<T> = Omit<T, 'metadata'> & { metadata: Partial<ObjectMeta> };

/** `object` is a draft to edit in place. It has not passed its schema yet, so even a required field may be missing. */
export type MutationRequest<
  T extends KubeObject,
  Op extends 'CREATE' | 'UPDATE' = 'CREATE' | 'UPDATE',
> = RequestFields & ObjectsOf<Unstored<T>, T, Frozen<T>>[Op];

export interface AdmissionContext {
  /** Aborts when the request is over: it is answered, time is up, the caller has gone, or a stop has cut it off. */
  readonly signal: AbortSignal;
  readonly log: Logger;
  /** Shows a line to whoever made the request, whether or not it is admitted. */
  readonly warn: (text: string) => void;
}

/** Returning nothing admits. Anything else does not. */
type Decision = void | Denial | Promise<void | Denial>;

export type ValidatingHandler<T extends KubeObject, Op extends Operation = 'CREATE' | 'UPDATE'> = (
  request: AdmissionRequest<T, Op>,
  context: AdmissionContext,
) => Decision;

export type MutatingHandler<T extends KubeObject, Op extends 'CREATE' | 'UPDATE' = 'CREATE' | 'UPDATE'> = (
  request: MutationRequest<T, Op>,
  context: AdmissionContext,
) => Decision;
