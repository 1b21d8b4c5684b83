import type { LabelSelector } from './selector.js';

export interface RequestOptions {
  readonly signal?: AbortSignal;
  /** For a list, how long the server may stay silent. @defaultValue the client's */
  readonly timeoutMs?: number;
}

/** Which objects a list or watch covers. */
export interface Selection {
  /** @defaultValue all namespaces */
  readonly namespace?: string;
  readonly labelSelector?: LabelSelector;
  readonly fieldSelector?: string;
  /** Objects come as `PartialObjectMetadata`, with nothing but their metadata. @defaultValue false */
  readonly metadataOnly?: boolean;
  /** Keeps `metadata.managedFields`, which is often half of an object. @defaultValue false */
  readonly managedFields?: boolean;
}

export interface ListOptions extends Selection, RequestOptions {
  /** Objects per request; 0 asks for all at once. @defaultValue 2_000 */
  readonly pageSize?: number;
}

export interface WatchOptions extends Selection {
  readonly signal?: AbortSignal;
  /** Where to resume. Without it, existing objects come first, as `ADDED`. */
  readonly resourceVersion?: string;
  /** Makes it a streaming list: existing objects, then a bookmark with `initialEventsEnd`. @defaultValue false */
  readonly sendInitialEvents?: boolean;
  /** When the server ends the watch, rounded up to seconds. @defaultValue 20_000 */
  readonly durationMs?: number;
  /** How long a silent watch is trusted. @defaultValue `durationMs` and 5 s more */
  readonly timeoutMs?: number;
  /** Called when the server has accepted the watch. */
  readonly onOpen?: () => void;
}

export interface WriteOptions extends RequestOptions {
  /** Such as `'status'` or `'scale'`. */
  readonly subresource?: string;
  /** @defaultValue the client's */
  readonly fieldManager?: string;
  readonly dryRun?: boolean;
  /** Keeps `metadata.managedFields` in the reply. Leaving it out halves the parsing. @defaultValue true */
  readonly managedFields?: boolean;
}

export interface PatchOptions extends WriteOptions {
  /** Sends an object as a strategic merge patch, which only built-in kinds take. @defaultValue false */
  readonly strategic?: boolean;
}

export interface ApplyOptions extends WriteOptions {
  /** Takes over fields that another manager owns, rather than failing with a conflict. @defaultValue false */
  readonly force?: boolean;
}

export interface DeleteOptions extends RequestOptions {
  readonly dryRun?: boolean;
  /** @defaultValue the key's `uid`, if it has one */
  readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string };
  /** @defaultValue that of a deletion already under way, otherwise `'Background'` */
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
  readonly gracePeriodSeconds?: number;
}

export type WriteHeaders = Readonly<Record<string, string | string[]>>;
