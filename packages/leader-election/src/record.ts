import type { Draft, Lease, ObjectKey } from '@keelson/client';
import { microTime } from '@keelson/client/internal';

/** Holds `{ "term": number, "hint": … }`. client-go keeps annotations that it does not know, hence the term. */
const HINT_ANNOTATION = 'keelson.dev/handover';
/** Half of what the server allows for all annotations of an object. */
const MAX_HINT_BYTES = 128 * 1024;

export const holderOf = (lease: Lease | undefined): string => lease?.spec?.holderIdentity ?? '';
export const transitionsOf = (lease: Lease): number => lease.spec?.leaseTransitions ?? 0;
export const durationOf = (lease: Lease, fallback: { readonly leaseDurationMs: number }): number =>
  (lease.spec?.leaseDurationSeconds ?? 0) * 1_000 || fallback.leaseDurationMs;

export function acquired(
  lease: Lease | undefined,
  key: ObjectKey,
  holder: string,
  number: number,
  durationMs: number,
): Draft<Lease> {
  const now = microTime();
  const { [HINT_ANNOTATION]: _spent, ...annotations } = lease?.metadata.annotations ?? {};
  return {
    metadata: { ...key, ...lease?.metadata, annotations },
    spec: {
      ...lease?.spec,
      holderIdentity: holder,
      leaseDurationSeconds: Math.ceil(durationMs / 1_000),
      acquireTime: now,
      renewTime: now,
      leaseTransitions: number,
    },
  };
}

/** Standbys know a renewal only as a change, so its time rises even while the wall clock stands still or goes back. */
export const nextRenewTime = ({ spec }: Lease): string =>
  microTime(Math.max(Date.now(), (Date.parse(spec?.renewTime ?? '') || 0) + 1));

export function renewed(lease: Lease): Lease {
  return { ...lease, spec: { ...lease.spec, renewTime: nextRenewTime(lease) } };
}

/** As client-go releases. */
export function released<T extends Draft<Lease>>(lease: T): T {
  const now = microTime();
  const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1, acquireTime: now, renewTime: now };
  return { ...lease, spec };
}

/** Throws if the hint is not JSON, or is too long. */
export function withHint(lease: Lease, hint: unknown): Lease {
  const note = JSON.stringify({ term: transitionsOf(lease), hint });
  const bytes = Buffer.byteLength(note);
  if (bytes > MAX_HINT_BYTES) throw new RangeError(`the hint takes ${bytes} bytes, and ${MAX_HINT_BYTES} are allowed`);
  const annotations = { ...lease.metadata.annotations, [HINT_ANNOTATION]: note };
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}

/** Only what the very last leader left as it released. Having no hint is always safe. */
export function hintOf(lease: Lease | undefined): unknown {
  const note = lease?.metadata.annotations?.[HINT_ANNOTATION];
  if (!note || holderOf(lease)) return undefined;
  try {
    const { term, hint } = JSON.parse(note) as { term?: unknown; hint?: unknown };
    return term === transitionsOf(lease) ? hint : undefined;
  } catch {
    return undefined;
  }
}
