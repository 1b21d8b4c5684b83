// Lists, indexes and handlers give an object as it is stored, and one from before a schema was tightened may lack any
// field. Such a claim still holds its address, and such a pool its range, so code outside `reconcile` reads specs here.
import { parseRange, type Range } from './addresses.js';

interface Stored<Field extends string> {
  readonly spec?: Readonly<Partial<Record<Field, unknown>>>;
}

export function poolNameOf({ spec }: Stored<'pool'>): string | undefined {
  return typeof spec?.pool === 'string' && spec.pool !== '' ? spec.pool : undefined;
}

export function rangeOf({ spec }: Stored<'cidr'>): Range | undefined {
  return typeof spec?.cidr === 'string' ? parseRange(spec.cidr) : undefined;
}
