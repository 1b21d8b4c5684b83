import type { Fight, HotLoop, KeyStory } from './story.js';

/** A component that is in trouble cannot be so without its cause. */
export type ComponentState =
  | { readonly state: 'pending' | 'starting' | 'standby' | 'running' | 'stopping' | 'stopped' }
  | { readonly state: 'degraded' | 'retrying' | 'failed'; readonly error: Error };

/** What a component can add to its state. Lists are bounded by whoever reports them. */
export interface ComponentDetails {
  /** When its server was last heard from, as an ISO timestamp. */
  readonly lastContact?: string;
  readonly objects?: number;
  readonly queueDepth?: number;
  /** Work in progress, longest first. */
  readonly active?: readonly { readonly key: string; readonly runningMs: number; readonly overdue: boolean }[];
  readonly failing?: readonly { readonly key: string; readonly attempts: number; readonly message: string }[];
  /** How many keys are failing, of which `failing` lists the first, and how many of them will not be retried. */
  readonly failingKeys?: number;
  readonly givenUpKeys?: number;
  /** When the next retry or timer of any key is due. */
  readonly nextPassInMs?: number;
  readonly hotLoops?: readonly HotLoop[];
  readonly fights?: readonly Fight[];
  /** Only those that are in trouble. */
  readonly namespaces?: readonly { readonly name: string; readonly message: string }[];
  /** Of a webhook server, as an ISO timestamp. */
  readonly certificateExpiresAt?: string;
  /** Of a leader's elector: `enforced`, `not enforced`, or `unfenced: <why>`. */
  readonly fence?: string;
}

export interface ComponentDeclaration {
  readonly name: string;
  readonly kind: string;
  /** Whether the whole process is unready while this component is down. @defaultValue false */
  readonly critical?: boolean;
  /** Called whenever a snapshot is taken. */
  readonly details?: () => ComponentDetails;
  /** Gives nothing while the component is not running. */
  readonly explain?: (key: string) => Promise<KeyStory | undefined>;
}

export interface ComponentReporter {
  set(state: ComponentState): void;
  remove(): void;
}

export interface Timing {
  readonly name: string;
  /** An ISO timestamp. */
  readonly startedAt: string;
  readonly durationMs: number;
}

export interface PassedCheckpoint extends Timing {
  /** The number of the term that it belongs to, if any. */
  readonly term?: number;
  readonly hooks: readonly (Timing & { readonly failed: boolean })[];
}

export interface Leadership {
  readonly identity: string;
  readonly leader: boolean;
  /** Who leads, as far as this replica knows. */
  readonly holder?: string;
  /** The number of this replica's term, while it leads. */
  readonly term?: number;
  /** Whether the API server refuses this replica's writes once it has been deposed. */
  readonly fenced?: boolean;
  readonly lastTerm?: LastTerm;
}

/** How this replica's latest term ended. */
export interface LastTerm {
  readonly number: number;
  /** An ISO timestamp. */
  readonly endedAt: string;
  readonly reason: string;
  readonly message?: string;
}

export interface ShardHolding {
  readonly index: number;
  readonly holder?: string;
  readonly term?: number;
}

export interface EventLoopState {
  /** The worst delay of a timer in the last minute. */
  readonly lagMs: number;
  /** The latest that endangered the Lease, and the work that was running. */
  readonly lastStall?: { readonly at: string; readonly durationMs: number; readonly work: readonly string[] };
}

/** Where every package says what state it is in. `@keelson/status` turns that into probes and a page. */
export interface StatusReporter {
  /** The component begins as `pending`. Throws when its name is taken. */
  component(declaration: ComponentDeclaration): ComponentReporter;
  /** Whether a component has that name. */
  has(name: string): boolean;
  /** The state of the process as a whole. */
  service(state: ComponentState): void;
  checkpoint(checkpoint: PassedCheckpoint): void;
  leadership(leadership: Leadership): void;
  shards(shards: readonly ShardHolding[]): void;
  eventLoop(read: () => EventLoopState): void;
  /** Says that only a restart can mend the process, until the returned undo is called. */
  wedged(name: string, error: Error): () => void;
}

export const noStatus: StatusReporter = {
  component: () => ({ set() {}, remove() {} }),
  has: () => false,
  service() {},
  checkpoint() {},
  leadership() {},
  shards() {},
  eventLoop() {},
  wedged: () => () => {},
};
