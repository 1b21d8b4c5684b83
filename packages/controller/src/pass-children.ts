import type { Draft, Frozen, KubeObject, Resource } from '@keelson/client';
import { formatKey, realKindOf } from '@keelson/client/internal';
import { describeError } from '@keelson/lifecycle/internal';
import type { Applier } from './apply/apply.js';
import { keyOfChild } from './apply/child.js';
import { checkApplyOptions, type Apply, type ApplyEach, type ApplyOptions } from './apply/options.js';
import type { Events } from './events/recorder.js';
import type { OwnedKinds } from './owned-kinds.js';
import type { PassScope } from './pass-scope.js';
import { childId, type Pruner } from './prune.js';
import { readinessOf } from './readiness.js';
import { GoneError, type ReconciledObject } from './reconciled-object.js';

export interface ChildTools {
  readonly apply: Apply;
  readonly applyEach: ApplyEach;
  /** This owner's children of a kind in `owns`, from the cache, by name. */
  readonly children: <T extends KubeObject>(resource: Resource<T>) => Frozen<T>[];
  /** Ends the pass, with no error, unless all are ready. A change to one brings the next pass. */
  readonly requireReady: (...children: readonly Frozen<KubeObject>[]) => void;
  /** Deletes the children that this controller applied for this owner, and that this pass has not. Call it last. */
  readonly prune: () => Promise<void>;
}

/** What `requireReady` throws, and `createOnce` while it waits. The pass is not ready, whether or not the author catches it. */
export class NotReadyError extends Error {
  override readonly name = 'NotReadyError';
}

const APPLIES_AT_ONCE = 8;
const MAX_QUOTED = 3;

/** Some children of an `applyEach` could not be applied. */
export class ApplyEachError extends Error {
  override readonly name = 'ApplyEachError';

  constructor(failures: ReadonlyMap<string, unknown>) {
    const quoted = [...failures].slice(0, MAX_QUOTED).map(([id, error]) => `${id}: ${describeError(error)}`);
    const more = failures.size > MAX_QUOTED ? `; and ${failures.size - MAX_QUOTED} more` : '';
    super(`could not apply ${quoted.join('; ')}${more}`);
  }
}

export interface ChildrenHost {
  readonly owned: OwnedKinds;
  readonly applier: Applier;
  readonly pruner: Pruner;
}

/** What one pass has done about its children. */
export class PassChildren {
  /** The child that keeps the pass from being ready. One that has failed goes before one that is only slow. */
  unready: { readonly failed: boolean; readonly message: string } | undefined;
  readonly #host: ChildrenHost;
  readonly #owner: ReconciledObject;
  readonly #scope: PassScope;
  readonly #events: Events;
  readonly #step: 'reconcile' | 'cleanup';
  readonly #applied = new Set<string>();
  /** Those of `applyEach`, by `childId`. */
  #failures: Map<string, unknown> | undefined;
  #pending = 0;
  /** Why the pass has not said which children it wants. */
  #cutShort: string | undefined;

  constructor(
    host: ChildrenHost,
    owner: ReconciledObject,
    scope: PassScope,
    events: Events,
    step: 'reconcile' | 'cleanup',
  ) {
    this.#host = host;
    this.#owner = owner;
    this.#scope = scope;
    this.#events = events;
    this.#step = step;
  }

