import { ApiError } from '@keelson/client';
import { formatKey } from '@keelson/client/internal';
import { causesOf, type PassRecord } from '@keelson/lifecycle/internal';
import { describeForOwner } from './failures.js';
import type { RunningPass, WriteRecord } from './pass-scope.js';
import { describeCause } from './reasons.js';

/** Of keys that are in trouble, and again of those that are not. With the bounds on a record, this fixes the memory. */
const MAX_KEYS = 250;
const MAX_PASSES = 5;
const MAX_TEXT = 400;

export interface EndedPass extends Pick<RunningPass, 'causes' | 'writes' | 'waitingFor'> {
  readonly endedAt: number;
  readonly durationMs: number;
  readonly failure?: Pick<PassRecord, 'step' | 'error'>;
}

/** The last few passes of recent keys. A key in trouble is pushed out only by others that are in trouble. */
export class History {
  /** Both are least recent first. */
  readonly #troubled = new Map<string, EndedPass[]>();
  readonly #others = new Map<string, EndedPass[]>();

  add(key: string, pass: EndedPass, { isTroubled }: { readonly isTroubled: boolean }): void {
    const passes = [pass, ...this.of(key)].slice(0, MAX_PASSES);
    this.#troubled.delete(key);
    this.#others.delete(key);
    const kept = (isTroubled ? this.#troubled : this.#others).set(key, passes);
    if (kept.size > MAX_KEYS) kept.delete(kept.keys().next().value!);
  }

  /** Newest first. */
  of(key: string): readonly EndedPass[] {
    return this.#troubled.get(key) ?? this.#others.get(key) ?? [];
  }
}

/** Quotes no value: an author's error may quote anything, and so may the server when it finds a field invalid. */
export function failureOf({ step }: RunningPass, error: Error): EndedPass['failure'] {
  const refusal = causesOf(error).find((cause) => cause instanceof ApiError);
  const fields = refusal?.details?.causes?.flatMap(({ field }) => field ?? []) ?? [];
  const mayQuote = refusal && ([400, 422, 500].includes(refusal.code) || refusal.message.includes('denied'));
  const text = mayQuote
    ? `${step} failed: the server answered ${refusal.code}${fields.length > 0 ? ` about ${fields.join(', ')}` : ''}`
    : describeForOwner(step, refusal ?? error);
  return { step, error: text.slice(0, MAX_TEXT) };
}

export function toRecord({ endedAt, durationMs, causes, writes, waitingFor, failure }: EndedPass): PassRecord {
  return {
    startedAt: new Date(endedAt - durationMs).toISOString(),
    durationMs: Math.round(durationMs),
    reasons: causes.map(describeCause),
    writes: writes.map(describeWrite),
    waitingFor,
    ...failure,
  };
}

function describeWrite({ write: { verb, resource, namespace, name = '', subresource }, outcome }: WriteRecord): string {
  const result = typeof outcome === 'number' ? ` (refused: ${outcome})` : outcome === 'unknown' ? ' (no reply)' : '';
  return `${verb} ${resource.kind} ${formatKey({ namespace, name })}${subresource ? `/${subresource}` : ''}${result}`;
}
