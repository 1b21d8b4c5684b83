/** `synced`: it can be read. `current`: it also holds every write that the current term inherited. */
export type Goal = 'synced' | 'current';

/** What keeps an informer from a goal. Without an error, it is only taking its time. */
export interface HoldUp {
  readonly error?: Error;
  /** It has synced, so whatever is wrong now is an outage. */
  readonly transient?: boolean;
}

/** The namespace of one watch. That of a watch over all namespaces, or of a cluster-scoped kind, is `undefined`. */
export type Namespace = string | undefined;
