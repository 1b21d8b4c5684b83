// A group's one record is the Lease that an unsharded replica would contend for, so that the two keep each other out.
// These names and formats are stored in clusters.
import type { Draft, Lease } from '@keelson/client';
import type { JsonPatch } from '@keelson/client/internal';
import { holderOf, nextRenewTime, transitionsOf } from '../record.js';

/** The Lease's holder while a group has it. The annotations count only then. */
export const GROUP = 'keelson.dev/shards';
export const SEAT_PREFIX = 'shard.keelson.dev/';
const LAYOUT = 'keelson.dev/shards';
const MEMBER_PREFIX = 'member.keelson.dev/';
const FREE = '-';

/** What can be held: a shard, by its index, or the leader's work. */
export type Seat = number | 'leader';

export interface Layout {
  readonly count: number;
  /** Stands for the functions that give objects their keys. */
  readonly key: string;
}

/** What a member says of itself. Its layout is the one that it asks for. */
export interface Entry extends Layout {
  readonly identity: string;
  /** Rises with each of its writes, so that no entry is ever stored twice. */
  readonly beat: number;
  /** How long others have to wait before they evict it. */
  readonly durationMs: number;
  /** The most shards that it takes. */
  readonly max?: number;
  readonly leaving?: boolean;
  /** Shards that it has loaded, and is waiting for. */
  readonly ready?: readonly number[];
  /** What it cannot work on for now. */
  readonly avoids?: readonly Seat[];
}

export type Holding =
  | { readonly member: string; readonly term: number; readonly hint?: undefined }
  | { readonly member?: undefined; readonly term?: undefined; readonly hint?: unknown };

export interface GroupRecord {
  readonly lease: Lease;
  readonly layout: Layout;
  /** By id. One that cannot be read has no entry, and is given nothing. */
  readonly members: ReadonlyMap<string, Entry | undefined>;
  readonly seats: ReadonlyMap<Seat, Holding>;
}

export const seatsOf = ({ count }: Layout): Seat[] => ['leader', ...Array.from({ length: count }, (_, index) => index)];
export const isSameLayout = (a: Layout, b: Layout) => a.count === b.count && a.key === b.key;
export const memberKey = (id: string) => MEMBER_PREFIX + id;
export const seatKey = (seat: Seat) => SEAT_PREFIX + seat;

/** The fence reads the term, up to the space. */
export const held = (term: number, member: string) => `${term} ${member}`;
export const free = (hint?: unknown) => (hint === undefined ? FREE : `${FREE} ${JSON.stringify(hint)}`);

function parse<T>(text: string | undefined): Partial<T> | undefined {
  try {
    return Object(JSON.parse(text!)) as Partial<T>;
  } catch {
    return undefined;
  }
}

/** Nothing unless a group has the Lease. A record that has been damaged is none: its members stop, and it runs out. */
export function readRecord(lease: Lease | undefined): GroupRecord | undefined {
  const annotations = lease?.metadata.annotations ?? {};
  const { count, key } = parse<Layout>(annotations[LAYOUT]) ?? {};
  if (!lease || holderOf(lease) !== GROUP || typeof key !== 'string' || !Number.isInteger(count)) return undefined;
  const layout = { count: count!, key };
  if (layout.count > Object.keys(annotations).length) return undefined;
  const seats = new Map<Seat, Holding>();
  for (const seat of seatsOf(layout)) {
    const [, term, rest = ''] = /^(\d+|-)(?: (.+))?$/s.exec(annotations[seatKey(seat)] ?? '') ?? [];
    if (!term) return undefined;
    seats.set(seat, term === FREE ? { hint: rest ? parse(rest) : undefined } : { term: Number(term), member: rest });
  }
  const members = new Map<string, Entry | undefined>();
  for (const [name, text] of Object.entries(annotations).filter(([name]) => name.startsWith(MEMBER_PREFIX))) {
    const entry = parse<Entry>(text);
    members.set(name.slice(MEMBER_PREFIX.length), Number.isFinite(entry?.durationMs) ? (entry as Entry) : undefined);
  }
  return { lease, layout, members, seats };
}

/** The annotations of a layout in which everything is free. */
export function layoutAnnotations({ count, key }: Layout): Record<string, string> {
  const seats = seatsOf({ count, key });
  return {
    [LAYOUT]: JSON.stringify({ count, key }),
    ...Object.fromEntries(seats.map((seat) => [seatKey(seat), free()])),
  };
}

/** An unsharded replica keeps annotations that it does not know, so those of an earlier group go in the same write. */
export function formed(bid: Draft<Lease>, id: string, entry: Entry): Draft<Lease> {
  const isOurs = (name: string) => name.startsWith(MEMBER_PREFIX) || name.startsWith(SEAT_PREFIX);
  const others = Object.entries(bid.metadata?.annotations ?? {}).filter(([name]) => !isOurs(name));
  const annotations = {
    ...Object.fromEntries(others),
    ...layoutAnnotations(entry),
    [memberKey(id)]: JSON.stringify(entry),
  };
  return { ...bid, metadata: { ...bid.metadata, annotations } };
}

export interface Change {
  /** Annotations to write, or with nothing to remove. Each that exists must still be as the record has it. */
  readonly set: Readonly<Record<string, string | undefined>>;
  /**
   * The new `leaseTransitions`, which must also still be as the record has it. So the changes that give it happen one after
   * another, each with knowledge of the last: joins, departures, takes and changes of the layout.
   */
  readonly transitions?: number;
  readonly spec?: Lease['spec'];
}

/** A JSON patch, so that members' heartbeats do not conflict. It renews the Lease too, for unsharded replicas to see. */
export function patchOf({ lease }: GroupRecord, { set, transitions, spec }: Change): JsonPatch {
  const test = (path: string, value: unknown) => ({ op: 'test' as const, path, value });
  const put = (path: string, value: unknown) =>
    value === undefined ? { op: 'remove' as const, path } : { op: 'add' as const, path, value };
  const pathOf = (name: string) => `/metadata/annotations/${name.replaceAll('/', '~1')}`;
  const stored = lease.metadata.annotations!;
  const fields = {
    renewTime: nextRenewTime(lease),
    ...(transitions !== undefined && { leaseTransitions: transitions }),
    ...spec,
  };
  return [
    test('/metadata/uid', lease.metadata.uid),
    test('/spec/holderIdentity', GROUP),
    ...(transitions === undefined ? [] : [test('/spec/leaseTransitions', transitionsOf(lease))]),
    ...Object.keys(set).flatMap((name) => (name in stored ? [test(pathOf(name), stored[name])] : [])),
    ...Object.entries(set).map(([name, value]) => put(pathOf(name), value)),
    ...Object.entries(fields).map(([name, value]) => put(`/spec/${name}`, value)),
  ];
}
