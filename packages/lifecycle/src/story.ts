/** A key whose passes keep causing the next, by rewriting an object. */
export interface HotLoop {
  readonly key: string;
  /** As in `ConfigMap shop/cart`. */
  readonly object: string;
  readonly paths: readonly string[];
}

/** A child whose fields a key's passes keep putting back. */
export interface Fight extends HotLoop {
  /** The field manager that keeps changing them, unless it only removes them. */
  readonly manager?: string;
}

export interface PassRecord {
  /** An ISO timestamp. */
  readonly startedAt: string;
  readonly durationMs: number;
  readonly reasons: readonly string[];
  /** The first few. */
  readonly writes: readonly string[];
  /** The child that was not ready. */
  readonly waitingFor?: string;
  /** The step that failed, and how. */
  readonly step?: string;
  readonly error?: string;
}

/** Where one key of a component stands, and how it got there. It holds names and paths, and never a field's value. */
export interface KeyStory {
  readonly state:
    | 'running'
    | 'queued'
    | 'blocked'
    | 'backing-off'
    | 'given-up'
    | 'waiting'
    | 'paused'
    | 'filtered-out'
    | 'invalid'
    | 'idle'
    | 'standby'
    | 'unknown';
  /** With sharding, the key's. */
  readonly shard?: number;
  readonly message?: string;
  /** When a retry or a timer is due. */
  readonly nextPassInMs?: number;
  /** How many passes in a row have failed. */
  readonly attempts?: number;
  /** If it is being deleted: since when, and what holds it. */
  readonly deletion?: { readonly since: string; readonly finalizers: readonly string[] };
  readonly hotLoop?: HotLoop;
  readonly fights?: readonly Fight[];
  /** Newest first. */
  readonly passes: readonly PassRecord[];
}
