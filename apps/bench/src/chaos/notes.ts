/** What the run does or sees that leaves no write in etcd. */
export type Note = Exit | LateWrite | Milestone;

/** A replica's process has ended. */
export interface Exit {
  readonly kind: 'exit';
  readonly replica: string;
  /** The signal that the run sent it first, if any. */
  readonly asked?: 'SIGTERM' | 'SIGKILL';
  /** Whether it outlasted the grace period after a SIGTERM, and had to be killed. */
  readonly hung?: boolean;
  /** Its exit code, or the signal that ended it. */
  readonly ending: number | string;
  readonly lastWords: string;
}

/** A write that reached the API server when a later term than its own had begun. */
export interface LateWrite {
  readonly kind: 'late write';
  readonly request: string;
  /** The number that it carried, if it carried one. */
  readonly term?: number;
  /** `failed` is for any other reason than the fence, such as a conflict, and proves nothing. */
  readonly outcome: 'fenced off' | 'admitted' | 'failed';
  /** Whether the later term had sent a write of its own. Until then, the server may not have seen it on the Lease. */
  readonly successorAtWork: boolean;
  /** Whether that term's status showed nothing wrong with the fence. Known only for a write that was admitted. */
  readonly shownAsFenced?: boolean;
}

export type Milestone =
  | { readonly kind: 'fence deleted' | 'API server restarted' }
  /** No process that has seen the Lease with this uid runs any more. */
  | { readonly kind: 'all replicas stopped'; readonly lease: string };
