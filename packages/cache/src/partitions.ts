import { ResourceNotServedError } from '@keelson/client';
import type { Goal, HoldUp, Namespace } from './hold-up.js';
import type { Partition } from './partition.js';

/** The partitions of a running informer. It keeps the few that need attention apart, since there can be thousands. */
export class Partitions implements Iterable<Partition> {
  readonly #byNamespace = new Map<Namespace, Partition>();
  readonly #notCurrent = new Set<Partition>();
  readonly #troubled = new Set<Partition>();
  readonly #inDoubt = new Set<Partition>();

  [Symbol.iterator](): Iterator<Partition> {
    return this.#byNamespace.values();
  }

  get size(): number {
    return this.#byNamespace.size;
  }

  get troubled(): ReadonlySet<Partition> {
    return this.#troubled;
  }

  get inDoubt(): ReadonlySet<Partition> {
    for (const partition of this.#inDoubt) if (!partition.inDoubt) this.#inDoubt.delete(partition);
    return this.#inDoubt;
  }

  get(namespace: Namespace): Partition | undefined {
    return this.#byNamespace.get(namespace);
  }

  add(partition: Partition): void {
    this.#byNamespace.set(partition.namespace, partition);
    this.update(partition);
  }

  delete(partition: Partition): void {
    this.#byNamespace.delete(partition.namespace);
    this.update(partition);
  }

  update(partition: Partition): void {
    const isMember = this.get(partition.namespace) === partition;
    const keepIf = (set: Set<Partition>, wanted: unknown) =>
      isMember && wanted ? set.add(partition) : set.delete(partition);
    keepIf(this.#notCurrent, !partition.hasReached('current'));
    keepIf(this.#troubled, partition.trouble);
    keepIf(this.#inDoubt, partition.inDoubt);
  }

  shortOf(goal: Goal): Partition[] {
    return [...this.#notCurrent].filter((partition) => !partition.hasReached(goal));
  }

  /** What keeps any of them from the goal. `errorOf` says which trouble is worth telling. */
  holdUpOfAll(goal: Goal, errorOf: (partition: Partition) => Error | undefined): HoldUp | undefined {
    const late = this.shortOf(goal);
    const culprit = late.find(errorOf);
    const transient = (culprit ? [culprit] : late).every((partition) => partition.hasReached('synced'));
    return late.length > 0 ? { error: culprit && errorOf(culprit), transient } : undefined;
  }

  /** The same, but leaves out those in trouble. A kind that is not served is no trouble of one namespace. */
  holdUpOfHealthy(goal: Goal, { needsOne }: { readonly needsOne: boolean }): HoldUp | undefined {
    const late = this.shortOf(goal);
    if (late.some(({ trouble }) => !trouble)) return { transient: late.every((each) => each.hasReached('synced')) };
    const isMissing = late.some(({ failure }) => failure instanceof ResourceNotServedError);
    const isHopeless = isMissing || (needsOne && late.length === this.size);
    return isHopeless ? this.holdUpOfAll(goal, ({ failure }) => failure) : undefined;
  }
}
