import { createHash } from 'node:crypto';
import type { Draft, Frozen, KubeObject } from '@keelson/client';
import { isFields } from './merge.js';

const MAX_ANSWERS = 50_000;

export const digest = (text: string) => createHash('sha256').update(text).digest('hex').slice(0, 16);

/** Tells whether applying a child would change nothing. */
export class Settled {
  /** By UID, for children that the server stores in other words, such as `500m` for `0.5`: what it made of what. */
  readonly #answers = new Map<string, string>();

  has(stored: Frozen<KubeObject>, desired: Draft<KubeObject>): boolean {
    if (contains(stored, desired)) return true;
    const answer = this.#answers.get(stored.metadata.uid);
    return answer !== undefined && answer === answerOf(stored, desired);
  }

  learn(reply: Frozen<KubeObject>, desired: Draft<KubeObject>): void {
    this.#answers.delete(reply.metadata.uid);
    if (contains(reply, desired)) return;
    this.#answers.set(reply.metadata.uid, answerOf(reply, desired));
    if (this.#answers.size > MAX_ANSWERS) this.#answers.delete(this.#answers.keys().next().value!);
  }
}

/** Leaves out what moves by itself: the status, the version, and others' labels and annotations. */
function answerOf(stored: Frozen<KubeObject> & { readonly status?: unknown }, desired: Draft<KubeObject>): string {
  const { apiVersion, kind, metadata, status, ...body } = stored;
  const applied = (['labels', 'annotations'] as const).map((map) =>
    Object.keys(desired.metadata?.[map] ?? {}).map((name) => metadata[map]?.[name]),
  );
  return digest(JSON.stringify([desired, body, applied, metadata.ownerReferences, metadata.finalizers]));
}

/** Whether every value in `desired` is in `actual`. The server leaves out empty maps and lists. */
function contains(actual: unknown, desired: unknown): boolean {
  if (Array.isArray(desired)) {
    const items = (actual ?? []) as unknown[];
    return items.length === desired.length && desired.every((item, index) => contains(items[index], item));
  }
  if (!isFields(desired)) return desired === undefined || (actual ?? null) === desired;
  if ('toJSON' in desired) return JSON.stringify(actual) === JSON.stringify(desired);
  const fields = isFields(actual) ? actual : {};
  return Object.entries(desired).every(([name, value]) => contains(fields[name], value));
}