  get tools(): ChildTools {
    return {
      apply: ((resource, child, options) => this.#apply(resource, child, options as ApplyOptions)) as Apply,
      applyEach: ((resource, children, options) =>
        this.#applyEach(resource, children, options as ApplyOptions)) as ApplyEach,
      children: <T extends KubeObject>(resource: Resource<T>) => this.#children(resource) as Frozen<T>[],
      requireReady: (...children) => this.#requireReady(children),
      prune: () => this.#prune(),
    };
  }

  /** Call it when the author's function has returned. */
  throwFailures(): void {
    if (this.#failures) throw new ApplyEachError(this.#failures);
  }

  async #applyEach(resource: Resource, drafts: readonly Draft<KubeObject>[], options: ApplyOptions | undefined) {
    const earlier = this.#cutShort;
    this.#cutShort = 'an apply failed';
    checkApplyOptions(resource, options);
    const ids = drafts.map((draft) => childId(resource, keyOfChild(this.#owner, resource, draft)));
    for (const id of ids) this.#applied.add(id);
    this.#cutShort = earlier;
    const stored: Frozen<KubeObject>[] = [];
    const left = drafts.entries();
    const work = async () => {
      for (const [index, draft] of left) {
        try {
          stored[index] = await this.#apply(resource, draft, options, { isWanted: true });
        } catch (error) {
          if (error instanceof GoneError || this.#scope.cutOff.aborted) throw error;
          (this.#failures ??= new Map()).set(ids[index]!, error);
        }
      }
    };
    await Promise.all(Array.from({ length: APPLIES_AT_ONCE }, work));
    return stored.filter(Boolean);
  }

  /** `isWanted` says that the child counts as applied already, so that its failure leaves no doubt about any other. */
  async #apply(
    resource: Resource,
    draft: Draft<KubeObject>,
    options: ApplyOptions | undefined,
    { isWanted = false } = {},
  ): Promise<Frozen<KubeObject>> {
    const { owned, applier } = this.#host;
    const { client } = this.#scope;
    const settled = this.#scope.beginWrite();
    this.#pending++;
    try {
      checkApplyOptions(resource, options);
      if (options?.recreate) owned.require(resource, 'recreate', 'to be woken when the old one has gone');
      const request = {
        reconciled: this.#owner,
        client,
        events: this.#events,
        resource,
        options: options ?? {},
        step: this.#step,
      };
      const child = await applier.apply(request, draft);
      this.#applied.add(childId(resource, child.metadata));
      if (options?.recreate && child.metadata.deletionTimestamp) this.#note(child, false, 'it is being re-created');
      if (!('status' in child)) await owned.learnOfStatus(resource, client);
      return child;
    } catch (error) {
      if (!isWanted) this.#cutShort = 'an apply failed';
      throw error;
    } finally {
      this.#pending--;
      settled();
    }
  }

  #children(resource: Resource): Frozen<KubeObject>[] {
    const { owned } = this.#host;
    const found = owned
      .require(resource, 'children', 'to have them in the cache')
      .flatMap((kind) => owned.childrenOf(this.#owner, kind));
    const byKey = new Map(found.map((child) => [formatKey(child.metadata), child]));
    return [...byKey.keys()].sort().map((key) => byKey.get(key)!);
  }

  #requireReady(children: readonly Frozen<KubeObject>[]): void {
    const { owned } = this.#host;
    const earlier = this.#cutShort;
    this.#cutShort = 'a child is not ready';
    let isMet = true;
    for (const child of children) {
      if (!child?.metadata) throw new TypeError('requireReady takes objects, such as what `await apply(…)` gives');
      const [{ view }] = owned.require(
        realKindOf(child),
        'requireReady',
        'or no change to it would bring another pass',
      );
      const readiness = readinessOf(child, { hasStatus: owned.hasStatus(view.resource) });
      if (!readiness.ready) this.#note(child, readiness.failed, readiness.message);
      isMet &&= readiness.ready;
    }
    if (!isMet) throw new NotReadyError(this.unready?.message);
    this.#cutShort = earlier;
  }

  #note({ kind, metadata }: Frozen<KubeObject>, failed: boolean, why: string): void {
    if (this.unready && (this.unready.failed || !failed)) return;
    this.unready = {
      failed,
      message: `${kind} ${formatKey(metadata)} ${failed ? 'has failed' : 'is not ready'}: ${why}`,
    };
    if (failed) this.#events.warning('ChildFailed', this.unready.message);
  }

  async #prune(): Promise<void> {
    const settled = this.#scope.beginWrite();
    try {
      const why =
        this.#step === 'cleanup'
          ? 'this is a clean-up'
          : this.#pending > 0
            ? 'an apply has not been awaited'
            : this.#cutShort;
      if (why)
        throw new PruneRefusedError(`prune() deletes nothing, since ${why}: it cannot know which children are wanted`);
      await this.#host.pruner.prune(this.#owner, this.#applied, this.#events);
    } finally {
      settled();
    }
  }
}

export class PruneRefusedError extends Error {
  override readonly name = 'PruneRefusedError';
}
