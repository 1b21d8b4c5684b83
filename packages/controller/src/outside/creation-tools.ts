export interface Creation {
  /** 32 hex digits, the same in every attempt to make this thing. Send it as a tag or an idempotency key. */
  readonly token: string;
}

export interface FindOptions {
  /**
   * Resolves with the id of the thing that has this token, or with nothing. It is asked after an unknown outcome and after a
   * restore. Without it, the object is then `Stalled` until a person says what happened.
   */
  readonly find?: (creation: Creation) => Promise<string | null | undefined> | string | null | undefined;
  /** The longest that a create can take to show in `find`, after it was sent. @defaultValue 120_000 */
  readonly settleMs?: number;
}

export interface CreateOnceOptions extends FindOptions {
  /** Resolves with the id that the service chose. */
  readonly create: (creation: Creation) => Promise<string> | string;
  /** Whether an error of `create` proves that nothing was made. Any other leaves the outcome unknown. */
  readonly isRefusal?: (error: unknown) => boolean;
}

/** They need `standardStatus` and a `finalizer`. While an outcome is unknown they end the pass, which comes again. */
export interface CreationTools {
  /** Makes something outside the cluster, and resolves with its id. Later passes get the id with no call. */
  readonly createOnce: (name: string, options: CreateOnceOptions) => Promise<string>;
  /** The id by the same rules, without creating. Nothing means that nothing was made. */
  readonly createdId: (name: string, options?: FindOptions) => Promise<string | undefined>;
  /** For a thing that is certainly gone. The next `createOnce` makes another. */
  readonly forgetCreated: (name: string) => Promise<void>;
}
