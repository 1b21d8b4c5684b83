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
  /** One of the route's `subresources`, or nothing for the object itself. */
  readonly subresource?: string;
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

/** What `kubectl scale` and autoscalers write. */
interface Scale extends KubeObject {
  spec: { replicas?: number };
  status?: { replicas: number; selector?: string };
}

/** Most subresources bring the whole object. These bring one of another kind. */
interface ObjectOfSubresource {
  scale: Scale;
  eviction: KubeObject;
  binding: KubeObject;
  token: KubeObject;
}

type Foreign = keyof ObjectOfSubresource;
type Own<Sub extends string> = { readonly subresource?: Exclude<Sub, Foreign> };
type Validated<T extends KubeObject, Op extends Operation, Sub extends string> =
  | (AdmissionRequest<T, Op> & Own<Sub>)
  | (Sub extends Foreign ? AdmissionRequest<ObjectOfSubresource[Sub], Op> & { readonly subresource: Sub } : never);
type Mutated<T extends KubeObject, Op extends 'CREATE' | 'UPDATE', Sub extends string> =
  | (MutationRequest<T, Op> & Own<Sub>)
  | (Sub extends Foreign ? MutationRequest<ObjectOfSubresource[Sub], Op> & { readonly subresource: Sub } : never);

/** Returning nothing admits. Anything else does not. */
type Decision = void | Denial | Promise<void | Denial>;

export type ValidatingHandler<
  T extends KubeObject,
  Op extends Operation = 'CREATE' | 'UPDATE',
  Sub extends string = never,
> = (request: Validated<T, Op, Sub>, context: AdmissionContext) => Decision;

export type MutatingHandler<
  T extends KubeObject,
  Op extends 'CREATE' | 'UPDATE' = 'CREATE' | 'UPDATE',
  Sub extends string = never,
> = (request: Mutated<T, Op, Sub>, context: AdmissionContext) => Decision;
