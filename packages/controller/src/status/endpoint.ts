import { ApiError, ForbiddenError, type Condition, type Resource } from '@keelson/client';
import { resourceName } from '@keelson/client/internal';
import type { Clock, Logger } from '@keelson/lifecycle';
import { isBuiltIn, isZeroValue } from '../built-in.js';
import { difference, isFields, type Fields } from '../merge.js';
import type { ReconciledObject } from '../reconciled-object.js';

/** The status cannot be stored as it was given. */
export class StatusError extends Error {
  override readonly name = 'StatusError';
}

/** Many kinds have conditions without these, which is no fault of the author's. */
const OPTIONAL_FIELDS = ['status.conditions[].observedGeneration', 'status.conditions[].message'];
/** After this long, a dropped field is offered again, since the CRD may have been updated. */
const DROPPED_FOR_MS = 300_000;
const MAX_DROPPED = 1_000;

/** Stores the status of one kind's objects, and learns where the server keeps it and which fields it drops. */
export class StatusEndpoint {
  readonly #resource: Resource;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #droppedAt = new Map<string, number>();
  #hasSubresource = true;

  constructor(resource: Resource, clock: Clock, log: Logger) {
    this.#resource = resource;
    this.#clock = clock;
    this.#log = log;
  }

  /** Writes what differs. With `strict`, a field that the server drops is an error, and otherwise a warning. */
  async write(reconciled: ReconciledObject, desired: Fields, { strict }: { readonly strict: boolean }): Promise<void> {
    const before = reconciled.status;
    const isFutile = (path: string) =>
      (!strict || OPTIONAL_FIELDS.includes(path)) &&
      this.#clock.now() - (this.#droppedAt.get(path) ?? -Infinity) < DROPPED_FOR_MS;
    if (!difference(before, this.#withoutAbsent(desired, before, isFutile))) return;

    const sent = await this.#send(reconciled, desired);
    const dropped = new Set<string>();
    this.#withoutAbsent(sent, reconciled.status, (path) => Boolean(dropped.add(path)));
    const lost = [...dropped].filter((path) => !OPTIONAL_FIELDS.includes(path));
    const news = lost.filter((path) => !this.#droppedAt.has(path));
    if (this.#droppedAt.size > MAX_DROPPED) this.#droppedAt.clear();
    for (const path of dropped) this.#droppedAt.set(path, this.#clock.now());
    if (strict && lost.length > 0) throw new StatusError(this.#describeLoss(lost));
    if (news.length > 0) this.#log.warn({ fields: news }, this.#describeLoss(news));
  }

  /** Resolves with the patch that was sent. */
  async #send(reconciled: ReconciledObject, desired: Fields, mayRetry = true): Promise<Fields> {
    const viaSubresource = this.#hasSubresource;
    const { generation } = reconciled.object.metadata;
    const status = difference(reconciled.status, viaSubresource ? desired : restamp(reconciled, desired)) ?? {};
    const hasMoved = async () => mayRetry && (await this.#discover(reconciled)) !== viaSubresource;
    try {
      await reconciled.patch({ status }, viaSubresource ? 'status' : undefined);
    } catch (error) {
      // RBAC answers before the server looks for the subresource.
      if (!(error instanceof ApiError && [403, 404].includes(error.code))) throw error;
      if (await hasMoved()) return this.#send(reconciled, desired, false);
      if (viaSubresource || !(error instanceof ForbiddenError)) throw error;
      const fix = `declare the right to patch ${resourceName(this.#resource)} with manager.requires`;
      throw new StatusError(`${this.#resource.kind} has no status subresource: ${fix}`, { cause: error });
    }
    // Once a CRD has the subresource, a write to the object itself leaves the status as it is.
    const wasIgnored = !viaSubresource && reconciled.object.metadata.generation === generation;
    return wasIgnored && (await hasMoved()) ? this.#send(reconciled, desired, false) : status;
  }

  async #discover({ client }: ReconciledObject): Promise<boolean> {
    const resource = this.#resource;
    const hasSubresource = await client.serves({ ...resource, plural: `${resource.plural}/status` });
    if (!hasSubresource && isBuiltIn(resource)) {
      throw new StatusError(`a ${resource.kind} has no status: report on it with events instead`);
    }
    return (this.#hasSubresource = hasSubresource);
  }

  /** `wanted`, less the fields that `stored` lacks and `omit` agrees to. A built-in kind's zero values are not asked about. */
  #withoutAbsent(wanted: Fields, stored: Fields, omit: (path: string) => boolean): Fields {
    const omitsZeroValues = isBuiltIn(this.#resource);
    function prune(value: unknown, actual: unknown, path: string): unknown {
      if (Array.isArray(value) && Array.isArray(actual)) {
        return value.map((item, at) => prune(item, actual[at], `${path}[]`));
      }
      if (!isFields(value) || !isFields(actual)) return value;
      const kept = Object.entries(value).filter(([name, field]) => {
        if (Object.hasOwn(actual, name)) return true;
        return field !== null && !(omitsZeroValues && isZeroValue(field)) && !omit(`${path}.${name}`);
      });
      return Object.fromEntries(kept.map(([name, field]) => [name, prune(field, actual[name], `${path}.${name}`)]));
    }
    return prune(wanted, stored, 'status') as Fields;
  }

  #describeLoss(paths: readonly string[]): string {
    const fix = isBuiltIn(this.#resource) ? 'has no such field' : 'lacks it: add it to the CRD, and apply that';
    return `the server did not store ${paths.join(', ')}, as the schema of ${resourceName(this.#resource)} ${fix}`;
  }
}

/**
 * Without the subresource, a write to the status raises the generation. What describes the spec that this pass saw must
 * name the new one, or it would look out of date for ever.
 */
function restamp({ object, generations }: ReconciledObject, status: Fields): Fields {
  const { first, last } = generations;
  if (first === undefined || last === undefined || last !== object.metadata.generation) return status;
  const stamp = <T extends { observedGeneration?: unknown }>(fields: T): T =>
    Number(fields.observedGeneration) >= first ? { ...fields, observedGeneration: last + 1 } : fields;
  const conditions = status.conditions as Condition[] | undefined;
  return { ...stamp(status), ...(Array.isArray(conditions) && { conditions: conditions.map(stamp) }) };
}
